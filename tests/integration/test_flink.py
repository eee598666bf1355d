"""The same pipelines on a real Flink cluster. The Python steps run in the process that submits the job."""

import os
import signal
import socket

import apache_beam as beam
import pytest
from apache_beam.io.restriction_trackers import OffsetRange, OffsetRestrictionTracker
from apache_beam.io.watermark_estimators import ManualWatermarkEstimator
from apache_beam.utils.timestamp import Duration

from benchmarks.playback import Playback
from shadowatt.formats.run.reader import Run
from shadowatt.formats.run.status import read_status
from shadowatt.models.outputs import results
from shadowatt.pipelines import backfill, backfill_sites, replay, run_pipeline, stream_sites
from shadowatt.transforms import PredictPower
from support.cli import shadowatt
from support.live import (
    Feed,
    StreamProcess,
    end_marker,
    following,
    heartbeat,
    synthetic_site,
    write_config,
)
from support.records import Keep, records_of
from support.workloads import (
    assert_same_rows,
    assert_same_tables,
    host,
    readings,
    task,
    tasks,
    topology,
    write_folder,
)

HOUR, DAY = 3600, 86_400
NAMES = ("ams", "fra", "lon", "par")


@pytest.fixture(scope="module")
def surf_backfill(shared, tmp_path_factory):
    return backfill(shared / "surf", tmp_path_factory.mktemp("surf"))


@pytest.fixture(scope="module")
def scenarios(tmp_path_factory):
    asked = [{"name": "fewer", "scale": {"count": 0.5}}]
    return write_config(tmp_path_factory.mktemp("scenarios") / "scenarios.yaml", scenarios=asked)


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    return {name: synthetic_site(folder / name, days=0.25, seed=seed) for seed, name in enumerate(NAMES)}


@pytest.fixture(scope="module")
def alone(sites, scenarios, tmp_path_factory):
    return {
        name: backfill(site, tmp_path_factory.mktemp(name), scenarios=scenarios)
        for name, site in sites.items()
    }


def assert_each_as_alone(runs, alone):
    for name in NAMES:
        assert_same_tables(runs[name], alone[name])
        assert_same_tables(
            runs[name].scenario("fewer"), alone[name].scenario("fewer"), results.SCENARIO_TABLES
        )


def test_the_surf_backfill_gives_the_rows_of_the_local_run(shared, surf_backfill, flink, tmp_path):
    result = shadowatt("backfill", shared / "surf", "--out", tmp_path, "--", *flink.options)

    assert result.status == 0, result.err
    assert_same_tables(Run(tmp_path), surf_backfill)
    assert flink.ask("/overview")["jobs-finished"] >= 1


class Unbounded(beam.DoFn):
    """Gives the records a bundle at a time, with a watermark that follows them."""

    class Places(beam.RestrictionProvider):
        def initial_restriction(self, records):
            return OffsetRange(0, len(records))

        def create_tracker(self, restriction):
            return OffsetRestrictionTracker(restriction)

        def restriction_size(self, records, restriction):
            return restriction.size()

    PLACES = beam.DoFn.RestrictionParam(Places())
    WATERMARK = beam.DoFn.WatermarkEstimatorParam(ManualWatermarkEstimator.default_provider())

    def __init__(self, seen):
        self.seen = seen

    @beam.DoFn.unbounded_per_element()
    def process(self, records, tracker=PLACES, watermark=WATERMARK):
        first = tracker.current_restriction().start
        # The second half comes only once the watermark has brought out windows of the first.
        last = len(records) if self.seen.kept() else len(records) // 2
        for place in range(first, last):
            if not tracker.try_claim(place):
                break
            watermark.set_watermark(records[place].timestamp)
            yield records[place]
        else:
            if last < len(records):
                tracker.defer_remainder(Duration(seconds=1))


@pytest.mark.parametrize("is_bounded", [True, False], ids=["bounded", "unbounded"])
def test_predict_power_gives_the_samples_of_a_backfill(is_bounded, flink, tmp_path):
    site = topology(host(count=2))
    work = tasks(*(task(at=70 * n, fragments=[(400, 900)]) for n in range(20)), task(5000, [(1000, 1000)]))
    meter = readings(range(30, 2400, 30), [300 + n % 7 for n in range(79)])
    records, samples = records_of(work, meter), Keep(tmp_path / "samples")

    def build(pipeline):
        if is_bounded:
            source = pipeline | beam.Create([record.value for record in records[::-1]])
        else:
            source = pipeline | beam.Impulse() | beam.Map(lambda _: records) | beam.ParDo(Unbounded(samples))
        source | PredictPower(site) | beam.ParDo(samples)

    # With several subtasks, Beam's Flink runner may keep what such a source defers under another's key.
    run_pipeline(build, [*flink.options, *([] if is_bounded else ["--streaming", "--parallelism=1"])])

    expected = backfill(write_folder(tmp_path / "site", site, work, meter), tmp_path / "run")
    assert_same_rows(samples.table(), expected.samples)


def test_four_sites_at_parallelism_two_each_get_their_own_rows(sites, scenarios, alone, flink, tmp_path):
    assert "--parallelism=2" in flink.options

    runs = backfill_sites(list(sites.values()), tmp_path, scenarios=scenarios, beam_options=flink.options)

    assert_each_as_alone(runs, alone)


