import json
import socket

import pytest
from kafka.admin import ConfigResource

from shadowatt.live.kafka.broker import Broker
from shadowatt.models import InputError
from shadowatt.models.inputs.records import Consumption, TopologyMessage, WorkloadMessage
from shadowatt.pipelines import replay
from shadowatt.pipelines.jobs import replay as replay_job
from support.cli import shadowatt
from support.kafka import records_of
from support.live import iso, write_config
from support.workloads import readings, task, tasks, topology, write_folder


@pytest.fixture
def workload(tmp_path):
    jobs = tasks(task(at=10), task(at=60), task(at=60), task(at=130))
    return write_folder(tmp_path / "site", topology(), jobs, readings([30, 60, 90], [100, 110, 120]))


def values(kafka, topic):
    return [json.loads(record.value) for record in records_of(kafka.address, topic)]


def test_messages_are_opendts_in_order_of_time_and_end_with_a_marker(kafka, topic_prefix, workload):
    flags = ["--bootstrap-servers", kafka.address, "--topic-prefix", topic_prefix, "--speed-factor", "-1"]

    result = shadowatt("replay", workload, *flags)

    assert (result.status, result.out.splitlines()[-1]) == (
        0,
        "Sent 4 tasks and 3 readings, and the end marker.",
    )
    records = records_of(kafka.address, f"{topic_prefix}dc.workload")
    keys = [record.key.decode() for record in records]
    assert keys == ["heartbeat", "1", "heartbeat", "2", "3", "heartbeat", "4", "heartbeat"]
    assert records[0].value == b'{"message_type": "heartbeat", "timestamp": "2025-03-03T00:00:00+00:00"}'
    messages = [WorkloadMessage.model_validate_json(record.value) for record in records]
    assert [message.end_of_input for message in messages] == [False] * 7 + [True]
    assert messages[-1].message_type == "heartbeat"
    assert json.loads(records[1].value)["task"]["fragments"] == [
        {"task_id": 1, "duration": 60_000, "cpu_count": 1, "cpu_usage": 1000.0}
    ]
    power = values(kafka, f"{topic_prefix}dc.power")
    assert power[1] == {"power_draw": 110.0, "energy_usage": 3300.0, "timestamp": iso(60)}
    assert [Consumption.model_validate(each).power_draw for each in power] == [100, 110, 120]
    (sent,) = values(kafka, f"{topic_prefix}dc.topology")
    assert TopologyMessage.model_validate(sent).topology == topology()


def test_topics_get_their_settings_and_each_partition_its_heartbeats(kafka, topic_prefix, workload, tmp_path):
    topics = {"workload": {"name": "jobs", "partitions": 3, "config": {"retention.ms": "7200000"}}}
    config = write_config(tmp_path / "config.yaml", kafka={"topics": topics})

    replay(workload, kafka.address, topic_prefix=topic_prefix, config=config, speed_factor=-1)

    records = records_of(kafka.address, f"{topic_prefix}jobs")
    assert [record.partition for record in records if record.key == b"heartbeat"] == sorted([0, 1, 2] * 4)
    with Broker(kafka.address).admin() as admin:
        names = {name for name in admin.list_topics() if name.startswith(topic_prefix)}
    assert len(names) == 8
    assert topic_config(kafka, f"{topic_prefix}jobs") == {
        "max.message.bytes": "10485760",
        "retention.ms": "7200000",
    }
    assert topic_config(kafka, f"{topic_prefix}dc.topology")["cleanup.policy"] == "compact"


def topic_config(kafka, name):
    with Broker(kafka.address).admin() as admin:
        described = admin.describe_configs([ConfigResource("TOPIC", name)])["topic"][name]
    return {key: entry["value"] for key, entry in described.items()}


def test_a_speed_factor_paces_messages_by_their_event_time(kafka, topic_prefix, workload, monkeypatch):
    class Clock:
        now = 0.0
        time = staticmethod(lambda: 1e9)
        monotonic = classmethod(lambda cls: cls.now)

        @classmethod
        def sleep(cls, seconds):
            cls.now += seconds

    monkeypatch.setattr(replay_job, "time", Clock)

    replay(workload, kafka.address, topic_prefix=topic_prefix, speed_factor=10)

    assert Clock.now == pytest.approx(13)


def test_a_task_too_large_for_a_message_is_refused_before_anything_is_sent(kafka, topic_prefix, tmp_path):
    huge = tasks(task(fragments=[(1, 1000 + n % 7) for n in range(200_000)]))

    with pytest.raises(InputError, match=r"task '1' makes a message of 1\d\.\d MB, over the limit of 10 MB"):
        replay(write_folder(tmp_path, topology(), huge), kafka.address, topic_prefix=topic_prefix)

    assert records_of(kafka.address, f"{topic_prefix}dc.topology") == []


@pytest.mark.parametrize("command", ["replay", "stream"])
def test_an_unreachable_broker_gives_one_message(command, workload, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        target = [workload] if command == "replay" else ["--out", tmp_path / "run"]

        result = shadowatt(command, *target, "--bootstrap-servers", address)

    assert result.status == 2
    (line,) = result.err.splitlines()
    assert line.startswith(f"Error: no Kafka broker answers at {address}")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--bootstrap-servers", "user:secret@kafka:9092"], "takes HOST:PORT"),
        (["--speed-factor", "0"], "use a factor above 0, or -1"),
        (["--topic-prefix", "a b"], "--topic-prefix: use up to 120 letters"),
    ],
)
def test_bad_flags_are_refused(flags, message, workload, kafka):
    result = shadowatt("replay", workload, "--bootstrap-servers", kafka.address, *flags)

    assert result.status == 2
    assert message in result.err
    assert "secret" not in result.err
