import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from shadowatt.models.outputs import results
from support.joulie import CURVE, cap, controls, node, solved, step_by_step, throttle, watts
from support.workloads import assert_same_rows, assert_same_tables, host, play, seconds, task, tasks, topology

FULL = 16_000


def busy(duration=600, **columns):
    return tasks(task(fragments=[(duration, FULL)], cores=16, **columns))


def finishes(played):
    return seconds(played.tasks.sort_by("task_id")["finish_time"])


def test_a_default_host_at_full_load_meets_300_w_at_frequency_0_7244():
    played = play(node(capWatts=300), busy(), hosts_table=True)

    assert played.hosts.drop_columns(["timestamp", "cluster_name"]).to_pylist()[0] == {
        "host_name": "H",
        "tasks_running": 1,
        "cpu_demand": FULL,
        "cpu_utilization": 1,
        "power_draw": approx(300),
        "cap_watts": 300,
        "target_throttle_pct": 0,
        "throttle_pct": 0,
        "freq_scale": approx(0.7244, abs=5e-5),
        "cap_saturated": False,
        "energy_usage": approx(9000),
        "run_number": 1,
    }
    assert finishes(played) == [828.311]  # 600 / 0.72436648, rounded up to a millisecond.
    assert played.column("power_draw") == approx([300] * 27 + [80])
    assert played.totals["energy_j"] == approx(300 * 828.311 + 80 * (840 - 828.311))


def test_a_cap_acts_at_once_and_its_lifting_at_the_next_tick():
    played = play(node(), busy(), controls=controls(cap(100, 300), cap(400, 5000)), sample_seconds=1)

    finish = 401 + 600 - 100 - 301 * solved(300)
    assert finishes(played) == [approx(finish + 0.0005, abs=0.0005)]
    assert played.column("power_draw")[[99, 100, 400, 401]] == approx([420, 300, 300, 420])
    assert played.column("energy_usage", results.ENDED_TASKS) == approx(
        [420 * (finish - 301) + 300 * 301], abs=0.5
    )


@pytest.mark.parametrize("sensitivity", [0, 0.4, 1])
def test_a_task_slows_by_its_own_sensitivity_or_else_by_the_settings(sensitivity):
    expected = [approx(600 / (1 - (1 - solved(300)) * sensitivity), abs=0.001)]

    assert finishes(play(node(capWatts=300), busy(), cpu_sensitivity=sensitivity)) == expected
    assert (
        finishes(play(node(capWatts=300), busy(cpu_sensitivity=sensitivity), cpu_sensitivity=0.7)) == expected
    )


def test_a_cap_binds_only_while_the_load_is_high():
    profile = tasks(task(fragments=[(60, 4000), (60, FULL), (60, 4000)], cores=16))

    played = play(node(capWatts=300), profile)

    # The second fragment ends at 142.832 s, and the frequency recovers at the tick after that.
    assert finishes(played) == [approx(143 + 60 - 0.168 * solved(300), abs=0.001)]
    assert played.column("power_draw") == approx([watts(0.25)] * 2 + [300] * 2 + [watts(0.25)] * 2 + [80])


def test_the_clip_hides_what_a_saturated_host_draws_and_the_totals_say_how_much():
    played = play(node(capWatts=120), busy(), hosts_table=True)

    first = played.hosts.to_pylist()[0]
    assert (first["power_draw"], first["freq_scale"], first["cap_saturated"]) == (approx(125), 0.375, True)
    assert finishes(played) == [1600]
    assert played.totals["saturated_host_s"] == approx(1600)
    assert played.totals["hidden_j"] == approx((watts(1, 0.375) - 125) * 1600)


def test_without_the_clip_a_saturated_host_shows_its_whole_power():
    played = play(node(capWatts=120, raplHeadW=None), busy())

    assert played.column("power_draw")[0] == approx(170.452615)
    assert (played.totals["saturated_host_s"], played.totals["hidden_j"]) == (approx(1600), 0)


