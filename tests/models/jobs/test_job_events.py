"""A job is pending, starts on its nodes, and ends when it is said to."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt.models.inputs.scenario import Scenario, ScenarioSpec
from shadowatt.models.inputs.tables import jobs_from_records
from shadowatt.models.outputs import results
from support.events import event, life, play_events
from support.workloads import assert_same_tables, host, loads, play, seconds, task, tasks, topology

SITE = topology(host(names="c[1-3]"))  # Each draws 100 W, and 200 W more with all 4 cores busy.


def busy_seconds(played):
    """Of one whole host."""
    totals = played.totals
    return (totals["energy_j"] - 300 * (totals["end_ms"] - totals["start_ms"]) / 1000) / 200


def runs(played):
    table = played.tasks
    times = (seconds(table[name]) for name in ("schedule_time", "finish_time"))
    return list(zip(table["task_id"].to_pylist(), table["host_name"].to_pylist(), *times, strict=True))


def test_a_cancelled_job_on_two_nodes_stops_drawing_power_at_its_end():
    events = [*life("7", 0, 100, 700, "c[2-3]", "CANCELLED by 0", cpus=8), event(900, "PENDING", "8", 900)]
    played = play_events(SITE, events, heartbeats=[300, 600])
    assert runs(played) == [("7/1", "c2", 100, 700), ("7/2", "c3", 100, 700)]
    assert busy_seconds(played) == pytest.approx(1200)
    (job,) = played.table("accounting/jobs.parquet").to_pylist()
    assert (job["job_id"], job["nodes"], job["state"]) == ("7", "c[2-3]", "CANCELLED")


def test_a_job_that_predates_the_run_counts_from_its_start_and_one_that_outlasts_it_is_running():
    events = [event(t, "RUNNING", submit=-9000, start=-5000, nodes="c1") for t in (10, 600)]
    played = play_events(SITE, events)
    assert runs(played) == [("1", "c1", 0, 600)]
    assert played.tasks["task_state"].to_pylist() == ["RUNNING"]


def test_a_suspended_job_draws_nothing_until_it_resumes():
    paused = [event(t, state, start=0, nodes="c1") for t, state in [(200, "SUSPENDED"), (500, "RUNNING")]]
    assert busy_seconds(play_events(SITE, life("1", 0, 0, 900, "c1") + paused)) == pytest.approx(600)


def test_a_resized_job_has_a_run_for_each_size():
    events = [
        event(0, "RUNNING", start=0, nodes="c[1-2]", cpus=8),
        event(100, "RUNNING", start=0, nodes="c1"),
        event(400, "COMPLETED", start=0, end=400, nodes="c1"),
    ]
    assert runs(play_events(SITE, events)) == [
        ("1/1", "c1", 0, 100),
        ("1/2", "c2", 0, 100),
        ("1#2", "c1", 100, 400),
    ]


@pytest.mark.parametrize("resubmitted", [0, 200])
def test_a_requeued_job_ends_and_runs_again(resubmitted):
    again = life("1", resubmitted, 500, 800, "c2")[1:]
    events = [*life("1", 0, 50, 9999, "c1")[:2], event(200, "PENDING", submit=resubmitted), *again]
    assert runs(play_events(SITE, events)) == [("1", "c1", 50, 200), ("1#2", "c2", 500, 800)]


def test_a_job_whose_end_is_never_heard_ends_an_hour_after_its_limit():
    events = [event(0, "RUNNING", start=0, nodes="c1", time_limit_s=600), event(9000, "PENDING", "2", 9000)]
    played = play_events(SITE, events, heartbeats=[3000, 6000])
    assert runs(played) == [("1", "c1", 0, 4200)]
    assert played.totals["counts"]["jobs_lost"] == 1


def test_a_job_that_is_heard_of_only_after_its_windows_keeps_its_work():
    events = [event(5, "PENDING", "2"), event(700, "COMPLETED", start=100, end=160, nodes="c1")]
    played = play_events(SITE, events, heartbeats=[600])
    assert runs(played) == [("1", "c1", 600, 660)]


def test_a_running_job_has_the_load_of_like_jobs_that_have_ended_unless_its_node_is_measured():
    events = [
        *life("1", 0, 0, 300, "c1", user="a", cpu_load=0.25),
        *life("2", 0, 0, 300, "c2", user="b", cpu_load=0.75),
        *life("3", 400, 400, 800, "c1", user="a", cpu_load=1),
    ]
    assert busy_seconds(play_events(SITE, events)) == pytest.approx(600 + 0.25 * 400)
    measured = loads([300, 600, 810], ["c1"], [[0.5]] * 3)
    assert busy_seconds(play_events(SITE, events, load=measured)) == pytest.approx(300 + 0.5 * 810)


def test_whole_tasks_run_beside_events():
    jobs = jobs_from_records(life("j", 0, 0, 120, "c1"))
    played = play(SITE, tasks(task(30, [(60, 4000)], 4, node="c2")), more={"jobs": jobs})
    assert runs(played) == [("1", "c2", 30, 90), ("j", "c1", 0, 120)]


def test_a_cap_stretches_a_job_in_a_scenario_by_its_real_run_time():
    capped = Scenario(ScenarioSpec(name="half", set={"cpu.coreSpeed": 500}))
    played = play_events(SITE, life("1", 0, 0, 600, "c1"), scenarios=[capped], heartbeats=[300, 900])
    assert runs(played.branches["scenarios/half"]) == [("1", "c1", 0, 1200)]


def test_more_hosts_shorten_the_wait_of_pending_jobs_and_a_cancelled_one_leaves_the_queue():
    limit = {"time_limit_s": 600}
    events = [
        *life("1", 0, 0, 600, "c1", **limit),
        *life("2", 0, 600, 1200, "c1", **limit),
        event(10, "PENDING", "3", 10, **limit),
        event(100, "CANCELLED", "3", 10, end=100, **limit),
    ]
    more = Scenario(ScenarioSpec(name="more", set={"count": 2}))
    played = play_events(topology(host(names="c1")), events, scenarios=[more], heartbeats=[300, 900])
    reference = played.branches[played.branches["scenarios/more"].totals["reference"]]
    assert [run[2:] for run in sorted(runs(reference))] == [(0, 600), (600, 1200), (None, None)]
    assert [run[2:] for run in runs(played.branches["scenarios/more"])] == [(None, None), (0, 600), (0, 600)]


_LIVES = st.lists(
    st.tuples(*(st.integers(0, 700),) * 3, st.sampled_from(["c1", "c[2-3]"])), min_size=1, max_size=6
)


def _lives(drawn):
    return [
        life(str(n), a, a + b, a + b + c + 1, nodes, cpus=0.5) for n, (a, b, c, nodes) in enumerate(drawn)
    ]


@settings(max_examples=15)
@given(_LIVES, st.randoms(use_true_random=False))
def test_repeated_missed_and_reordered_events_do_no_harm(drawn, random):
    lives = _lives(drawn)
    mangled = [each for *early, last in lives for each in [*random.sample(early, random.randint(0, 2)), last]]
    mangled += random.choices(mangled, k=4)
    random.shuffle(mangled)
    played = play(SITE, None, more={"jobs": jobs_from_records(mangled)})
    expected = play_events(SITE, [each for events in lives for each in events])
    assert sorted(runs(played)) == sorted(runs(expected))
    assert busy_seconds(played) == pytest.approx(sum(c + 1 for _, _, c, _ in drawn) / 8)


@settings(max_examples=6)
@given(_LIVES, st.sets(st.integers(1, 7)))
def test_the_rows_do_not_depend_on_how_events_are_cut(drawn, cuts):
    events = [each for events in _lives(drawn) for each in events] + [event(2400, "PENDING", "last", 2400)]
    scenarios = [Scenario(ScenarioSpec(name="fewer", set={"count": 2}, load=1.5))]
    whole, cut = (
        play_events(SITE, events, scenarios=scenarios, heartbeats=beats)
        for beats in ([], sorted(300 * n for n in cuts))
    )
    assert_same_tables(cut, whole)
    assert_same_tables(
        cut.branches["scenarios/fewer"], whole.branches["scenarios/fewer"], results.SCENARIO_TABLES
    )
