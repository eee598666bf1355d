from pytest import approx

from shadowatt.config import Settings
from shadowatt.formats.run.recent_waiting import RecentWaiting
from shadowatt.formats.run.writer import RowWriter, create_run
from shadowatt.formats.storage import LOCAL
from shadowatt.models.outputs import results
from support.workloads import play, task, tasks, topology


def test_figures_stand_until_the_ended_tasks_have_grown_by_one_percent(tmp_path):
    # Each task fills the one host for 60 s, so the first n wait 30 (n - 1) s on average.
    ended = play(topology(), tasks(*[task(cores=4)] * 203)).tasks
    run, writer, recent = create_run(str(tmp_path), Settings(), {}), RowWriter(), RecentWaiting()

    def mean_wait_after(first, end):
        writer.write(results.Rows(0, False, {results.ENDED_TASKS: ended[first:end]}), run.folder, LOCAL)
        return recent.of(run, end)["wait_mean_s"]

    assert mean_wait_after(0, 200) == approx(30 * 199)
    assert mean_wait_after(200, 201) == approx(30 * 199)
    assert mean_wait_after(201, 203) == approx(30 * 202)
