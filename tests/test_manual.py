"""The manual's examples run, its links lead somewhere, and it names what the code has."""

import re
from pathlib import Path

import pytest

from docs import make_reference
from shadowatt.formats import Run
from shadowatt.models.outputs import results
from shadowatt.pipelines import backfill, demo
from support.manual import ROOT, follow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readme():
    demo()
    follow("README.md")
    assert Run("runs/capped").summary["scenarios"]["cap-300"]["difference"]["slowdown_mean"] > 0


def test_what_if():
    follow("docs/what-if.md")
    scenarios = Run("runs/what-if").summary["scenarios"]
    assert len(scenarios) == 5
    assert scenarios["cap-300"]["difference"]["slowdown_mean"] > 0
    assert scenarios["fewer-hosts"]["difference"]["energy_kwh"] < 0
    evening = Run("runs/evening")
    assert max(evening.hosts["target_throttle_pct"].to_numpy()) == 30
    assert 30 in evening.hosts["throttle_pct"].to_numpy()
    assert evening.summary["alerts"] == {"control_not_followed": 1}
    assert Run("runs/joulie").summary["tasks_completed"] == 2


def test_a_pipeline_of_your_own_and_the_grids_configuration():
    follow("docs/architecture.md")
    assert Run("runs/mine").summary["mape"] == Run("runs/demo").summary["mape"]
    follow("docs/accuracy.md")
    assert Run("runs/own").summary["mape"] < Run("runs/own").summary["mape_uncalibrated"] / 2
    summary = backfill("runs/demo/synthetic-week", "runs/grid", config="grid.yaml").summary
    assert summary["calibration"] == "grid"
    assert summary["mape"] < summary["mape_uncalibrated"]


def test_nodes():
    follow("docs/nodes.md")
    assert Run("runs/frozen").summary["mape"] < 1


def test_policies():
    follow("docs/policies.md")
    summary = Run("runs/policies").summary
    assert summary["scenarios"]["sleep"]["difference"]["energy_kwh"] < 0
    assert any(point["unbeaten"] for point in summary["sweeps"]["limit"])


def test_gpus():
    follow("docs/gpus.md")
    capped = Run("runs/gpus").summary["scenarios"]["gpu-cap"]
    assert capped["difference"]["energy_kwh"] < 0
    assert any("not the same work" in warning for warning in capped["warnings"])


def test_predict_power(capfd):
    follow("docs/beam.md")
    watts = [int(line.split()[-1]) for line in capfd.readouterr().out.splitlines()]
    assert len(watts) == 3 and watts[0] == 200 < watts[1] <= watts[2] <= 230
    assert (ROOT / "docs" / "beam.md").read_text().split("```")[1].count("\n") <= 20


def test_the_run_folders_page_names_every_table_column_and_key():
    follow("docs/run-folder.md")
    page = (ROOT / "docs" / "run-folder.md").read_text()
    names = {*results.SCHEMAS, *Run("runs/hourly").summary}
    names |= {name for schema in results.SCHEMAS.values() for name in schema.names}
    assert names - set(re.findall(r"`([\w./]+)`", page)) == set()


def test_the_reference_is_current():
    assert make_reference.PAGE.read_text() == make_reference.page(), "run docs/make_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = Path(page.parent, path) if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