@pytest.mark.parametrize(("asked", "clamped"), [(100, 250), (900, 350)])
def test_a_cap_outside_the_guardrails_is_clamped_with_a_warning(asked, clamped):
    played = play(node(raplCapMinW=250, raplCapMaxW=350, capWatts=asked), busy())

    assert played.column("power_draw")[0] == approx(clamped)
    assert played.totals["warnings"] == [f"host H: the cap of {asked} W is clamped to {clamped} W"]


def test_the_20_w_floor_holds_only_for_a_host_with_frequency_control():
    small = CURVE | {"idlePower": 5, "maxPower": 50}
    light = tasks(task(fragments=[(60, 800)]))

    assert play(node(model=small), light).column("power_draw") == approx([20, 20])
    assert play(topology(host(cores=16, model=small)), light).column("power_draw")[0] == approx(
        5 + 45 * 0.05**1.15
    )


@pytest.mark.parametrize(
    ("model", "idle_w", "at_half_load_w"),
    [
        ({"modelType": "linear", "idlePower": 100, "maxPower": 300}, 100, 200),
        ({"modelType": "mse", "idlePower": 100, "maxPower": 300, "calibrationFactor": 2}, 100, 250),
        ({"modelType": "interpolated", "points": [[0, 90], [0.25, 200], [1, 290]]}, 90, 230),
    ],
)
def test_frequency_control_works_on_any_curve(model, idle_w, at_half_load_w):
    played = play(node(model=model, capWatts=180), tasks(task(fragments=[(60, 8000)])), hosts_table=True)

    first = played.hosts.to_pylist()[0]
    assert first["power_draw"] == approx(180)
    assert first["freq_scale"] == approx(((180 - idle_w) / (at_half_load_w - idle_w)) ** (1 / 1.35))


def test_a_cap_that_never_binds_changes_nothing():
    work = tasks(*(task(at=7.3 * n, fragments=[(41.7, 900 * n), (12, 300)], cores=n) for n in range(1, 16)))
    uncontrolled = topology(host(count=2, cores=16, model=CURVE))

    assert_same_tables(play(node(count=2, capWatts=420), work), play(uncontrolled, work))


def rows_of(longest_s, latest_s):
    fragment = st.tuples(
        st.integers(1, 10 * longest_s).map(lambda n: n / 10), st.integers(1, 80).map(lambda n: 100 * n)
    )
    row = st.builds(
        task,
        at=st.integers(0, latest_s),
        fragments=st.lists(fragment, min_size=1, max_size=3, unique_by=lambda each: each[1]),
        cores=st.just(4),
        cpu_sensitivity=st.sampled_from([0.0, 0.8, 1.0]),
    )
    return st.lists(row, min_size=1, max_size=4).map(lambda rows: sorted(rows, key=lambda row: row["at"]))


def records_until(latest_s):
    at = st.integers(0, latest_s)
    return st.lists(
        st.builds(cap, at, st.integers(10, 450)) | st.builds(throttle, at, st.integers(0, 100)),
        min_size=1,
        max_size=5,
    )


RAMPS = {"ramp_ms": st.sampled_from([0, 500, 2500]), "tick_ms": st.sampled_from([250, 1000])}
SHARING = st.sampled_from(["cores", "per-job"])


@settings(max_examples=60)
@given(rows=rows_of(2, 3), records=records_until(5), sharing=SHARING, **RAMPS)
def test_the_engine_agrees_with_evaluating_the_node_every_millisecond(
    rows, records, sharing, ramp_ms, tick_ms
):
    options = {"sample_seconds": 1, "tick_seconds": tick_ms / 1000, "hosts_table": True, "sharing": sharing}
    played = play(node(dvfsRampMs=ramp_ms), tasks(*rows), controls=controls(*records), **options)

    expected = step_by_step(rows, records, len(played.samples), ramp_ms, tick_ms, sharing == "per-job")

    assert finishes(played) == expected[0]
    assert played.column("energy_usage") == approx(expected[1], rel=1e-7)
    assert played.column("freq_scale", results.HOSTS) == approx(expected[2], abs=1e-8)


