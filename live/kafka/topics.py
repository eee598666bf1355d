"""What an admin client is asked about topics."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from kafka import errors
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.protocol.consumer import IsolationLevel
from kafka.structs import TopicPartition

from ...config.kafka import Topic
from ...models.errors import InputError

_BROKERS_DEFAULT = -1
_RETENTION = "retention.ms"


class NotCreated(InputError):
    """A topic is missing, and the broker will not make it."""


class Found(NamedTuple):
    topic_id: str
    partitions: int


def find_topics(admin: Any, names: Iterable[str]) -> dict[str, Found]:
    """Those that exist."""
    found = {}
    for topic in admin.describe_topics(names) if (names := list(names)) else ():
        if errors.for_code(topic["error_code"]) is errors.TopicAuthorizationFailedError:
            raise InputError(f"Kafka does not let this user describe the topic {topic['name']}; grant that")
        if topic["partitions"]:
            found[topic["name"]] = Found(str(topic.get("topic_id")), len(topic["partitions"]))
    return found


def partitions_of(found: Mapping[str, Found]) -> list[TopicPartition]:
    return [
        TopicPartition(name, number) for name, topic in found.items() for number in range(topic.partitions)
    ]


def offsets_of(admin: Any, partitions: Iterable[TopicPartition], which: Any) -> dict[TopicPartition, int]:
    """`which` is an OffsetSpec."""
    asked = dict.fromkeys(partitions, which)
    answers = admin.list_partition_offsets(asked, IsolationLevel.READ_COMMITTED) if asked else {}
    return {partition: answer.offset for partition, answer in answers.items()}


def create_missing(admin: Any, topics: Iterable[Topic]) -> dict[str, Found]:
    """Gives those that were there already."""
    wanted = {topic.name: topic for topic in topics}
    found = find_topics(admin, wanted)
    if missing := {name: _creation(topic) for name, topic in wanted.items() if name not in found}:
        for answer in admin.create_topics(missing, raise_errors=False)["topics"]:
            error = errors.for_code(answer["error_code"])
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                raise NotCreated(
                    f"the topic {answer['name']} does not exist, and Kafka did not create it "
                    f"({answer['error_message'] or error.__name__}); have it created"
                )
        admin.wait_for_topics(list(missing), timeout_ms=60_000)
    return found


def provide(admin: Any, topics: list[Topic]) -> list[str]:
    """Creates the missing topics and partitions. Gives warnings of the topics that were there."""
    found = create_missing(admin, topics)
    existing = [topic for topic in topics if topic.name in found]
    if more := {
        each.name: each.partitions for each in existing if found[each.name].partitions < each.partitions
    }:
        admin.create_partitions(more)
    return list(short_retentions(admin, existing).values())


def _creation(topic: Topic) -> dict[str, Any]:
    return {
        "num_partitions": topic.partitions,
        "replication_factor": topic.replication_factor or _BROKERS_DEFAULT,
        "configs": topic.config,
    }


def short_retentions(admin: Any, topics: Iterable[Topic]) -> dict[str, str]:
    """By name, a warning of each topic that forgets sooner than configured, if this user may see that."""
    wanted = {topic.name: topic.config for topic in topics if _RETENTION in topic.config}
    asked = [ConfigResource(ConfigResourceType.TOPIC, name) for name in wanted]
    described = admin.describe_configs(asked, config_filter="all").get("topic", {}) if asked else {}
    real = {name: {key: each["value"] for key, each in config.items()} for name, config in described.items()}
    return {
        name: f"{name} has {_RETENTION}={config[_RETENTION]}, which is less than the configured "
        f"{wanted[name][_RETENTION]}, since a topic that exists keeps its settings. A reader that is away "
        "for longer loses messages; raise it with kafka-configs.sh"
        for name, config in real.items()
        if _kept_ms(config) < _kept_ms(wanted[name])
    }


def _kept_ms(config: Mapping[str, str]) -> float:
    text = config.get(_RETENTION, "").strip()
    is_limited = text.isdecimal() and "delete" in config.get("cleanup.policy", "delete")
    return int(text) if is_limited else float("inf")
