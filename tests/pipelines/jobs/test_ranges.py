"""Ranges of scenarios' differences. `benchmarks.ranges` is the long form."""

import numpy as np
import pytest

from benchmarks.known_sites import KnownSite
from benchmarks.ranges import KINDS, answers, inputs_of
from shadowatt.formats.run.summary import summarise
from shadowatt.models import Scenario, ScenarioSpec
from shadowatt.pipelines import backfill
from support.live import synthetic_site
from support.workloads import backfill_of


@pytest.fixture(scope="module")
def by_kind(tmp_path_factory):
    return {kind: answers(kind, range(6), tmp_path_factory.mktemp("ranges")).T for kind in KINDS}


def test_about_nine_in_ten_hold_the_truth(by_kind):
    truth, _, low, high = np.hstack(list(by_kind.values()))
    assert np.mean((low <= truth) & (truth <= high)) >= 0.8


def test_better_input_gives_narrower_ranges_and_truer_answers(by_kind):
    widths = [np.median(high - low) for *_, low, high in by_kind.values()]
    errors = [np.mean(np.abs(answer - truth)) for truth, answer, *_ in by_kind.values()]
    assert widths == sorted(widths) and widths[2] > 2 * widths[0]
    assert errors[0] < min(1, errors[2])


def test_each_difference_lies_in_its_range_and_each_change_gets_the_reference_that_it_allows(tmp_path):
    site = KnownSite.drawn(0, nodes=16, days=0.5)
    changes = {
        "same": {},
        "faster": {"scale": {"cpu.coreSpeed": 1.3}},
        "capped": {"set": {"frequencyControl.capWatts": 0.8 * site.curve.max_w}},
        "fewer": {"set": {"count": 14}},
    }
    scenarios = [Scenario(ScenarioSpec(name=name, **change)) for name, change in changes.items()]
    run = backfill_of(inputs_of(site, KINDS[0]), tmp_path, scenarios=scenarios, loads=site.loads())
    found = run.summary["scenarios"]

    for figures in found.values():
        assert figures["ranges"].keys() == figures["difference"].keys()
        for key, value in figures["difference"].items():
            low, high = figures["ranges"][key] or (None, None)
            assert value is low is None or low <= value <= high
    assert found["same"]["ranges"]["energy_kwh"] == [0, 0]
    assert np.ptp(found["capped"]["ranges"]["slowdown_mean"]) > 0
    assert {name: figures["reference"]["folder"] for name, figures in found.items()} == {
        "same": "references/stretch-measured-1",
        "faster": "references/stretch-measured-1",
        "capped": "references/stretch-1",
        "fewer": "references/stretch-queued-1",
    }
    (tmp_path / "simulator/totals.json").unlink()  # In a stream, a scenario's figures may come first.
    assert summarise(run)["scenarios"]["faster"]["ranges"] == found["faster"]["ranges"]
    hosts = {name: run.scenario(name).tasks.sort_by("task_id")["host_name"] for name in changes}
    assert hosts["capped"] == hosts["faster"] == run.tasks.sort_by("task_id")["host_name"] != hosts["fewer"]


def test_another_grid_alone_has_no_range_where_a_meter_knows_the_energy(tmp_path):
    site = synthetic_site(tmp_path / "site", days=0.25)
    widths = [
        np.ptp(run.summary["scenarios"]["clean"]["ranges"]["carbon_kg"])
        for method in ("curve", "off")
        for run in [
            backfill(site, tmp_path / method, calibration=method, scenarios=[{"name": "clean", "carbon": 50}])
        ]
    ]
    assert widths[0] == 0 < widths[1]
