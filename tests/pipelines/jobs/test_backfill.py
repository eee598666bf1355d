"""`shadowatt backfill`, and the same job from Python."""

import json
import subprocess
import sys

import apache_beam as beam
import pandas as pd
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.util import assert_that, equal_to

from shadowatt.formats import Run
from shadowatt.formats.inputs import batches
from shadowatt.formats.inputs.workload.writer import write_workload
from shadowatt.models import InputError
from shadowatt.models.outputs import results
from shadowatt.models.twin import synthetic
from shadowatt.pipelines import backfill, complete_run, prepare_run, run_pipeline
from shadowatt.transforms import CloseWindows, ReadFiles, RunTwin, Simulate, SiteRun
from support.cli import COMMAND, shadowatt
from support.workloads import assert_same_tables, readings, task, tasks, topology, write_folder

# The names that users' scripts rely on.
COLUMNS = {
    "simulator/agg_results.parquet": "timestamp run_number power_draw energy_usage carbon_intensity "
    "carbon_emission cached power_uncalibrated power_model power_low power_high",
    "simulator/clusters.parquet": "timestamp cluster_name power_draw",
    "simulator/service.parquet": "timestamp tasks_active tasks_pending",
    "simulator/tasks.parquet": "task_id job_id cpu_count submission_time release_time schedule_time "
    "finish_time task_state reason host_name scheduling_class energy_usage",
    "comparison/readings.parquet": "timestamp actual_power simulated_power",
    "comparison/windows.parquet": "run_number timestamp mape bias readings",
    "comparison/alerts.parquet": "timestamp end kind message",
    "calibrator/agg_results.parquet": "timestamp run_number calibrated_property best_value best_mape",
    "calibrator/topologies.parquet": "timestamp run_number topology",
    "rejected.parquet": "source position reason payload",
}


