"""What a stream makes of input that is late, repeated, broken or missing, while its source stays open."""

import json
import time
from contextlib import suppress

import apache_beam as beam
import pytest
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner

from shadowatt.config import Settings
from shadowatt.formats.run.reader import Run
from shadowatt.formats.run.writer import create_run
from shadowatt.live.intake.live_site import LiveSite
from shadowatt.live.kafka.broker import Broker
from shadowatt.models import InputError
from shadowatt.models.outputs import results
from shadowatt.pipelines import stream
from shadowatt.pipelines.jobs.stream import Stream
from support.live import (
    Feed,
    end_marker,
    following,
    heartbeat,
    iso,
    reading,
    rows_in,
    task_message,
    topology_message,
)
from support.workloads import T0, host, seconds, topology

DAY = 86_400
IMPATIENT = Settings(kafka={"silent_partition_seconds": 0.5, "reading_grace_seconds": 0.5})
PATIENT = Settings(kafka={"silent_partition_seconds": 3600, "reading_grace_seconds": 3600})


@pytest.fixture
def feed(kafka, topic_prefix):
    with Feed(kafka.address, topic_prefix) as feed:
        feed.send("topology", topology_message())
        yield feed


def follow(feed, out, config=PATIENT, **options):
    return following(
        feed.address, out, topic_prefix=feed.prefix, config=config, **{"calibration": "off"} | options
    )


def power_by_window(run):
    """The last sample of each."""
    return run.samples["power_draw"].to_pylist()[9::10]


def test_rows_and_a_summary_appear_while_the_source_is_open_and_empty_windows_close(feed, tmp_path):
    with follow(feed, tmp_path) as live:
        feed.send("workload", heartbeat(0), task_message(1, at=10, seconds=400))
        feed.advance(60, 360)
        live.wait_for_windows(1)
        assert rows_in(tmp_path, results.SAMPLES) == 10
        live.wait_for(lambda: Run(tmp_path).summary.get("end") == iso(300))

        feed.advance(360, 1200)
        live.wait_for_windows(4)
        status = live.wait_for_status(lambda status: status.event_time and status.event_time.minute == 20)

    assert (status.state, status.lag_messages) == ("following", 0)
    assert power_by_window(live.run) == [150, 100, 100, 100]
    assert not live.run.metadata["finished"]


def test_opendts_own_messages_are_taken_as_they_are(shared, kafka, topic_prefix, tmp_path):
    keys = json.loads((shared / "opendt-wire/keys.json").read_text())
    with (
        Feed(kafka.address, topic_prefix) as feed,
        follow(feed, tmp_path, IMPATIENT, carbon_dir=shared / "surf") as live,
    ):
        live.wait_for_status(lambda status: status.state == "following")
        for role in ("topology", "sim_topology", "power", "workload"):
            name = feed.topic(role).removeprefix(topic_prefix)
            lines = (shared / f"opendt-wire/{name}.jsonl").read_bytes().splitlines()
            for line, key in zip(lines, keys[name], strict=True):
                feed.send(role, line, key=key and key.encode())
        live.wait_for_windows(1)

    run = live.run
    assert (run.summary["start"], run.summary["end"]) == ("2022-10-07T13:33:00Z", "2022-10-07T13:38:00Z")
    assert run.tasks["task_id"].to_pylist()[:1] == ["2134494"]
    assert run.samples["power_draw"][0].as_py() == 277 * 25
    assert run.summary["carbon_kg"] > 0
    assert len(run.rejected) == 0
    assert (
        run.document("topology.json")["clusters"][0]["hosts"][0]["cpuPowerModel"]["calibrationFactor"] == 4.33
    )


@pytest.mark.parametrize("codec", ["gzip", "lz4", "snappy", "zstd"])
def test_a_producer_may_compress(codec, kafka, topic_prefix, tmp_path):
    with Feed(kafka.address, topic_prefix, compression_type=codec, linger_ms=50) as feed:
        feed.send("topology", topology_message())
        feed.send("workload", *(task_message(n, at=n) for n in range(50)), end_marker(60))

    run = stream(kafka.address, tmp_path, topic_prefix=topic_prefix, exit_at_end=True, calibration="off")

    assert run.summary["tasks_completed"] == 50


