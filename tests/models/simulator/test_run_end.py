import pytest

from shadowatt.models import Scenario, ScenarioSpec
from shadowatt.models.outputs import results
from support.workloads import ms, play, readings, seconds, task, tasks, topology

FULL_HOUR = task(0, [(3600, 4000)], cores=4)


def test_an_end_between_two_samples_gets_a_sample_of_its_own():
    work = tasks(task(0, [(7200, 4000)]))
    played = play(topology(), work, end=ms(5400), sample_seconds=3600, window_minutes=60)
    assert seconds(played.samples["timestamp"]) == [3600, 5400]
    assert list(played.column("energy_usage")) == [300 * 3600, 300 * 1800]
    assert (played.totals["completed"], played.totals["cut_off"]) == (1, 0)


@pytest.mark.parametrize("calibration", ["off", "curve", "grid"])
@pytest.mark.parametrize("end", [3600, 3700])
def test_a_task_that_waited_does_not_prolong_the_run(calibration, end):
    meter = readings(range(300, 3601, 300), [300] * 12)
    options = {"calibration": calibration, "calibrated_property": "cpuPowerModel.idlePower"}
    played = play(topology(), tasks(FULL_HOUR, FULL_HOUR), meter, end=ms(end), heartbeats=[1800], **options)
    assert (played.totals["end_ms"], played.totals["completed"], played.totals["cut_off"]) == (ms(end), 1, 1)
    assert played.totals["energy_j"] == pytest.approx(played.column("energy_usage").sum())
    assert played.totals["energy_j"] == pytest.approx(300 * end, rel=0.01)
    assert played.latest[results.RUNNING_TASKS]["task_id"].to_pylist() == ["2"]


def test_a_scenario_and_its_reference_do_all_the_work_however_long_it_takes():
    scenario = Scenario(ScenarioSpec(name="same"))
    played = play(topology(), tasks(FULL_HOUR, FULL_HOUR), end=ms(3600), scenarios=[scenario])
    assert [branch.totals["finish_ms"] for branch in played.branches.values()] == [ms(7200)] * 2


def test_a_task_that_had_not_ended_is_not_shown_as_completed():
    played = play(topology(), tasks(task(still_running=True), task(still_running=False)))
    assert played.tasks["task_state"].to_pylist() == ["RUNNING", "COMPLETED"]
    assert played.totals["still_running"] == 1