@pytest.fixture
def small(tmp_path):
    work = tasks(task(0, [(60, 4000)], 4), task(0, cores=5), task(0, []))
    return write_folder(tmp_path / "small", topology(), work, readings([30, 60, 90], [250, 300, 125]))


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Three sites of half a day each."""
    folder = tmp_path_factory.mktemp("sites")
    for seed, name in enumerate(["ams", "fra", "lon"]):
        write_workload(str(folder / name), synthetic.generate(0.5, seed))
    return sorted(folder.iterdir())


def test_the_summary_by_hand(small, tmp_path):
    result = shadowatt("backfill", small, "--out", tmp_path / "run", "--calibration", "off", "--carbon", 360)
    expected = {
        "start": "2025-03-03T00:00:00Z",
        "end": "2025-03-03T00:01:30Z",
        "finish_time": "2025-03-03T00:01:00Z",
        "energy_kwh": pytest.approx(21_000 / 3.6e6),
        "carbon_kg": pytest.approx(0.0021),
        "carbon_coverage": 1,
        "peak_power_w": 300,
        "mape": pytest.approx(40 / 3),
        "mape_uncalibrated": pytest.approx(40 / 3),
        "mape_persistence": None,
        "tasks_completed": 1,
        "tasks_terminated": 1,
        "tasks_skipped": 1,
        "records_rejected": 0,
        "scenarios": {},
    }
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert {key: summary[key] for key in expected} == expected
    for text in (
        "13.33 %",
        "1 skipped: it has no fragments",
        "1 terminated: it needs more cores",
        "report.html",
    ):
        assert text in result.out
    assert "100%" in result.err


def test_every_table_opens_in_arrow_and_pandas_even_with_no_rows(tmp_path):
    workload = write_folder(tmp_path / "unmetered", topology(), tasks(task()))
    run = backfill(workload, tmp_path / "run")
    for path, names in COLUMNS.items():
        assert set(names.split()) <= set(pq.read_table(tmp_path / "run" / path).column_names)
        assert len(pd.read_parquet(tmp_path / "run" / path)) == len(run.table(path))
    assert (run.metadata["format_version"], run.summary["mape"], run.summary["carbon_kg"]) == (2, None, None)


def test_a_finished_run_is_only_replaced_on_request(small, tmp_path):
    out = tmp_path / "run"
    backfill(small, out, hosts_table=True)
    (out / "notes.txt").write_text("mine")
    refused = shadowatt("backfill", small, "--out", out)
    assert (refused.status, "--overwrite" in refused.err) == (2, True)
    assert shadowatt("backfill", small, "--out", out, "--overwrite", "--sample-seconds", 90).status == 0
    assert (len(Run(out).samples), len(Run(out).hosts), (out / "notes.txt").read_text()) == (1, 0, "mine")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--policy", "Memm"], "Mem"),
        (["--window-minutes", 0], "minutes"),
        (["--start", "yesterday-ish"], "--start"),
        (["--start", "2025-03-04", "--end", "2025-03-03"], "after start"),
        (["--calibration", "grid"], "calibrationFactor"),
        (["--topology", "nowhere.json"], "nowhere.json"),
        (["--", "--runer=FlinkRunner"], "--runer"),
    ],
)
def test_bad_usage_is_one_message_and_leaves_a_finished_run_alone(small, tmp_path, flags, message):
    before = backfill(small, tmp_path / "run").summary
    result = shadowatt("backfill", small, "--out", tmp_path / "run", "--overwrite", *flags)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert message in result.err
    assert Run(tmp_path / "run").summary == before


def test_a_run_does_not_replace_files_that_are_no_runs(small):
    with pytest.raises(InputError, match="not a run folder"):
        backfill(small, small, overwrite=True)


def test_a_flag_beats_the_file_and_the_runs_own_configuration_repeats_it(days, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("services:\n  simulator: {simulation_frequency_minutes: 60, sample_seconds: 600}\n")
    run = backfill(days[0], tmp_path / "run", config=config, window_minutes=20)
    assert run.samples["run_number"].to_pylist()[:3] == [1, 1, 2]
    assert_same_tables(backfill(days[0], tmp_path / "again", config=tmp_path / "run" / "config.yaml"), run)


def test_the_calibrated_topology_runs_as_a_topology(days, tmp_path):
    learned = backfill(days[0], tmp_path / "run")
    frozen = backfill(
        days[0], tmp_path / "frozen", topology=tmp_path / "run/calibrator/topology.json", calibration="off"
    )
    assert frozen.summary["mape"] < 1 < 5 < learned.summary["mape_uncalibrated"]


def test_each_of_several_sites_gets_the_rows_that_it_gets_alone(days, tmp_path, monkeypatch):
    alone = [backfill(site, tmp_path / site.name) for site in days]
    monkeypatch.setattr(batches, "BATCH_TASKS", 40)
    assert shadowatt("backfill", *days, "--out", tmp_path / "all").status == 0
    for site, expected in zip(days, alone, strict=True):
        assert_same_tables(Run(tmp_path / "all" / site.name), expected)


def test_two_sites_with_one_name_are_refused(small, tmp_path):
    assert "two workloads are named small" in shadowatt("backfill", small, small, "--out", tmp_path / "x").err


def test_the_transforms_work_in_a_users_own_pipeline(small, tmp_path):
    run = prepare_run(small, tmp_path / "run", calibration="off")
    runs = {"mine": SiteRun(run.folder, run.settings)}

    def build(pipeline):
        outcomes = pipeline | ReadFiles(runs) | CloseWindows(runs) | Simulate(runs)
        watts = outcomes | beam.FlatMapTuple(
            lambda _, outcome: outcome.rows.appended[results.SAMPLES]["power_draw"].to_pylist()
        )
        assert_that(watts, equal_to([300, 300, 100]))

    run_pipeline(build)
    run_pipeline(lambda pipeline: pipeline | ReadFiles(runs) | RunTwin(runs))
    complete_run(run)
    assert run.summary["peak_power_w"] == 300


def test_the_process_prints_nothing_but_its_own_lines(small, tmp_path):
    for beam_options in ([], ["--", "--runner=DirectRunner"]):
        command = [*COMMAND, "backfill", small, "--out", tmp_path / "run", "--overwrite", *beam_options]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert {line.split()[0] for line in done.stderr.splitlines()} - {"Compiling"} == {"spike", "Done"}


@pytest.mark.parametrize(
    "code", ["pipelines import backfill; backfill(*sys.argv[1:])", "transforms import RunTwin"]
)
def test_a_notebook_gets_no_warnings_from_beams_imports(small, tmp_path, code):
    script = f"import sys; sys.modules['bson'] = None; from shadowatt.{code}"
    done = subprocess.run(
        [sys.executable, "-c", script, small, tmp_path / "run"], capture_output=True, text=True
    )
    assert (done.returncode, [line for line in done.stderr.splitlines() if "spike" not in line]) == (0, [])


def test_a_name_cannot_command_the_terminal(tmp_path):
    result = shadowatt("backfill", "\x1b[2Jgone", "--out", tmp_path)
    assert "\\x1b[2Jgone" in result.err
