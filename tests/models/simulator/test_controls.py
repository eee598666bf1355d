import pytest
from pytest import approx

from shadowatt.models.outputs import results
from shadowatt.models.rules import Rules
from shadowatt.models.simulator import Fleet, Simulator
from shadowatt.models.site.site import Site
from support.joulie import CURVE, cap, controls, node, solved, throttle, watts
from support.workloads import T0, host, ms, play, seconds, task, tasks, topology

FULL = task(fragments=[(600, 16_000)], cores=16)


def host_rows(site, *records, work=(FULL,), **options):
    """The hosts table, with a row a host and second."""
    played = play(
        site, tasks(*work), controls=controls(*records), hosts_table=True, sample_seconds=1, **options
    )
    return played.hosts.to_pydict()


def test_a_throttle_takes_hold_at_the_next_tick():
    played = play(node(), tasks(FULL), controls=controls(throttle(60, 40)))

    assert seconds(played.tasks["finish_time"]) == [approx(61 + 539 / 0.6, abs=0.001)]
    assert played.column("power_draw")[:3] == approx([420, 420, watts(1, 0.6)])


def test_a_slow_ramp_closes_the_same_share_of_the_gap_at_each_tick():
    rows = host_rows(node(dvfsRampMs=5000), throttle(0, 40))

    assert rows["freq_scale"][:6] == approx([1, 0.92, 0.856, 0.8048, 0.76384, 0.731072])
    assert rows["throttle_pct"][:6] == [0, 8, 14, 20, 24, 27]
    assert rows["target_throttle_pct"][:6] == [40] * 6


def test_the_tick_is_a_setting():
    rows = host_rows(node(), throttle(0, 40), tick_seconds=0.1)

    assert rows["freq_scale"][:2] == approx([0.6 + 0.4 * 0.8**9, 0.6 + 0.4 * 0.8**19])


def test_a_control_between_ticks_ramps_only_for_the_time_since():
    rows = host_rows(node(), throttle(0.9, 40))

    assert rows["freq_scale"][:3] == approx([1, 0.92, 0.6])


def test_a_lifted_cap_is_released_along_the_ramp():
    rows = host_rows(node(capWatts=300, dvfsRampMs=2000), cap(10, 5000))

    gap = 1 - solved(300)
    assert rows["freq_scale"][9:13] == approx([1 - gap, 1 - gap, 1 - gap / 2, 1 - gap / 4])


@pytest.mark.parametrize(("asked", "target", "frequency"), [(100, 100, 0.375), (250, 100, 0.375), (-5, 0, 1)])
def test_a_throttle_is_clamped_and_stops_at_the_lowest_frequency(asked, target, frequency):
    rows = host_rows(node(), throttle(0, asked))

    assert (rows["target_throttle_pct"][5], rows["freq_scale"][5]) == (target, frequency)
    assert rows["throttle_pct"][5] == (63 if target else 0)


@pytest.mark.parametrize(("pct", "frequency"), [(10, solved(300)), (50, 0.5)])
def test_the_lower_of_cap_and_throttle_decides_the_frequency(pct, frequency):
    rows = host_rows(node(), cap(0, 300), throttle(0, pct))

    assert (rows["freq_scale"][5], rows["throttle_pct"][5]) == (approx(frequency), pct)
    assert rows["power_draw"][5] == approx(watts(1, frequency))


def test_a_control_names_one_host_and_needs_no_frequency_control_there():
    rows = host_rows(topology(host(count=3, cores=16, model=CURVE)), cap(0, 300, "H-0"), work=[FULL] * 3)

    assert rows["host_name"][:3] == ["H", "H-0", "H-1"]
    assert rows["power_draw"][:3] == approx([420, 300, 420])
    assert rows["cap_watts"][:3] == [None, 300, None]


def test_a_control_without_a_node_reaches_every_host():
    rows = host_rows(node(count=2), cap(0, 300), work=[FULL] * 2)

    assert rows["power_draw"][:2] == approx([300, 300])


def test_of_two_caps_in_one_instant_the_later_holds_and_the_earlier_leaves_no_trace():
    rows = host_rows(node(), cap(5, 100), cap(5, 300))

    assert rows["freq_scale"][4:6] == approx([1, solved(300)])


def test_a_control_from_before_the_start_holds_from_the_start():
    assert host_rows(node(), cap(-3600, 300))["energy_usage"][0] == approx(300)


def test_a_clamped_control_is_warned_of():
    played = play(node(), tasks(FULL), controls=controls(cap(0, 10)))

    assert played.column("power_draw")[0] == approx(85)
    assert played.totals["warnings"] == ["host H: a cap was clamped to its bound of 80 W"]


def test_a_control_for_an_unknown_host_is_set_aside():
    played = play(node(count=2), tasks(FULL), controls=controls(cap(0, 300, "H-7")))

    assert played.column("power_draw")[0] == approx(420 + 80)
    (rejected,) = played.table(results.REJECTED_RECORDS).to_pylist()
    assert (rejected["source"], rejected["reason"]) == (
        "controls",
        "there is no host 'H-7'; did you mean 'H-0'?",
    )


def test_a_host_is_stepped_only_while_it_ramps():
    fleet = Fleet.of(Site(node(count=100)))
    simulator = Simulator.empty(fleet, Rules(), T0)

    trace = simulator.advance(ms(86_400), tasks(FULL), controls(throttle(10, 40, "H")), fleet.curves)

    # The start, the control, the ramp's one step, and the finish.
    assert (trace.events["time_ms"] - T0).tolist() == [0, 10_000, 11_000, 992_667]
    assert not simulator.hosts["ramping"].any()
