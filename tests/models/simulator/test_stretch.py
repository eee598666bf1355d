from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from support.joulie import node, solved
from support.workloads import assert_same_tables, play, seconds, task, tasks, topology

DOUBLE = tasks(task(fragments=[(60, 8000), (60, 2000)], cores=4))


def test_by_default_demand_beyond_capacity_is_dropped_and_counted():
    played = play(topology(), DOUBLE)

    assert seconds(played.tasks["finish_time"]) == [120]
    assert played.totals["unserved_core_s"] == approx(4 * 60)


def test_stretch_lengthens_only_the_fragments_that_exceed_the_host():
    played = play(topology(), DOUBLE, contention="stretch")

    assert seconds(played.tasks["finish_time"]) == [180]
    assert played.column("power_draw") == approx([300] * 4 + [200] * 2)
    assert played.totals["unserved_core_s"] == 0


def test_small_demands_are_served_in_full_and_large_ones_share_the_rest():
    work = tasks(*(task(fragments=[(35, mhz)]) for mhz in (500, 1900, 5000)))

    played = play(topology(), work, contention="stretch")

    # Of 4,000 MHz they get 500, 1,750 and 1,750. From 35 s the others get 1,900 and 2,100, until one is done.
    second = 35 + 35 * 150 / 1900
    third = second + (35 * 5000 - 35 * 1750 - (second - 35) * 2100) / 4000
    assert seconds(played.tasks["finish_time"]) == approx([35, second, third], abs=0.002)


def test_overcommitted_tasks_stretch_each_other():
    work = tasks(*[task(fragments=[(60, 4000)], cores=4)] * 2)

    played = play(topology(), work, contention="stretch", cpu_overcommit=2)

    assert seconds(played.tasks["finish_time"]) == [120, 120]


def test_a_cap_slows_a_stretched_task_further():
    played = play(node(capWatts=300), tasks(task(fragments=[(60, 32_000)], cores=16)), contention="stretch")

    assert seconds(played.tasks["finish_time"]) == [approx(120 / solved(300), abs=0.001)]


def test_stretch_changes_nothing_while_demand_fits():
    work = tasks(*(task(at=3.3 * n, fragments=[(20, 1000), (5, 0), (9, 10 * n)]) for n in range(20)))

    assert_same_tables(play(topology(), work, contention="stretch"), play(topology(), work))


FRAGMENTS = st.lists(st.tuples(st.integers(1, 50), st.integers(0, 9000)), min_size=1, max_size=4)


@settings(max_examples=60)
@given(rows=st.lists(st.builds(task, st.integers(0, 60), FRAGMENTS), min_size=1, max_size=8))
def test_demand_is_either_served_or_reported_as_unserved(rows):
    """On the linear curve, a joule above idle is 20 MHz-seconds served."""
    fragments = [fragment for row in rows for fragment in row["fragments"]]
    asked = sum(length * mhz for length, mhz in fragments)
    for contention in ("drop", "stretch"):
        totals = play(topology(), tasks(*rows), contention=contention, cpu_overcommit=2).totals

        served = 20 * (totals["energy_j"] - 100 * (totals["end_ms"] - totals["start_ms"]) / 1000)
        rounding = 4 * len(fragments) if contention == "stretch" else 0  # A millisecond a fragment.
        assert asked - 1e-3 <= served + 1000 * totals["unserved_core_s"] <= asked + rounding + 1e-3
