import os
import subprocess
import sys

import pytest

from support.cli import COMMAND, shadowatt
from support.readers import Files, sacct, site_json, timed


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def test_it_shows_what_was_understood(files):
    log = sacct(
        {}, {"Partition": "long", "NNodes": 2, "NCPUS": 32, "TotalCPU": "00:00:00"}, {"Start": "None"}
    )
    result = shadowatt(
        *("check", files.write("log.txt", log), "--topology", files.write("site.json", site_json())),
        *(
            "--power",
            files.write("pdu.csv", timed("time,kW", 0.5, 0.75)),
            "--carbon",
            250,
            "--timezone",
            "CET",
        ),
    )
    assert result.status == 0
    for line in (
        "Span        2025-03-13T07:00:00Z to 2025-03-13T08:00:00Z",
        "Time zone   CET",
        "Jobs        2 ran, 1 skipped",
        "Tasks       3 to run, 1 skipped",
        "Core-hours  36.0, 88.9% of them at an assumed utilisation",
        "32.0 in partition long",
        "Peak cores  36 of the topology's 64",
        "Meter       2 readings, every 300 s",
        "500.0 to 750.0 W",
        "as power, in kW",
        "a constant 250 gCO2/kWh",
        "No warnings.",
    ):
        assert line in result.out


def test_it_works_without_a_topology_and_describes_a_meter_from_another_year(files):
    meter = files.write("pdu.csv", "time,W\n2020-01-01,123456\n")
    result = shadowatt("check", files.write("log.txt", sacct({"NCPUS": 512})), "--power", meter)
    warnings = [line for line in result.out.splitlines() if line.startswith("Warning")]
    assert (result.status, len(warnings)) == (0, 2)
    assert "--topology" in warnings[0]
    assert "do not overlap" in warnings[1]
    assert "123,456.0 W at first" in result.out


def test_bad_input_gives_status_2_and_one_line(files):
    result = shadowatt("check", files.write("log.txt", sacct({"NCPUS": "many"})))
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert "log.txt: line 2, column 'NCPUS'" in result.err


def test_names_from_a_file_cannot_command_the_terminal(files):
    result = shadowatt("check", files.write("log.txt", sacct({"Partition": "\x1b[2J"})))
    assert r"in partition \x1b[2J" in result.out


def test_a_name_that_the_output_cannot_encode_is_escaped(files):
    command = [*COMMAND, "check", files.write("log.txt", sacct({"Partition": "CO₂"}))]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert result.returncode == 0, result.stderr
    assert rb"in partition CO\u2082" in result.stdout


def test_it_imports_neither_beam_nor_numba(files):
    script = (
        "import atexit, sys; from shadowatt.pipelines.cli import main; "
        "atexit.register(lambda: print({'apache_beam', 'numba'} & set(sys.modules))); main()"
    )
    command = [sys.executable, "-c", script, "check", files.write("log.txt", sacct())]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.endswith("set()\n")
