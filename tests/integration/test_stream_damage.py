"""A stream goes on after damage or a full disk, and leaves a run that it fails to replace."""

import shutil

import pytest

from benchmarks.playback import Playback
from shadowatt.formats import Run
from shadowatt.formats.run.snapshots import Snapshots
from shadowatt.pipelines import repair
from support.cli import shadowatt
from support.faults import assert_same_run, content_of, cut, disk_full_after, flip
from support.live import Feed, end_marker, following, task_message, topology_message, write_config
from support.serving import client_of

SAMPLES = "simulator/agg_results.parquet/000000000000.parquet"


@pytest.fixture(scope="module")
def stopped(kafka, small_site, tmp_path_factory):
    """A stream that was stopped halfway, and its command. The broker has all of its input by now."""
    folder = tmp_path_factory.mktemp("stopped")
    options = {
        "topic_prefix": "damage.",
        "config": write_config(folder / "config.yaml", kafka={"snapshot_every": 3}),
        "carbon": small_site / "carbon.parquet",
        "scenarios": small_site / "what-if.yaml",
    }
    with Playback(small_site, kafka.address, ["damage."]) as recorded:
        with following(kafka.address, folder / "run", **options) as live:
            recorded.send(seconds=300)
            for window in range(1, 10):
                recorded.send(seconds=300)
                live.wait_for_windows(window)
        recorded.finish()
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return folder / "run", ["stream", "--bootstrap-servers", kafka.address, "--exit-at-end", *flags]


@pytest.fixture
def out(stopped, tmp_path):
    return shutil.copytree(stopped[0], tmp_path / "run")


@pytest.fixture
def resume(stopped, out):
    return lambda *flags: shadowatt(*stopped[1], "--out", out, *flags)


@pytest.mark.parametrize(
    ("pattern", "outcome"),
    [
        ("state/*/twin.state", "goes on from another snapshot"),
        ("state/*/steps.json", "goes on from another snapshot"),
        (SAMPLES, "all rows are made anew"),
        ("scenarios/*/simulator/totals.json", "all rows are made anew"),
        ("metadata.json", "it is made anew"),
        ("config.yaml", "it is made anew"),
        ("status.json", "it is made anew"),
    ],
)
def test_it_recovers_from_a_cut_file(pattern, outcome, out, resume, small_run):
    damaged = cut(max(out.glob(pattern)))
    assert str(damaged) in client_of(out).get("/health").json()["reason"]

    result = resume()

    assert (result.status, f"{damaged} is damaged" in result.err, outcome in result.err) == (0, True, True)
    assert_same_run(Run(out), small_run)
    assert client_of(out).get("/health").status_code == 200


@pytest.mark.parametrize("harm", ["every snapshot", "a table that is gone", "a table, and then a repair"])
def test_it_makes_its_rows_anew(harm, out, resume, small_run):
    if harm == "every snapshot":
        for state in out.glob("state/*/twin.state"):
            flip(state, 1000)
    else:
        (out / SAMPLES).unlink()
    if "repair" in harm:
        assert repair(out) == ["simulator/agg_results.parquet"]

    assert resume().status == 0

    assert_same_run(Run(out), small_run)


def test_it_goes_on_without_an_old_entry_and_says_so(out, resume, small_run):
    assert Snapshots(str(out)).newest_complete() > 1
    damaged = cut(min(out.glob("journal/*.entries")))

    assert resume().status == 0

    assert_same_run(Run(out), small_run)
    status = client_of(out).get("/api/status").json()
    assert (status["healthy"], str(damaged) in status["warnings"][-1]) == (True, True)


@pytest.mark.parametrize("harm", [cut, lambda path: path.unlink()])
def test_it_names_an_entry_that_it_needs_and_changes_nothing(harm, out, resume):
    harm(last := max(out.glob("journal/*.entries")))
    before = content_of(out)

    result = resume()

    assert (result.status, str(last) in result.err, "restore it from a copy" in result.err) == (2, True, True)
    assert content_of(out) == before


@pytest.mark.parametrize("files", [2, 7, 20, 45])
def test_it_goes_on_once_there_is_room(files, out, resume, small_run):
    with disk_full_after(files):
        failed = resume()

    assert failed.status == 1
    assert failed.err.endswith("No space left on device; make room, and give the same command again\n")
    assert resume().status == 0
    assert_same_run(Run(out), small_run)


def test_a_stream_that_fails_before_its_first_window_puts_the_old_run_back(kafka, topic_prefix, run_copy):
    (run_copy / "scenarios/mine.yaml").write_text("mine")
    before = content_of(run_copy)
    command = ["stream", "--bootstrap-servers", kafka.address, "--topic-prefix", topic_prefix]
    command += ["--out", run_copy, "--overwrite", "--exit-at-end"]
    with Feed(kafka.address, topic_prefix) as feed:
        feed.send("workload", task_message(1, 0), end_marker(600))
        for flags, cause in [(["--", "--runner=NoSuchRunner"], "NoSuchRunner"), ([], "without a topology")]:
            failed = shadowatt(*command, *flags)
            assert (failed.status, cause in failed.err, content_of(run_copy) == before) == (2, True, True)
        feed.send("topology", topology_message())

    assert shadowatt(*command).status == 0

    assert (len(Run(run_copy).tasks), (run_copy / "scenarios/mine.yaml").read_text()) == (1, "mine")
    assert not (run_copy / ".previous-run").exists()


def test_a_backfill_leaves_a_live_streams_folder_alone(kafka, topic_prefix, small_site, run_copy):
    with Feed(kafka.address, topic_prefix) as feed:
        feed.send("topology", topology_message())
        feed.advance(0, 600)
    with following(kafka.address, run_copy, topic_prefix=topic_prefix, overwrite=True) as live:
        live.wait_for_status(lambda status: status.event_time)
        live.wait_for(lambda: not (run_copy / ".previous-run").exists())

        refused = shadowatt("backfill", small_site, "--out", run_copy, "--overwrite")

    assert (refused.status, "is in use" in refused.err, len(Run(run_copy).windows)) == (2, True, 2)
