"""A stream that is killed, stopped or cut off from its broker goes on without a row lost or repeated."""

import json
import random
import signal
import time

import pytest
from kafka import TopicPartition

from benchmarks.playback import Playback
from shadowatt.formats.run import holding
from shadowatt.formats.run.reader import Run
from shadowatt.formats.run.snapshots import Snapshots
from shadowatt.formats.run.status import Status, read_status, write_status
from shadowatt.live.kafka.broker import Broker
from shadowatt.live.kafka.sender import Sender
from shadowatt.models import InputError
from shadowatt.models.outputs import results
from shadowatt.pipelines import backfill, stream
from support.cli import shadowatt
from support.kafka import records_of, running_broker
from support.live import (
    Feed,
    StreamProcess,
    end_marker,
    following,
    rows_in,
    synthetic_site,
    task_message,
    topology_message,
    write_config,
)
from support.workloads import assert_same_tables

HOUR = 3600


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return synthetic_site(tmp_path_factory.mktemp("site"), days=1)


@pytest.fixture(scope="module")
def scenarios(tmp_path_factory):
    asked = [{"name": "fewer", "scale": {"count": 0.5}}]
    return write_config(tmp_path_factory.mktemp("scenarios") / "scenarios.yaml", scenarios=asked)


@pytest.fixture(scope="module")
def undisturbed(site, scenarios, tmp_path_factory):
    return backfill(site, tmp_path_factory.mktemp("undisturbed"), scenarios=scenarios)


@pytest.fixture
def feed(kafka, topic_prefix):
    with Feed(kafka.address, topic_prefix) as feed:
        feed.send("topology", topology_message())
        yield feed


def stopped_after_two_windows(feed, out):
    feed.advance(0, 600)
    with following(feed.address, out, topic_prefix=feed.prefix) as live:
        live.wait_for_windows(2)


def assert_undisturbed(run, undisturbed, address, topic_prefix):
    assert_same_tables(run, undisturbed)
    assert_same_tables(run.scenario("fewer"), undisturbed.scenario("fewer"), results.SCENARIO_TABLES)
    assert run.summary["energy_kwh"] == pytest.approx(undisturbed.summary["energy_kwh"], rel=1e-9)
    published = {int(record.key) for record in records_of(address, f"{topic_prefix}sim.results")}
    assert published == set(undisturbed.windows["run_number"].to_pylist())


def test_sigkill_at_arbitrary_moments_changes_no_row(
    site, scenarios, undisturbed, kafka, topic_prefix, tmp_path
):
    out, config = tmp_path / "run", write_config(tmp_path / "config.yaml", kafka={"snapshot_every": 3})
    flags = ["--topic-prefix", topic_prefix, "--exit-at-end", "--config", config]
    flags += ["--carbon", site / "carbon.parquet", "--scenarios", scenarios]
    chance, seen = random.Random(0), []
    with Playback(site, kafka.address, [topic_prefix]) as recorded:
        with StreamProcess(kafka.address, out, *flags) as live:
            live.wait_for(lambda: (out / "metadata.json").exists())
        for _ in range(2):
            with StreamProcess(kafka.address, out, *flags) as live:
                before = rows_in(out)
                recorded.send(seconds=600)
                live.wait_for(lambda before=before: rows_in(out) > before)
                for _ in range(chance.randrange(3, 30)):
                    recorded.send(seconds=300)
                    time.sleep(chance.uniform(0, 0.1))
            seen.append(Run(out).samples)
        recorded.finish()
    with StreamProcess(kafka.address, out, *flags) as live:
        assert live.end() == 0, live.output

    assert_undisturbed(Run(out), undisturbed, kafka.address, topic_prefix)
    assert all(Run(out).samples.slice(0, len(rows)) == rows for rows in seen)
    assert len(list((out / "state").iterdir())) <= 3


def test_a_broker_restart_changes_no_row(site, scenarios, undisturbed, tmp_path):
    options = {"exit_at_end": True, "carbon": site / "carbon.parquet", "scenarios": scenarios}
    (tmp_path / "kafka").mkdir()
    with (
        running_broker(tmp_path / "kafka") as kafka,
        following(kafka.address, tmp_path / "run", **options) as live,
    ):
        with Playback(site, kafka.address) as recorded:
            recorded.send(seconds=6 * HOUR)
            live.wait_for_windows(24)
            recorded.send(seconds=6 * HOUR)
            kafka.kill()
            live.wait_for_status(lambda status: status.state == "broker_unreachable")
            kafka.start()
            recorded.finish()

        assert_undisturbed(live.run, undisturbed, kafka.address, "")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly_and_a_second_stream_is_refused_meanwhile(stop, feed, tmp_path):
    out, flags = tmp_path / "run", ["--topic-prefix", feed.prefix]
    feed.advance(0, 600)
    with StreamProcess(feed.address, out, *flags) as live:
        live.wait_for_windows(2)
        for more in ([], ["--overwrite"]):
            second = shadowatt("stream", "--bootstrap-servers", feed.address, "--out", out, *flags, *more)
            assert (second.status, "is in use by another stream" in second.err) == (2, True)

        assert live.end(stop) == 0

    assert "Traceback" not in live.output
    assert live.output.endswith("Stopped. The same command goes on from here.\n")
    status = read_status(str(out))
    assert (status.state, Snapshots(str(out)).newest_complete()) == ("stopped", status.sequence)
    assert len(Run(out).windows) == 2


