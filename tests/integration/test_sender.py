import pytest

from shadowatt.config.kafka import KafkaSettings
from shadowatt.live.kafka.broker import Broker
from shadowatt.live.kafka.sender import Sender
from shadowatt.models import InputError
from support.kafka import records_of


def test_a_message_of_several_megabytes_reaches_its_topic(kafka, topic_prefix):
    broker = Broker(kafka.address)
    broker.create_topics([broker.settings.topic("workload", topic_prefix)])

    with Sender(broker, topic_prefix) as sender:
        sender.send("workload", b"x" * 9_000_000, key="7")

    (record,) = records_of(kafka.address, f"{topic_prefix}dc.workload")
    assert (record.key, len(record.value)) == (b"7", 9_000_000)


def test_a_message_that_the_topic_refuses_is_an_error(kafka, topic_prefix):
    settings = KafkaSettings(topics={"workload": {"config": {"max.message.bytes": "1000"}}})
    broker = Broker(kafka.address, settings)
    broker.create_topics([settings.topic("workload", topic_prefix)])

    with pytest.raises(InputError, match="too large for the topic"), Sender(broker, topic_prefix) as sender:
        sender.send("workload", b"x" * 2000)
