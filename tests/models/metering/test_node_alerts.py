"""Nodes that need a look, among like nodes whose applications differ."""

import numpy as np
import pytest

from benchmarks.known_sites import KnownSite
from support.calibration import curve, learn, learned
from support.workloads import seconds

HOUR_STEPS = 12


@pytest.fixture(scope="module")
def site():
    return KnownSite.drawn(2, days=2)


def alerts_of(site, watts, node):
    alerts = learn(site.topology(), site.tasks, site.node_meters(watts)).alerts
    return alerts.filter(np.array(alerts["node"]) == node)


@pytest.mark.parametrize("seed", range(4))
def test_applications_alone_flag_few_nodes(seed):
    site = KnownSite.drawn(seed, nodes=96)
    flagged = learn(site.topology(), site.tasks, site.node_meters()).scores["alerted_nodes"]
    assert set(flagged) <= {"node_high", "node_low"}
    assert len({node for nodes in flagged.values() for node in nodes}) <= 0.08 * 96


@pytest.mark.parametrize(("factor", "kind"), [(1.6, "node_high"), (0.5, "node_low")])
def test_a_node_that_stands_out_all_the_time_is_reported_once(site, factor, kind):
    watts = site.node_w() * site.noise
    watts[:, 5] *= factor
    assert alerts_of(site, watts, "c5")["kind"].to_pylist() == [kind]


def test_each_episode_is_reported(site):
    watts = site.node_w() * site.noise
    for hour in (4, 40):
        watts[hour * HOUR_STEPS : (hour + 5) * HOUR_STEPS, 5] *= 2
    alerts = alerts_of(site, watts, "c5")
    assert alerts["kind"].to_pylist() == ["node_high"] * 2
    assert seconds(alerts["timestamp"]) == [4 * 3600, 40 * 3600]


@pytest.mark.parametrize("reading", [0, -1, np.nan])
def test_a_node_that_falls_silent_is_reported_once_and_teaches_nothing(site, reading):
    watts = site.node_w() * site.noise
    watts[100:, 5] = reading
    played = learn(site.topology(), site.tasks, site.node_meters(watts))
    assert played.scores["alerted_nodes"]["node_silent"] == ["c5"]
    assert played.scores["alerts"]["node_silent"] == 1
    clean = learn(site.topology(), site.tasks, site.node_meters())
    assert curve(learned(played), [0, 1]) == pytest.approx(curve(learned(clean), [0, 1]), rel=0.01)


def test_an_outage_of_all_meters_blames_no_node(site):
    kept = (np.arange(len(site.load)) < 100) | (np.arange(len(site.load)) > 200)
    alerts = learn(site.topology(), site.tasks, site.node_meters().filter(kept)).scores["alerts"]
    assert alerts["meter_silent"] == 1
    assert "node_silent" not in alerts


def test_a_nodes_stuck_meter_is_named(site):
    watts = site.node_w() * site.noise
    watts[100:, 5] = watts[100, 5]
    assert alerts_of(site, watts, "c5")["kind"].to_pylist().count("meter_stuck") == 1
