"""A collector's messages on Kafka, where the next collector finds how far this one came."""

import json
import time
from collections.abc import Sequence
from datetime import datetime

from kafka.structs import TopicPartition

from ...config.kafka import Role
from ..collectors.collector import Message, Position
from ..source import POLL_MS, Unreachable
from .broker import FAILOVER_SECONDS, Broker
from .sender import Sender

_HEADER = ("shadowatt-origin", b"collect")
_FIRST_LOOK = 64  # Messages from a partition's end.


def send(sender: Sender, messages: Sequence[Message]) -> None:
    """The readings are on the broker before the heartbeats that pass them are sent."""
    for message in (message for message in messages if message.role == "power"):
        sender.send("power", message.value, partition=0, headers=[_HEADER])
    sender.flush()
    partitions = sender.partitions("workload")
    for message in (message for message in messages if message.role == "workload"):
        for partition in [None] if message.job_id else partitions:
            sender.send("workload", message.value, message.job_id or "heartbeat", partition, [_HEADER])
    sender.flush()


def position_on(broker: Broker, topic_prefix: str) -> Position | None:
    """None if the topics hold no heartbeat of a collector."""
    if not (heartbeats_s := _last_times_s(broker, "workload", topic_prefix)):
        return None
    heartbeat_s = min(heartbeats_s)
    return Position(heartbeat_s, max([heartbeat_s, *_last_times_s(broker, "power", topic_prefix)]) + 1)


def _last_times_s(broker: Broker, role: Role, topic_prefix: str) -> list[int]:
    """Of each partition's last heartbeat or reading that a collector sent."""
    topic, times_s = broker.settings.topic(role, topic_prefix).name, []
    consumer = broker.consumer(enable_auto_commit=False, auto_offset_reset="earliest")
    try:
        with broker.explained():
            for number, end in broker.end_offsets([topic]).get(topic, {}).items():
                consumer.assign([partition := TopicPartition(topic, number)])
                first, reach, found = consumer.beginning_offsets([partition])[partition], _FIRST_LOOK, []
                while end > first and not found:
                    consumer.seek(partition, begin := max(first, end - reach))
                    deadline = time.monotonic() + FAILOVER_SECONDS
                    while (consumer.position(partition) or 0) < end:
                        records = consumer.poll(POLL_MS).get(partition, ())
                        if not records and time.monotonic() > deadline:
                            raise Unreachable(f"Kafka at {broker.bootstrap_servers} does not give {topic}")
                        own = (record for record in records if _HEADER in record.headers)
                        found += [record.value for record in own if record.key in (None, b"heartbeat")][-1:]
                    end, reach = begin, min(4 * reach, 50_000)
                times_s += [_time_s(value) for value in found[-1:]]
    finally:
        consumer.close(timeout_ms=0)
    return times_s


def _time_s(message: bytes) -> int:
    return int(datetime.fromisoformat(json.loads(message)["timestamp"]).timestamp())
