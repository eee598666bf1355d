from pytest import approx

from shadowatt.models.outputs import results
from shadowatt.models.rules import Rules
from shadowatt.models.simulator import Fleet, Simulator, rows
from shadowatt.models.site.site import Site
from support.joulie import controls, node, throttle, watts
from support.workloads import T0, ms, play, seconds, task, tasks

PAIR = tasks(task(fragments=[(100, 1000)]), task(fragments=[(300, 1000)]))


def test_by_default_tasks_on_cores_of_their_own_do_not_slow_each_other():
    assert seconds(play(node(), PAIR).tasks["finish_time"]) == [100, 300]


def test_per_job_divides_progress_by_the_tasks_on_the_host_but_not_their_load():
    played = play(node(), PAIR, sharing="per-job")

    assert seconds(played.tasks["finish_time"]) == [200, 400]
    assert played.column("power_draw")[[0, 7]] == approx([watts(2 / 16), watts(1 / 16)])


def test_per_job_counts_each_host_apart():
    played = play(node(count=2), PAIR, sharing="per-job", policy="ActiveServers")

    assert seconds(played.tasks["finish_time"]) == [100, 300]


def test_per_job_slows_a_task_from_the_moment_that_another_joins_it():
    work = tasks(task(fragments=[(100, 1000)]), task(at=40, fragments=[(10, 1000)]))

    played = play(node(), work, sharing="per-job")

    assert (played.tasks["task_id"].to_pylist(), seconds(played.tasks["finish_time"])) == (
        ["2", "1"],
        [60, 110],
    )


def test_the_remaining_lifetime_is_the_work_left_over_the_present_speed():
    fleet = Fleet.of(Site(node()))
    simulator = Simulator.empty(fleet, Rules(sharing="per-job"), T0)
    work = tasks(
        task(fragments=[(100, 1000), (200, 500)]), task(fragments=[(300, 1000)], cpu_sensitivity=0.5)
    )

    simulator.advance(ms(61), work, controls(throttle(0, 40)), fleet.curves)

    running = rows.running_tasks(simulator).to_pydict()
    assert list(running) == results.SCHEMAS[results.RUNNING_TASKS].names
    assert running["speed"] == approx([0.3, 0.4])
    assert running["work_left_seconds"] == approx([300 - 0.5 - 18, 300 - 0.5 - 24])
    assert running["remaining_seconds"] == approx([281.5 / 0.3, 275.5 / 0.4])
