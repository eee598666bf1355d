"""Damage is found, and no reader takes a damaged file for a whole one."""

import random
import shutil

import pyarrow as pa
import pytest

from shadowatt.formats import Run
from shadowatt.formats.run import segments
from shadowatt.formats.run.contents import own_files
from shadowatt.formats.run.damage import DamagedFile
from shadowatt.formats.run.journal import Journal
from shadowatt.formats.run.segments import Segments, read_parquet, to_parquet
from shadowatt.formats.run.survey import check_file, find_damage
from shadowatt.formats.storage import LOCAL
from shadowatt.models import Arrivals
from shadowatt.models.outputs import results
from support.faults import cut, flip
from support.format_1 import STORED
from support.serving import client_of


@pytest.fixture(params=["today's", "finished", "interrupted"])
def folder(request, small_run, tmp_path):
    source = small_run.folder if request.param == "today's" else STORED / request.param
    return shutil.copytree(source, tmp_path / "run")


def test_a_cut_in_any_file_is_found(folder):
    chance = random.Random(0)
    assert find_damage(str(folder), LOCAL) == []
    for path, kind in own_files(str(folder), LOCAL).items():
        # Format 1 has no spare copy to hold its settings against.
        if kind == "scratch" or (path == "config.yaml" and not (folder / ".spare").exists()):
            continue
        whole = (folder / path).read_bytes()
        for share in (0, chance.uniform(0, 0.8)):
            cut(folder / path, share)
            assert str(folder / path) in check_file(str(folder), path, kind, LOCAL).message
            (folder / path).write_bytes(whole)


def test_no_flipped_bit_of_a_table_or_the_journal_gives_other_values(tmp_path):
    table, entry = pa.table({"watts": [100.0, 250.5], "host": ["a", "b"]}), Arrivals(0, heartbeat_ms=7)
    (part := tmp_path / "part").write_bytes(to_parquet(table))
    Journal(str(tmp_path)).append(entry)
    readers = {
        part: (lambda: read_parquet(str(part), LOCAL, table.schema), table),
        next((tmp_path / "journal").iterdir()): (lambda: next(Journal(str(tmp_path)).read()), entry),
    }
    for path, (read, expected) in readers.items():
        unnoticed = 0
        for position in range(path.stat().st_size):
            flip(path, position)
            try:
                assert read() == expected
                unnoticed += 1
            except DamagedFile as error:
                assert str(path) in str(error)
            flip(path, position)
        assert unnoticed <= 16  # The letters before the checksum.


def test_a_segment_that_is_gone_is_named_rather_than_passed_over(run_copy, monkeypatch):
    windows, table = Run(run_copy).windows, run_copy / results.WINDOWS
    shutil.rmtree(table)
    monkeypatch.setitem(segments._OTHER_SEGMENT_ROWS, results.WINDOWS, 5)
    Segments(str(run_copy), results.WINDOWS, LOCAL).write(0, windows)
    (table / "000000000005.parquet").unlink()

    with pytest.raises(DamagedFile, match=r"000000000005\.parquet is missing"):
        Run(run_copy).table(results.WINDOWS)
    assert [each.path for each in find_damage(str(run_copy), LOCAL)] == [
        f"{results.WINDOWS}/000000000005.parquet"
    ]


def test_settings_that_the_user_has_edited_are_no_damage(run_copy):
    config = run_copy / "config.yaml"
    config.write_text(config.read_text().replace("speed_factor: 10.0", "speed_factor: 20.0"))

    assert find_damage(str(run_copy), LOCAL) == []


@pytest.mark.parametrize(
    "pattern",
    [
        "journal/*",
        "simulator/agg_results.parquet/*",
        "scenarios/*/*/tasks.parquet/*",
        "simulator/totals.json",
        "metadata.json",
        "config.yaml",
    ],
)
def test_health_names_the_file_and_no_route_fails_for_it(pattern, run_copy):
    before = client_of(run_copy)
    assert before.get("/health").status_code == 200

    damaged = cut(next(run_copy.glob(pattern)))

    for client in (before, client_of(run_copy)):
        answer = client.get("/health")
        assert (answer.status_code, answer.json()["status"]) == (503, "damaged")
        assert str(damaged) in answer.json()["reason"]
    for route in ("/api/power", "/api/overview", "/api/series", "/api/status", "/metrics"):
        answer = client.get(route)
        assert answer.status_code == 200 or (answer.status_code == 503 and str(damaged) in answer.text), route
