"""What version 0.1.0 stored must open and resume in every later one. Never make `format_1/` anew.

Both runs are of three synthetic hours, with a capped scenario. The stream was killed after 16 windows, with
its journal ahead of its snapshot. `topics.json.gz` holds all that its broker had once the feed had ended.
"""

import shutil

import pyarrow.parquet as pq
import pytest

from shadowatt.formats import Run
from shadowatt.formats.run.summary import summarise
from shadowatt.pipelines import backfill
from support.cli import shadowatt
from support.format_1 import STORED, assert_holds
from support.live import synthetic_site
from support.serving import client_of

KINDS = ["finished", "interrupted"]


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STORED, tmp_path / "copy")


@pytest.mark.parametrize("kind", KINDS)
def test_every_table_opens_whole(kind, copy):
    assert_holds(Run(copy / kind), kind)


@pytest.mark.parametrize("kind", KINDS)
def test_the_summary_follows_from_what_is_stored(kind, copy):
    run = Run(copy / kind)

    made = summarise(run)

    for key in ("end", "energy_kwh", "carbon_kg", "mape", "tasks_completed", "slowdown_p95"):
        assert made[key] == pytest.approx(run.summary[key]), key
        assert made["scenarios"]["cap-300"][key] == pytest.approx(run.summary["scenarios"]["cap-300"][key])


@pytest.mark.parametrize("kind", KINDS)
def test_the_report_the_api_and_the_archive_take_it(kind, copy):
    assert shadowatt("report", copy / kind).status == 0
    assert shadowatt("archive", copy / kind, "--window", 10).status == 0
    answer = client_of(copy / kind).get("/api/power", params={"interval_seconds": 30}).json()

    assert "cap-300" in (copy / kind / "report.html").read_text()
    assert len(pq.read_table(copy / kind / "simulator/opendc/run_10/input/tasks.parquet")) > 10
    assert len(answer["data"]) >= 160


def test_its_settings_and_calibrated_topology_start_a_new_run(copy, monkeypatch):
    monkeypatch.chdir(copy)
    shutil.copy("scenarios.yaml", "finished")  # Where the stored settings look for it.
    site = synthetic_site(copy / "site", days=0.125)

    run = backfill(site, "new", config="finished/config.yaml", topology="finished/calibrator/topology.json")

    assert run.scenario_names == ["cap-300"]
    assert run.summary["mape_uncalibrated"] < Run("finished").summary["mape_uncalibrated"] / 2
