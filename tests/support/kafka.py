"""A real Kafka broker for tests, and a way to see what a topic holds."""

from contextlib import contextmanager

from kafka import TopicPartition

from deploy.local.broker import Broker as Server
from deploy.local.jvm import free_port, missing_tools
from shadowatt.live.kafka.broker import Broker

from . import unavailable


def require_java():
    if missing := missing_tools():
        unavailable(f"Kafka and Flink need {' and '.join(missing)}")


@contextmanager
def running_broker(folder, **options):
    require_java()
    with Server(folder, free_port(), **options) as server:
        yield server


def records_of(address, topic):
    """All that a topic holds now, a partition at a time."""
    consumer = Broker(address).consumer(auto_offset_reset="earliest")
    try:
        partitions = [TopicPartition(topic, n) for n in sorted(consumer.partitions_for_topic(topic) or ())]
        consumer.assign(partitions)
        records = []
        for partition, end in consumer.end_offsets(partitions).items():
            while consumer.position(partition) < end:
                records += [record for batch in consumer.poll(200).values() for record in batch]
        return sorted(records, key=lambda record: (record.partition, record.offset))
    finally:
        consumer.close()
