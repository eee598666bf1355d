"""Scenarios that join, or are summarised, while the input is still arriving."""

from collections import defaultdict

import pytest
from pytest import approx

from shadowatt.config.settings import Settings
from shadowatt.formats.run.summary import summarise
from shadowatt.formats.run.writer import RowWriter, create_run
from shadowatt.formats.storage import LOCAL
from shadowatt.models import Arrivals, Site, SiteChange
from shadowatt.models.inputs.scenario import Scenario, ScenarioSpec
from shadowatt.models.scenarios.what_if import WhatIf
from shadowatt.models.twin.twin import Twin
from shadowatt.models.windowing.windows import WindowCloser
from support.joulie import node, solved
from support.workloads import T0, ms, seconds, task, tasks

KWH = 3.6e6
CAP = Scenario(ScenarioSpec(name="s", set={"frequencyControl.capWatts": 300}))
HALF = Scenario(ScenarioSpec(name="s", scale={"count": 0.5}))


class Feed:
    """Two busy nodes, one for 900 s and one for 600 s, at 300 s into the run."""

    def __init__(self, folder):
        settings = Settings().with_options(calibration="off")
        self.run = create_run(str(folder), settings, {})
        self.closer, self.twin = WindowCloser(settings.twin_spec()), Twin(settings.twin_spec())
        self.what_ifs, self.writers, self.sequence = defaultdict(WhatIf), defaultdict(RowWriter), 0
        work = tasks(*(task(fragments=[(length, 16_000)], cores=16) for length in (900, 600)))
        self.send(300, tasks=work, sites=[SiteChange(Site(node(count=2)))], first_ms=T0)

    def send(self, heartbeat=None, lagging=None, **contents):
        """Without a heartbeat it ends the input. The `lagging` branch's rows are yet to be written."""
        arrivals = Arrivals(
            self.sequence, heartbeat_ms=heartbeat and ms(heartbeat), final=not heartbeat, **contents
        )
        outcome = self.twin.step(self.closer.step(arrivals))
        self.sequence += 1
        for rows in (
            outcome.rows,
            *(self.what_ifs[each.branch.folder].step(each) for each in outcome.scenario_inputs),
        ):
            if rows.folder != lagging:
                self.writers[rows.folder].write(rows, self.run.folder, LOCAL)
        return summarise(self.run)["scenarios"].get("s")


@pytest.fixture
def feed(tmp_path):
    return Feed(tmp_path)


def test_a_late_scenario_takes_over_the_running_tasks_and_counts_from_then(feed):
    figures = feed.send(scenarios=[CAP])

    assert seconds(feed.run.scenario("s").tasks["finish_time"]) == approx(
        [300 + 300 / solved(300), 300 + 600 / solved(300)], abs=0.001
    )
    assert figures["start"] == figures["reference"]["start"] == "2025-03-03T00:05:00Z"
    assert figures["reference"]["energy_kwh"] == approx((160 * 840 + 340 * 900) / KWH)
    assert figures["classes"]["general"]["submitted"] == figures["classes"]["general"]["completed"] == 2


def test_a_host_that_a_late_scenario_removes_first_finishes_its_task(feed):
    figures = feed.send(scenarios=[HALF])

    assert figures["tasks_completed"] == 2
    assert figures["difference"]["energy_kwh"] == approx(-80 * 300 / KWH)


def test_a_scenario_follows_a_new_topology_of_the_site(feed):
    feed.send(600, scenarios=[HALF])

    figures = feed.send(sites=[SiteChange(Site(node(count=6)))])

    assert figures["difference"]["energy_kwh"] == approx(-3 * 80 * 300 / KWH)


def test_before_the_end_the_summary_says_that_the_work_differs(feed):
    figures = feed.send(600, scenarios=[CAP])

    assert figures["difference"]["energy_kwh"] == approx(-240 * 300 / KWH)
    assert "not yet for the same work" in figures["notes"][0]
    running = feed.run.scenario("s").table("simulator/running.parquet")
    assert running["remaining_seconds"].to_pylist() == approx(
        [600 / solved(300) - 300, 300 / solved(300) - 300]
    )


@pytest.mark.parametrize("lagging", ["scenarios/s", "references/stretch-2"])
def test_a_branch_that_is_a_window_behind_shows_no_false_difference(feed, lagging):
    feed.send(600, scenarios=[CAP])

    figures = feed.send(900, lagging)

    assert figures["end"] == figures["reference"]["end"] == "2025-03-03T00:10:00Z"
    assert figures["difference"]["energy_kwh"] == approx(-240 * 300 / KWH)