def test_a_window_waits_for_its_readings(feed, tmp_path):
    with follow(feed, tmp_path) as live:
        feed.send("workload", *(heartbeat(at) for at in range(0, 601, 60)))
        feed.send("power", b"so that the journal shows when the heartbeats were read")
        live.wait_for(lambda: rows_in(tmp_path, results.REJECTED_RECORDS))
        assert rows_in(tmp_path) == 0

        feed.send("power", reading(270, 80), reading(300, 125))
        live.wait_for_windows(1)

    assert live.run.windows.select(["readings", "mape"]).to_pylist() == [
        {"readings": 2, "mape": pytest.approx(22.5)}
    ]


def test_silent_partitions_and_a_dead_meter_only_delay_the_twin(kafka, topic_prefix, tmp_path):
    with Feed(kafka.address, topic_prefix, partitions=3) as feed, follow(feed, tmp_path, IMPATIENT) as live:
        feed.send("topology", topology_message())
        feed.send("workload", heartbeat(0), task_message(1, at=20, seconds=1000), partition=1)
        feed.send("workload", *(heartbeat(at) for at in range(0, 901, 60)))
        live.wait_for_windows(3)

        feed.send("power", reading(600), reading(1200, 100))
        feed.send("workload", heartbeat(1200))
        live.wait_for_windows(4)

    run = live.run
    assert power_by_window(run) == [150, 150, 150, 100]
    assert run.windows["mape"].to_pylist() == [None, None, None, 0]
    assert run.rejected["reason"].to_pylist() == ["it came after its window had closed"]