def test_the_surf_stream_outlives_its_task_manager_with_checkpoints_of_bounded_size(
    shared, flink, kafka, topic_prefix, tmp_path, tmp_path_factory, caplog
):
    settings = {"end": "2022-10-08T22:00:00Z", "window_minutes": 20, "repeat_horizon_hours": 6}  # Two days.
    options = {"topic_prefix": topic_prefix, "carbon_dir": shared / "surf", "exit_at_end": True}
    beam_options = [*flink.options, "--checkpointing_interval=2000"]
    sizes = []

    def completed():
        return (flink.checkpoints(job)["latest"]["completed"] or {}).get("id") or 0

    def checkpoint_after(windows):
        """Rows appear while the job runs."""
        live.wait_for_windows(windows)
        begun = completed() + 1  # Flink's own total also counts the tries before the tasks ran.
        live.wait_for(lambda: completed() > begun)
        sizes.append(flink.checkpoints(job)["latest"]["completed"]["state_size"])

    with (
        Playback(shared / "surf", kafka.address, [topic_prefix]) as recorded,
        following(kafka.address, tmp_path, beam_options=beam_options, **options, **settings) as live,
    ):
        (job,) = live.wait_for(flink.running_jobs)
        for stretch in range(1, 5):
            recorded.send(seconds=DAY / 2)
            if stretch == 3:
                live.wait_for_windows(2 * 36 + 1)
                flink.kill_task_manager()
                flink.start_task_manager()
            checkpoint_after(36 * stretch - 1)
        assert flink.checkpoints(job)["counts"]["restored"] >= 1
        with Feed(kafka.address, topic_prefix) as feed:
            feed.send("workload", {**end_marker(0), "timestamp": settings["end"]})
        run = live.run

    assert_same_tables(run, backfill(shared / "surf", tmp_path_factory.mktemp("two-days"), **settings))
    assert "Flink restarts the job" in caplog.text
    assert max(sizes[2:]) < 1.5 * max(sizes[:2])
    assert flink.running_jobs() == []


def test_a_stream_of_sites_passes_a_stalled_one_and_goes_on_after_a_kill_and_then_off_flink(
    sites, scenarios, alone, flink, kafka, topic_prefix, tmp_path
):
    listed = [
        {"name": name, "topic_prefix": f"{topic_prefix}{name}.", "carbon": str(site / "carbon.parquet")}
        for name, site in sites.items()
    ]
    out, config = tmp_path / "run", write_config(tmp_path / "config.yaml", sites=listed)
    flags = ["--config", config, "--scenarios", scenarios, "--exit-at-end", "--", *flink.options]
    *others, stalled = NAMES
    for name in others:
        replay(sites[name], kafka.address, topic_prefix=f"{topic_prefix}{name}.", speed_factor=-1)

    with Playback(sites[stalled], kafka.address, [f"{topic_prefix}{stalled}."]) as recorded:
        recorded.send(seconds=HOUR)
        with StreamProcess(kafka.address, out, *flags) as live:
            live.wait_for_windows(12, stalled)
            live.wait_for(lambda: all(Run(out / name).metadata["finished"] for name in others))
        assert len(flink.running_jobs()) == 1  # SIGKILL leaves the job to the next launch.

        recorded.send(seconds=HOUR)
        with StreamProcess(kafka.address, out, *flags, start_new_session=True) as live:
            live.wait_for_windows(24, stalled)
            os.killpg(live.process.pid, signal.SIGINT)  # As Ctrl-C at a terminal does.
            assert live.end() == 0, live.output
        assert "Traceback" not in live.output
        assert (flink.running_jobs(), read_status(f"{out}/{stalled}").state) == ([], "stopped")
        recorded.finish()

    runs = stream_sites(kafka.address, out, config=config, scenarios=scenarios, exit_at_end=True)

    assert_each_as_alone(runs, alone)


def test_bad_input_ends_a_stream_that_flink_would_restart_for_ever(flink, kafka, topic_prefix, tmp_path):
    with Feed(kafka.address, topic_prefix) as feed:
        feed.send("workload", heartbeat(0), end_marker(60))
    flags = ["--bootstrap-servers", kafka.address, "--topic-prefix", topic_prefix, "--out", tmp_path]

    result = shadowatt("stream", *flags, "--", *flink.options)

    assert result.status == 2
    assert result.err.splitlines()[-1].startswith("Error: no window can close without a topology")
    assert flink.running_jobs() == []


def test_a_flink_without_the_plugin_for_its_checkpoints_gives_one_message(
    flink, kafka, topic_prefix, tmp_path
):
    flags = ["--bootstrap-servers", kafka.address, "--topic-prefix", topic_prefix, "--out", tmp_path]

    result = shadowatt("stream", *flags, "--", *flink.options, "--state_backend_storage_path=s3://bucket/run")

    assert result.status == 2
    assert "--state_backend_storage_path" in result.err.splitlines()[-1]
    assert "flink-s3-fs-hadoop" in result.err.splitlines()[-1]


def test_what_keeps_a_job_from_being_submitted_gives_one_message(flink, tmp_path):
    site = write_folder(tmp_path / "site", topology(), tasks(task()))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        mistakes = {
            f"--flink_master=127.0.0.1:{closed.getsockname()[1]}": "no Flink cluster answers",
            f"--flink_job_server_jar={tmp_path}/absent.jar": "name its jar with --flink_job_server_jar",
            "--paralelism=2": "did you mean 'parallelism'",
            "--runner=FlonkRunner": "--runner: ",
        }
        for option, message in mistakes.items():
            result = shadowatt("backfill", site, "--out", tmp_path / "run", "--", *flink.options, option)

            assert result.status == 2
            assert message in result.err.splitlines()[-1]
