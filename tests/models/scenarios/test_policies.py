"""Scheduling policies, on sites whose answers follow by hand. A host draws 100 W, and 300 W when busy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt.models.errors import InputError
from shadowatt.models.inputs.hours import minutes_of
from shadowatt.models.inputs.scenario import Scenario, ScenarioSpec
from shadowatt.models.site.carbon import CarbonTrace
from shadowatt.models.site.site import Site
from support.workloads import T0, host, play, seconds, task, tasks, topology

HOUR = 3600
GRID = CarbonTrace(T0 + 1000 * HOUR * np.arange(48), np.tile([400.0] * 3 + [100.0] * 2 + [300.0] * 19, 2))


def job(name, at, length, hosts=1, limit=None, cores=4, **more):
    shared = {"job_id": name, "one_per_host": hosts > 1, "time_limit_ms": limit and 1000 * limit, **more}
    return [task(at, [(length, 1000 * cores)], cores, task_id=f"{name}/{n}", **shared) for n in range(hosts)]


def work(*jobs):
    return tasks(*(each for members in jobs for each in members))


def starts(played):
    return dict(zip(played.tasks["job_id"].to_pylist(), seconds(played.tasks["schedule_time"]), strict=True))


def what_if(site, table, options=None, **spec):
    played = play(site, table, scenarios=[Scenario(ScenarioSpec(name="s", **spec))], **(options or {}))
    return played.branches["scenarios/s"]


def test_easy_lets_a_job_pass_only_if_the_head_is_not_delayed():
    table = work(
        job("running", 0, 100, hosts=3, limit=100),
        job("head", 1, 100, hosts=4, limit=100),
        job("long", 2, 10, limit=500),
        job("short", 3, 50, limit=90),
    )
    site = topology(host(count=4))
    assert starts(play(site, table, queueing="easy")) == {"running": 0, "short": 3, "head": 100, "long": 200}
    assert starts(play(site, table, queueing="fifo"))["short"] == 200


def test_easy_gives_a_long_job_the_hosts_that_the_head_will_not_need():
    table = work(
        job("a", 0, 100, 3, 100),
        job("head", 1, 100, 4, 100),
        job("b", 2, 900, 1, 900),
        job("c", 2, 900, 1, 900),
    )
    assert starts(play(topology(host(count=5)), table, queueing="easy")) == {
        "a": 0,
        "b": 2,
        "head": 100,
        "c": 200,
    }


def test_easy_starts_the_jobs_of_another_partition_at_once():
    site = topology(host("A", partitions=["a"]), host("B", partitions=["b"]))
    table = work(
        *(job(n, t, 100, limit=500, partition=p) for n, t, p in [("x", 0, "a"), ("y", 1, "a"), ("z", 2, "b")])
    )
    assert starts(play(site, table, queueing="easy")) == {"x": 0, "z": 2, "y": 100}


def test_an_idle_host_sleeps_and_wakes_at_a_cost():
    table = work(job("a", 0, 600), job("b", 3000, 600))
    sleep = {"idle_minutes": 10, "sleep_watts": 10, "wake_seconds": 120}
    played = what_if(topology(), table, power_down=sleep)
    assert starts(played) == {"a": 0, "b": 3120}
    assert played.totals["energy_j"] == pytest.approx(1200 * 300 + (600 + 120) * 100 + 1800 * 10)
    assert played.totals["power_cycles"] == 1


def test_a_job_takes_a_host_that_is_awake_before_it_wakes_one():
    played = what_if(
        topology(host(count=3)), work(job("a", 0, 3000, cores=1), job("b", 2000, 60, cores=1)), power_down={}
    )
    assert (starts(played)["b"], played.totals["power_cycles"]) == (2000, 0)


def test_a_limit_by_cap_slows_all_hosts_just_enough():
    played = what_if(topology(host(count=2)), work(job("a", 0, 600, hosts=2)), site_limit={"watts": 400})
    assert played.totals["peak_w"] == pytest.approx(400, rel=1e-4)
    assert seconds(played.tasks["finish_time"]) == pytest.approx([600 * 2 ** (1 / 1.35)] * 2, rel=1e-3)


def test_a_limit_by_queue_holds_a_job_back():
    table = work(job("a", 0, 600), job("b", 0, 600))
    played = what_if(topology(host(count=2)), table, site_limit={"watts": 450, "by": "queue"})
    assert (starts(played), played.totals["peak_w"]) == ({"a": 0, "b": 600}, 400)


@pytest.mark.parametrize(
    "change", [{"set": {"frequencyControl.capWatts": 200}}, {"site_limit": {"watts": 200}}]
)
def test_a_cap_or_a_limit_holds_only_during_its_hours_in_the_runs_zone(change):
    played = what_if(
        topology(), work(job("a", 0, 3 * HOUR)), {"timezone": "CET"}, during="Mon 02:00-03:00", **change
    )
    watts = dict(zip(seconds(played.samples["timestamp"]), played.column("power_draw"), strict=True))
    assert [watts[t] for t in (HOUR, HOUR + 30, 2 * HOUR, 2 * HOUR + 30)] == pytest.approx(
        [300, 200, 200, 300], rel=1e-4
    )


def test_a_deferred_job_waits_for_the_greenest_hours_within_its_deadline():
    table = work(job("a", 0, HOUR, partition="low"), job("b", 0, HOUR, partition="high"))
    site = Site(topology(host(count=2)), {"C": GRID})
    deferred = what_if(site, table, defer={"max_hours": 12, "where": {"partition": "low"}})
    assert starts(deferred) == {"b": 0, "a": 3 * HOUR}
    assert seconds(deferred.tasks["release_time"]) == [0, 0]
    assert starts(what_if(site, table, defer={"max_hours": 2.5})) == {"a": 2.5 * HOUR, "b": 2.5 * HOUR}


@pytest.mark.parametrize("load", [0.6, 1.3, 2.5])
def test_load_multiplies_the_work(load):
    table = work(*(job(str(n), 60 * n, 30 + 37 * n % 500) for n in range(200)))
    drawn = what_if(topology(host(count=20)), table, load=load).tasks["work_seconds"].to_numpy().sum()
    assert drawn == pytest.approx(load * sum(30 + 37 * n % 500 for n in range(200)), rel=0.02)


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"site_limit": {"watts": 100}}, "at or below the site's idle power"),
        ({"power_down": {"sleep_watts": 100}}, "no less than an idle one"),
        ({"defer": {"max_hours": 3}}, "unknown or the same at all hours"),
        ({"set": {"gpuControl.capWatts": 200}}, "the topology has none"),
    ],
)
def test_a_change_that_the_model_cannot_express_is_refused(spec, reason):
    with pytest.raises(InputError, match=reason):
        Scenario(ScenarioSpec(name="s", **spec)).check(Site(topology()))


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("Mon-Fri 17:00-21:00", 20),
        ("22:00 to 06:00", 56),
        ("sat, Sunday", 48),
        ("Fri-Mon 0:00-24:00; Tue 09:30-10:00", 96.5),
    ],
)
def test_hours_of_the_week(text, hours):
    assert minutes_of(text).sum() == 60 * hours


@pytest.mark.parametrize("text", ["", "weekdays", "Mon 17-21", "25:00-26:00", "Mon 10:00-10:00"])
def test_unclear_hours_are_refused(text):
    with pytest.raises(ValueError, match="17:00-21:00"):
        minutes_of(text)


def test_a_sweep_is_every_combination_and_may_give_a_required_key():
    spec = ScenarioSpec(name="s", sweep={"site_limit.watts": [300, 350.5], "set.cpu.coreSpeed": [900]})
    assert [(each.name, each.site_limit.watts, each.set) for each in spec.members()] == [
        ("s-300-900", 300, {"cpu.coreSpeed": 900}),
        ("s-350.5-900", 350.5, {"cpu.coreSpeed": 900}),
    ]


_JOBS = st.lists(
    st.tuples(
        st.integers(0, 4000),
        st.integers(1, 2000),
        st.integers(1, 3),
        st.sampled_from([1, 2, 4]),
        st.integers(0, 900),
    ),
    min_size=1,
    max_size=12,
)
_POLICIES = st.fixed_dictionaries(
    {"queueing": st.sampled_from(["fifo", "backfill", "easy"])},
    optional={
        "power_down": st.just({"idle_minutes": 2, "wake_seconds": 45}),
        "site_limit": st.sampled_from([{"watts": 700, "by": "cap"}, {"watts": 700, "by": "queue"}]),
        "defer": st.just({"max_hours": 3.5, "share": 0.5}),
    },
)


def _drawn(jobs):
    return work(
        *(job(str(n), at, s, hosts, s + more, cores) for n, (at, s, hosts, cores, more) in enumerate(jobs))
    )


@settings(max_examples=25)
@given(_JOBS, _POLICIES)
def test_work_is_conserved_and_window_length_changes_nothing(jobs, policies):
    jobs = [(0, 1, 1, 1, 0), *jobs, (4000, 1, 1, 1, 0)]
    site, table = Site(topology(host(count=4)), {"C": GRID}), _drawn(jobs)
    if "site_limit" in policies and len(jobs) % 2:
        policies = policies | {"during": "00:20-00:50"}
    whole = what_if(site, table, {"window_minutes": 60}, **policies)
    assert whole.totals["completed"] == len(table)
    assert whole.tasks["work_seconds"].to_numpy().sum() == sum(s * hosts for _, s, hosts, _, _ in jobs)
    cut = what_if(site, table, {"window_minutes": 7, "heartbeats": [900, 2100]}, **policies)
    assert starts(cut) == starts(whole)
    assert cut.totals["energy_j"] == pytest.approx(whole.totals["energy_j"])


@settings(max_examples=40)
@given(_JOBS)
def test_easy_never_delays_the_head_past_its_reservation(jobs):
    """A job's reservation is when it would start if all that ran once it was the head took their limits."""
    jobs = sorted((at, s, hosts, 4, more) for at, s, hosts, _, more in jobs)
    began = starts(play(topology(host(count=4)), _drawn(jobs), queueing="easy"))
    begins = [began[str(n)] for n in range(len(jobs))]
    for n, (at, _, hosts, _, _) in enumerate(jobs):
        head_at = max([at, *begins[:n]])
        running = [
            (begin + s + more, size)
            for other, (begin, (_, s, size, _, more)) in enumerate(zip(begins, jobs, strict=True))
            if other != n and (begin < head_at or other < n) and begin + s > head_at
        ]
        times = [head_at, *(end for end, _ in running)]
        assert begins[n] <= min(
            t for t in times if sum(size for end, size in running if end > t) + hosts <= 4
        )


@settings(max_examples=15)
@given(_JOBS)
def test_no_job_runs_on_a_sleeping_host_or_waits_past_its_deadline_on_a_site_with_room(jobs):
    site = Site(topology(host(count=36)), {"C": GRID})
    policies = {
        "power_down": {"idle_minutes": 1, "sleep_watts": 0, "wake_seconds": 45},
        "defer": {"max_hours": 2},
    }
    played = what_if(site, _drawn(jobs), **policies)
    assert all(starts(played)[str(n)] <= at + 2 * HOUR + 45 for n, (at, *_) in enumerate(jobs))
    tasks_j = played.tasks["energy_usage"].to_numpy()  # A task on a sleeping host would get nothing.
    assert (
        tasks_j >= 50 * played.tasks["work_seconds"].to_numpy() * played.tasks["cpu_count"].to_numpy()
    ).all()