def test_a_stream_that_only_its_status_shows_to_be_alive_is_not_replaced(feed, tmp_path, monkeypatch):
    stopped_after_two_windows(feed, tmp_path)
    (tmp_path / ".lock").unlink()
    write_status(str(tmp_path), Status(state="following"))

    class Clock:
        monotonic = time.monotonic
        sleep = staticmethod(lambda _: write_status(str(tmp_path), Status(state="following")))

    monkeypatch.setattr(holding, "time", Clock)

    with pytest.raises(InputError, match="is in use by another stream"):
        stream(feed.address, tmp_path, topic_prefix=feed.prefix)


def test_a_late_task_stays_late_after_a_crash(feed, tmp_path):
    out, flags = tmp_path / "run", ["--topic-prefix", feed.prefix, "--exit-at-end"]
    with StreamProcess(feed.address, out, *flags) as live:
        feed.advance(0, 300)
        live.wait_for_windows(1)
        feed.send("workload", task_message("late", at=100))
        feed.advance(300, 600)
        live.wait_for_windows(2)
    written = Run(out).samples
    assert Snapshots(str(out)).newest_complete() is None
    feed.send("workload", end_marker(600))

    run = stream(feed.address, out, topic_prefix=feed.prefix, exit_at_end=True)

    assert run.samples == written
    assert (run.summary["tasks_late"], run.tasks["schedule_time"][0].as_py().minute) == (1, 5)


def test_offsets_that_retention_has_removed_stop_it(feed, tmp_path):
    stopped_after_two_windows(feed, tmp_path)
    feed.advance(600, 1200)
    with Broker(feed.address).admin() as admin:
        admin.delete_records({TopicPartition(feed.topic("power"), 0): 25})

    with pytest.raises(
        InputError, match=r"dc\.power: this run must go on from partition 0, offset 20, which"
    ):
        stream(feed.address, tmp_path, topic_prefix=feed.prefix)

    assert read_status(str(tmp_path)).state == "failed"
    assert len(Run(tmp_path).windows) == 2


def test_a_topic_that_was_made_anew_stops_it(feed, tmp_path):
    stopped_after_two_windows(feed, tmp_path)
    broker = Broker(feed.address)
    with broker.admin() as admin:
        admin.delete_topics([feed.topic("power")])
    broker.create_topics([feed.settings.topic("power", feed.prefix)])
    with Sender(broker, feed.prefix) as sender:
        for _ in range(40):
            sender.send("power", json.dumps({}).encode())

    with pytest.raises(InputError, match="the topic was made anew"):
        stream(feed.address, tmp_path, topic_prefix=feed.prefix)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"window_minutes": 10}, "services.simulator.simulation_frequency_minutes = 5"),
        ({"calibration": "off"}, "services.calibrator.method = 'curve'"),
        ({"topic_prefix": "other."}, "the workload topic"),
    ],
)
def test_settings_that_do_not_fit_the_saved_state_stop_it(change, message, feed, tmp_path):
    stopped_after_two_windows(feed, tmp_path)
    settings = (tmp_path / "config.yaml").read_text()

    with pytest.raises(InputError, match=f"was streamed with {message}.* start a new run"):
        stream(feed.address, tmp_path, **{"topic_prefix": feed.prefix} | change)

    assert (tmp_path / "config.yaml").read_text() == settings


def test_spelling_out_a_default_is_no_change_of_settings(feed, tmp_path):
    stopped_after_two_windows(feed, tmp_path)
    feed.send("workload", end_marker(600))
    defaults = {"policy": "Mem", "calibration": "curve", "window_minutes": 5}

    run = stream(feed.address, tmp_path, topic_prefix=feed.prefix, exit_at_end=True, **defaults)

    assert run.metadata["finished"]


def test_a_backfills_folder_is_not_taken_over(undisturbed, feed):
    with pytest.raises(InputError, match="holds a finished run"):
        stream(feed.address, undisturbed.folder, topic_prefix=feed.prefix)