def test_a_backlog_loses_no_reading_even_without_any_grace(feed, tmp_path):
    feed.send("workload", *(heartbeat(at) for at in range(0, 5 * DAY + 1, 1800)), end_marker(5 * DAY))
    padded = (reading(at) | {"padding": "x" * 4000} for at in range(150, 5 * DAY + 1, 150))
    feed.send("power", *padded)
    config = Settings(kafka={"reading_grace_seconds": 0})

    with follow(feed, tmp_path, config, exit_at_end=True) as live:
        run = live.run

    assert (len(run.readings), len(run.rejected)) == (5 * DAY // 150, 0)


def test_a_topology_takes_effect_at_the_next_window_and_a_repeat_resets_nothing(feed, tmp_path):
    feed.send("sim_topology", topology(host(count=9)).as_written())  # For an earlier twin.
    with follow(feed, tmp_path) as live:
        feed.advance(0, 300)
        live.wait_for_windows(1)
        feed.send("topology", topology_message(host(count=2)))
        feed.send("workload", *(task_message(n, at=310, seconds=650, cores=4, mhz=4000) for n in (1, 2)))
        feed.advance(360, 600)
        live.wait_for_windows(2)
        feed.send("sim_topology", topology(host(count=1)).as_written())
        feed.send("topology", topology_message(host(count=2)))
        feed.advance(600, 1200)
        live.wait_for_windows(4)

    run = live.run
    assert power_by_window(run) == [100, 600, 600, 100]  # The host taken away finishes its task first.
    assert run.tasks["task_state"].to_pylist() == ["COMPLETED"] * 2
    assert seconds(run.topologies["timestamp"]) == [300, 600]
    assert run.topologies["source"].to_pylist() == [feed.topic("topology"), feed.topic("sim_topology")]


def test_the_twin_ignores_the_echo_of_its_calibrations(feed, tmp_path):
    with follow(feed, tmp_path, calibration="curve") as live:
        for hour in range(3):
            feed.advance(3600 * hour, 3600 * (hour + 1), watts=120.0)
            live.wait_for_windows(12 * (hour + 1))

    assert set(live.run.topologies["source"].to_pylist()) == {"calibrator"}
    assert live.run.document("topology.json") == topology().as_written()


def test_repeated_late_and_broken_tasks(feed, tmp_path, caplog):
    with follow(feed, tmp_path, window_minutes=60) as live:
        feed.send("workload", task_message("twice", at=0), task_message("twice", at=0))
        feed.advance(0, 26 * 3600)
        live.wait_for_windows(26)
        written = Run(tmp_path).samples
        late = [task_message(f"late-{n}", at=25 * 3600, cores=0.25, mhz=250) for n in range(12)]
        broken = [b"{not json", None, b"\xff\xfe", task_message("negative", at=26 * 3600, cores=-1)]
        feed.send("workload", task_message("twice", at=0), *late, *broken)
        feed.advance(26 * 3600, 27 * 3600)
        live.wait_for_windows(27)

    run = live.run
    assert run.samples.slice(0, len(written)) == written
    assert seconds(run.tasks["schedule_time"]) == pytest.approx([0] + [26 * 3600] * 12, abs=1)
    assert run.summary["tasks_late"] == 12
    assert "12 of 13 tasks came after their window had closed" in caplog.text
    reasons = run.rejected["reason"].to_pylist()
    assert run.summary["records_rejected"] == len(reasons) == 6
    for expected in ("already arrived", "older than the horizon", "Invalid JSON", "task.cpu_count"):
        assert any(expected in reason for reason in reasons)
    assert "{not json" in run.rejected["payload"].to_pylist()


def test_one_far_heartbeat_closes_nothing_but_a_real_outage_is_bridged(feed, tmp_path):
    with follow(feed, tmp_path, IMPATIENT) as live:
        feed.advance(0, 300)
        feed.send("workload", heartbeat(200 * DAY))
        live.wait_for_status(lambda status: any("is held" in warning for warning in status.warnings))
        feed.send("workload", heartbeat(360), heartbeat(20 * 365 * DAY))
        feed.advance(360, 600)
        live.wait_for_windows(2)
        assert rows_in(tmp_path) == 2

        feed.send("workload", heartbeat(DAY), heartbeat(DAY + 60))
        live.wait_for_windows(288)

    assert len(live.run.windows) == 288
    assert [json.loads(text)["timestamp"] for text in live.run.rejected["payload"].to_pylist()] == [
        iso(200 * DAY),
        iso(20 * 365 * DAY),
    ]


def test_controls_apply_in_event_time_and_bad_ones_are_set_aside(feed, tmp_path):
    cap = {"action": "rapl.set_power_cap_watts", "capWatts": 250}
    with follow(feed, tmp_path) as live:
        feed.send("workload", task_message(1, at=0, seconds=3000, cores=4, mhz=4000))
        feed.send(
            "control", cap | {"timestamp": iso(450), "node": "H"}, cap | {"node": "G"}, {"action": "reboot"}
        )
        feed.advance(0, 600)
        live.wait_for_windows(2)
        feed.send("control", cap | {"capWatts": 5000})  # Without a time: from the next window.
        feed.advance(600, 900)
        live.wait_for_windows(3)

    power = live.run.samples["power_draw"].to_pylist()
    assert power == pytest.approx([300] * 15 + [250] * 5 + [300] * 10)
    reasons = " | ".join(live.run.rejected["reason"].to_pylist())
    assert "there is no host 'G'" in reasons
    assert "action" in reasons


def test_a_run_that_replaces_another_takes_only_the_controls_and_scenarios_sent_since(feed, tmp_path):
    cap = {"action": "rapl.set_power_cap_watts", "capWatts": 250}
    feed.send("workload", task_message(1, at=0, seconds=3000, cores=4, mhz=4000))
    feed.send("control", cap)
    feed.send("scenarios", {"name": "old", "scale": {"count": 2}})
    feed.advance(0, 600)
    with follow(feed, tmp_path) as live:
        live.wait_for_windows(2)
    assert (live.run.scenario_names, power_by_window(live.run)) == (["old"], [250, 250])

    feed.send("scenarios", {"name": "new", "scale": {"count": 2}})
    for windows in (3, 4):
        feed.advance(300 * (windows - 1), 300 * windows)
        with follow(feed, tmp_path, overwrite=True) as live:
            live.wait_for(lambda count=windows: rows_since_overwrite(tmp_path) == count)
        assert power_by_window(live.run) == [300] * windows
        assert live.run.scenario_names == (["new"] if windows == 3 else [])


def rows_since_overwrite(folder):
    with suppress(OSError):  # The old run's files are being moved aside.
        return rows_in(folder)


def test_a_scenario_joins_by_message_and_bad_ones_are_set_aside(feed, tmp_path):
    good = {"name": "double", "scale": {"count": 2}}
    bad = {
        "not a plain name": {"name": "../up"},
        "no host group": {"name": "a", "hosts": "G", "scale": {"count": 2}},
        "wattage": {"name": "b", "set": {"cpuPowerModel.wattage": 1}},
        "at or below the idle power": {"name": "c", "set": {"frequencyControl.capWatts": 90}},
        "cannot name a topology": {"name": "d", "topology": "other.json"},
        "--carbon-dir": {"name": "e", "carbon": "../carbon.csv"},
        "already running": good | {"scale": {"count": 3}},
    }
    with follow(feed, tmp_path) as live:
        feed.advance(0, 300)
        live.wait_for_windows(1)
        feed.send("scenarios", good, good, *bad.values())
        feed.advance(300, 600)
        live.wait_for_windows(2)
    with follow(feed, tmp_path) as live:
        feed.advance(600, 900)
        live.wait_for_windows(3)

    run = live.run
    assert run.scenario_names == ["double"]
    assert run.scenario("double").samples["power_draw"].to_pylist() == [200] * 20
    assert power_by_window(run) == [100] * 3
    assert run.summary["scenarios"]["double"]["difference"]["energy_kwh"] == pytest.approx(0.1 / 6)
    reasons = [reason for reason in run.rejected["reason"].to_pylist() if "same time" not in reason]
    assert len(reasons) == len(bad)
    assert [text for text in bad if not any(text in reason for reason in reasons)] == []


def test_without_a_topology_the_stream_says_what_it_waits_for(kafka, topic_prefix, tmp_path):
    with Feed(kafka.address, topic_prefix) as feed, follow(feed, tmp_path) as live:
        feed.advance(0, 600)
        status = live.wait_for_status(lambda status: status.warnings)
        assert f"publish one on {topic_prefix}dc.topology, or give --topology" in status.warnings[0]

        feed.send("topology", topology_message())
        live.wait_for_windows(2)


def test_an_end_marker_without_a_topology_is_an_error(kafka, topic_prefix, tmp_path):
    with Feed(kafka.address, topic_prefix) as feed:
        feed.send("workload", heartbeat(0), end_marker(600))

    with pytest.raises(InputError, match="topology"):
        stream(kafka.address, tmp_path, topic_prefix=topic_prefix, exit_at_end=True)


def test_beam_metrics_hold_the_status(feed, tmp_path):
    feed.send("workload", task_message(1, at=0, seconds=600))
    feed.advance(0, 600, watts=120.0)
    feed.send("workload", end_marker(600))
    settings = Settings().with_options(calibration="off")
    create_run(str(tmp_path), settings, {})
    job = Stream(
        [LiveSite("ams", str(tmp_path), feed.prefix)], Broker(feed.address), settings, str(tmp_path), True
    )
    pipeline = beam.Pipeline(FnApiRunner())
    job.build(pipeline)

    metrics = pipeline.run().metrics().query(beam.metrics.MetricsFilter().with_namespace("shadowatt"))

    assert {each.key.metric.name: each.result for each in metrics["counters"]} == {
        "tasks_read": 1,
        "readings_read": 20,
        "rejected_read": 0,
    }
    gauges = {each.key.metric.name: each.result.value for each in metrics["gauges"]}
    assert gauges == {
        "ams.event_time_ms": Run(tmp_path).samples["timestamp"][-1].value,
        "ams.lag_messages": 0,
        "ams.lag_ms": 0,
        "ams.power_w": 150,
        "ams.mape_ppm": 250_000,
    }


def test_heartbeats_from_a_wrong_clock_do_not_end_a_live_twin(kafka, topic_prefix, tmp_path):
    begin = (int(time.time()) - 900 - T0 // 1000) // 60 * 60
    with (
        Feed(kafka.address, topic_prefix) as feed,
        following(kafka.address, tmp_path, topic_prefix=topic_prefix) as live,
    ):
        feed.send("topology", topology_message())
        feed.advance(begin, begin + 300)
        live.wait_for_windows(1)
        feed.send("workload", heartbeat(begin + 2 * 86_400), heartbeat(begin + 2 * 86_400 + 60))
        feed.send("power", reading(begin + 2 * 86_400), reading(begin + 2 * 86_400 + 30))
        live.wait_for_status(lambda status: sum("from the future" in each for each in status.warnings) == 2)
        feed.advance(begin + 300, begin + 600)
        live.wait_for_windows(2)

    assert (len(live.run.samples), live.run.summary["readings"]) == (20, 20)
    reasons = live.run.table(results.REJECTED_RECORDS)["reason"].to_pylist()
    assert ["ahead of the wall clock" in reason for reason in reasons] == [True] * 4