@settings(max_examples=40)
@given(rows=rows_of(60, 100), records=records_until(200), sharing=SHARING, **RAMPS)
def test_window_length_changes_nothing_under_controls(rows, records, sharing, ramp_ms, tick_ms):
    options = {
        "controls": controls(*records),
        "sharing": sharing,
        "contention": "stretch",
        "hosts_table": True,
    }
    # Ticks of 0.35 and 1.4 s fall beside the windows' edges, so that ramps are under way there.
    options |= {"tick_seconds": 1.4 * tick_ms / 1000, "sample_seconds": 7}
    site, work = node(dvfsRampMs=10 * ramp_ms), tasks(*rows)

    short = play(
        site, work, window_minutes=1, heartbeats=range(60, 60 * (rows[-1]["at"] // 60) + 1, 60), **options
    )
    long = play(site, work, window_minutes=60, **options)

    for path in (results.SAMPLES, results.ENDED_TASKS, results.HOSTS):
        assert_same_rows(short.table(path), long.table(path), ignore=["run_number"])


@settings(max_examples=40)
@given(rows=rows_of(60, 100), records=records_until(200))
def test_with_the_clip_no_host_exceeds_its_clamped_cap_plus_headroom(rows, records):
    played = play(
        node(count=2), tasks(*rows), controls=controls(*records), hosts_table=True, sample_seconds=1
    )

    caps_w = np.full(len(played.hosts), 5000.0)
    for record in sorted(
        (each for each in records if "capWatts" in each), key=lambda each: each["timestamp"]
    ):
        caps_w[played.hosts["timestamp"].cast("int64").to_numpy() > record["timestamp"]] = max(
            record["capWatts"], 80
        )
    assert played.column("cap_watts", results.HOSTS) == approx(caps_w)
    assert np.all(played.column("power_draw", results.HOSTS) <= caps_w + 5)
    assert np.all(played.column("energy_usage", results.HOSTS) <= caps_w + 5 + 1e-6)


@settings(max_examples=60)
@given(
    rows=rows_of(60, 0), caps_w=st.lists(st.integers(60, 240), min_size=2, max_size=2).map(sorted), **RAMPS
)
def test_a_tighter_cap_never_ends_a_lone_task_sooner(rows, caps_w, ramp_ms, tick_ms):
    tight, loose = (
        finishes(play(node(capWatts=cap_w, dvfsRampMs=ramp_ms), tasks(rows[0]), tick_seconds=tick_ms / 1000))
        for cap_w in caps_w
    )

    assert tight >= loose >= [round(sum(length for length, _ in rows[0]["fragments"]), 3)]


@settings(max_examples=40)
@given(rows=rows_of(20, 30), records=records_until(60))
def test_work_is_conserved_under_throttles_and_caps(rows, records):
    """With power in proportion to load and frequency, the energy above idle counts the cycles served."""
    model = {"modelType": "linear", "idlePower": 80, "maxPower": 80 + 320}
    site = topology(host(cores=32, model=model, frequencyControl={"betaFreq": 1, "raplHeadW": None}))
    rows = [row | {"cpu_sensitivity": 1.0} for row in rows]

    totals = play(site, tasks(*rows), controls=controls(*records)).totals

    served = 100 * (totals["energy_j"] - 80 * (totals["end_ms"] - totals["start_ms"]) / 1000)
    fragments = [fragment for row in rows for fragment in row["fragments"]]
    asked, rounding = sum(s * mhz for s, mhz in fragments), sum(0.001 * mhz for _, mhz in fragments)
    assert asked - 1e-3 <= served <= asked + rounding
