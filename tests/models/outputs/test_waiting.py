from pytest import approx

from shadowatt.models.outputs import results
from shadowatt.models.outputs.waiting import waiting_figures
from support.workloads import host, play, task, tasks, topology


def figures_of(*rows, site=None):
    return waiting_figures(play(site or topology(), tasks(*rows)).tasks)


def test_tasks_in_a_line_wait_for_those_ahead():
    figures = figures_of(*[task(cores=4)] * 3)

    assert figures == approx({"wait_mean_s": 60, "wait_p95_s": 114, "slowdown_mean": 2, "slowdown_p95": 2.9})


def test_a_job_counts_once_and_ends_with_its_last_task():
    job = [task(fragments=[(length, 1000)], cores=4, job_id="j") for length in (10, 20, 30)]

    figures = figures_of(task(cores=4), *job, site=topology(host(count=3)))

    assert figures["wait_mean_s"] == (0 + 60) / 2
    assert figures["slowdown_mean"] == (1 + 90 / 30) / 2


def test_tasks_that_never_ran_are_left_out():
    figures = figures_of(task(cores=4), task(cores=4), task(cores=99), task(fragments=[]))

    assert (figures["wait_mean_s"], figures["slowdown_mean"]) == (30, 1.5)


def test_a_task_without_work_has_a_wait_but_no_slowdown():
    figures = figures_of(task(cores=4), task(fragments=[(60, 0)]))

    assert (figures["wait_mean_s"], figures["slowdown_mean"]) == (30, 1)


def test_without_tasks_the_figures_are_unknown():
    assert set(waiting_figures(results.SCHEMAS[results.ENDED_TASKS].empty_table()).values()) == {None}
