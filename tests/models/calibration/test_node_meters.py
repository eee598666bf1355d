"""Calibration on each node's own meter and load, on sites whose curves are known."""

import numpy as np
import pytest

from benchmarks.known_sites import STEP_MS, KnownSite
from shadowatt.models.inputs.tables import with_column
from shadowatt.models.outputs import results
from shadowatt.models.units import to_iso
from support.calibration import curve, learn, learned
from support.workloads import (
    assert_same_tables,
    host,
    ms,
    node_readings,
    play,
    seconds,
    task,
    tasks,
    topology,
)

HOUR = 3600
LOADS = np.array([0, 0.25, 0.5, 1])


@pytest.fixture(scope="module")
def site():
    return KnownSite.drawn(0, nodes=24)


@pytest.fixture(scope="module")
def played(site):
    return learn(site.topology(), site.tasks, site.node_meters())


@pytest.mark.parametrize("seed", range(3))
def test_the_nodes_own_curve_is_found_and_there_is_no_overhead(seed):
    site = KnownSite.drawn(seed)
    calibrated = learned(learn(site.topology(), site.tasks, site.node_meters()))
    assert curve(calibrated, LOADS) == pytest.approx(site.curve(LOADS), rel=0.05)
    assert not calibrated.clusters[0].overhead_w


def test_a_measured_load_does_without_a_workload(site):
    played = learn(site.topology(), None, site.node_meters(), load=site.loads())
    assert curve(learned(played), LOADS) == pytest.approx(site.curve(LOADS), rel=0.06)


def test_a_site_meter_beside_the_nodes_shows_the_overhead(site):
    both = with_column(site.node_meters(), "power_w", site.total_meter(overhead_w=3000)["power_w"])
    played = learn(site.topology(), site.tasks, both)
    assert curve(learned(played), [0]) == pytest.approx(site.curve.idle_w, rel=0.02)
    assert learned(played).clusters[0].overhead_w == pytest.approx(3000, rel=0.05)
    assert played.readings["actual_power"].equals(both["power_w"])


def test_a_sum_of_nodes_whose_loads_are_unknown_has_no_overhead_either(site):
    played = learn(site.topology(), site.nameless().tasks, site.node_meters(3 * site.node_w()))
    assert not learned(played).clusters[0].overhead_w
    assert played.scores["mape"] < 5


def test_nodes_that_are_missing_are_left_out_of_the_score_and_the_fit(site, played):
    watts = site.node_w() * site.noise
    watts[np.random.default_rng(0).random(watts.shape) < 0.2] = np.nan
    watts[100:, :6] = np.nan
    partial = learn(site.topology(), site.tasks, site.node_meters(watts))
    assert partial.readings["actual_power"].to_numpy() == pytest.approx(np.nansum(watts, 1), rel=1e-6)
    assert partial.scores["mape_model"] < 1.5 * played.scores["mape_model"]
    assert partial.totals["energy_j"] == pytest.approx(played.totals["energy_j"], rel=0.02)
    assert set(site.names[:6]) <= set(partial.scores["alerted_nodes"]["node_silent"])


def test_each_nodes_hours_add_up_to_its_meter_and_to_the_model(site, played):
    hours = played.table(results.COMPARED_NODES).to_pandas()
    assert len(hours) == 24 * len(site.names)
    assert hours.model_kwh.sum() == pytest.approx(played.totals["energy_j"] / 3.6e6)
    by_node = hours.groupby("node").mean(numeric_only=True).loc[site.names]
    assert by_node.cpu_load.to_numpy() == pytest.approx(site.load.mean(0), abs=1e-4)
    assert by_node.metered_kwh.to_numpy() == pytest.approx(site.node_w().mean(0) / 1000, rel=0.01)


def test_a_nodes_energy_counter_is_compared_with_the_mean_over_its_interval():
    work = tasks(task(0, [(450, 4000), (450, 1)] * 8, 4, node="c1"))
    times = np.arange(9) * 900
    means = node_readings(times, ["c1", "c2"], [[np.nan] * 2] + [[200.025, 100]] * 8, averaged=True)
    assert play(topology(host(names="c[1-2]")), work, means).scores["mape"] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("calibration", ["curve", "off", "grid"])
def test_the_result_is_the_same_window_by_window_as_all_at_once(calibration):
    site = KnownSite.drawn(1, nodes=8, days=0.2)
    watts = site.node_w() * site.noise
    watts[20:40, 0], watts[10:, 1], watts[:, 2] = np.nan, 0, 2.5 * watts[:, 2]
    inputs = site.topology(), site.tasks, site.node_meters(watts)
    options = {"calibration": calibration, "load": site.loads().slice(12, 20)}
    if calibration == "grid":
        options["calibrated_property"] = "cpuPowerModel.idlePower"
    whole = play(*inputs, **options)
    assert {"node_silent", "node_high"} <= set(whole.scores["alerts"])
    assert_same_tables(play(*inputs, heartbeats=range(0, 4 * HOUR, 300), **options), whole)


def test_later_readings_of_a_node_change_nothing_up_to_the_end_of_their_window(site, played):
    watts = site.node_w() * site.noise
    watts[100:, :12] *= 1.2
    changed = learn(site.topology(), site.tasks, site.node_meters(watts))
    before = np.array(seconds(played.samples["timestamp"])) <= 101 * STEP_MS / 1000
    for name in ("power_draw", "power_model", "power_high"):
        np.testing.assert_array_equal(changed.column(name)[before], played.column(name)[before])
        assert (changed.column(name)[~before] != played.column(name)[~before]).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("meter", "bound"), [("node_meters", 2.5), ("total_meter", 4)])
def test_a_frozen_model_holds_for_another_mix_of_jobs(seed, meter, bound):
    first, later = (KnownSite.drawn(seed, nodes=192, mix=mix) for mix in range(2))
    frozen = learned(learn(first.topology(), first.tasks, getattr(first, meter)()))
    assert play(frozen, later.tasks, later.total_meter()).scores["mape"] <= bound


@pytest.mark.parametrize("minutes", [55, 57, 60])
def test_the_last_hour_has_its_rows_wherever_the_run_ends(site, minutes):
    played = play(site.topology(), site.tasks, site.node_meters(), end=to_iso(ms(2 * HOUR + 60 * minutes)))
    assert len(played.table(results.COMPARED_NODES)) == 3 * len(site.names)
    assert played.column("model_kwh", results.COMPARED_NODES).sum() == pytest.approx(
        played.totals["energy_j"] / 3.6e6
    )
