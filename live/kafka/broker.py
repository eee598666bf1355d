"""Kafka clients with the product's limits, and their failures in the user's terms."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.protocol.consumer import IsolationLevel, OffsetSpec
from kafka.structs import TopicPartition

from ...config.kafka import KafkaSettings, Topic
from ...models import limits
from ...models.errors import InputError
from ..source import Unreachable

CONNECT_SECONDS = 5
# The type stubs are those of kafka-python 2, which lacks this class and most of the admin client.
RETRIABLE: type[Exception] = errors.RetriableError  # pyright: ignore[reportAttributeAccessIssue]
_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?")

# The client logs every failed attempt to connect. A level that the caller chose stands.
logging.getLogger("kafka").setLevel(logging.getLogger("kafka").level or logging.CRITICAL)


@dataclass(frozen=True)
class Broker:
    """Holds no secret, so it may travel to workers. Each reads its own from the environment."""

    bootstrap_servers: str
    settings: KafkaSettings = field(default_factory=KafkaSettings)

    def __post_init__(self) -> None:
        for address in self._addresses():
            if not (match := _ADDRESS.fullmatch(address)) or int(match[1] or 0) > 65535:
                raise InputError("--bootstrap-servers takes HOST:PORT, or several with commas between")

    def consumer(self, **options: Any) -> KafkaConsumer:
        return self._connect(KafkaConsumer, allow_auto_create_topics=False, **options)

    def producer(self, **options: Any) -> KafkaProducer:
        return self._connect(KafkaProducer, max_request_size=limits.MAX_MESSAGE_BYTES, **options)

    def admin(self, **options: Any) -> Any:
        return self._connect(KafkaAdminClient, **options)

    def create_topics(self, topics: Iterable[Topic]) -> None:
        """Creates those that are missing. One that exists keeps its settings, but gets enough partitions."""
        wanted = {topic.name: topic for topic in topics}
        with self.admin() as admin, self.explained():
            found = find_topics(admin, wanted)
            if missing := {name: _creation(topic) for name, topic in wanted.items() if name not in found}:
                for answer in admin.create_topics(missing, raise_errors=False)["topics"]:
                    error = errors.for_code(answer["error_code"])
                    if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                        reason = answer["error_message"] or error.__name__
                        raise InputError(f"Kafka did not create the topic {answer['name']}: {reason}")
                admin.wait_for_topics(list(missing), timeout_ms=60_000)
            if more := {
                name: wanted[name].partitions
                for name in found
                if found[name].partitions < wanted[name].partitions
            }:
                admin.create_partitions(more)

    def end_offsets(self, topics: Iterable[str]) -> dict[str, dict[int, int]]:
        """By topic and partition."""
        ends: dict[str, dict[int, int]] = {}
        with self.admin() as admin, self.explained():
            partitions = partitions_of(find_topics(admin, topics))
            for partition, end in offsets_of(admin, partitions, OffsetSpec.LATEST).items():
                ends.setdefault(partition.topic, {})[partition.partition] = end
        return ends

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except RETRIABLE:
            # The client takes a refused login for one more failure to connect.
            is_sasl = self.settings.security.security_protocol.startswith("SASL")
            raise Unreachable(
                f"no Kafka broker answers at {self.bootstrap_servers}"
                f"{', or it refused the user name or password' if is_sasl else ''}; check that it runs, "
                "that this is its address, and that kafka.security matches its listener"
            ) from None
        except errors.KafkaError as error:
            raise InputError(f"Kafka at {self.bootstrap_servers}: {error}") from None

    def _connect(self, client: Any, **options: Any) -> Any:
        with self.explained():
            return client(
                bootstrap_servers=self._addresses(),
                client_id="shadowatt",
                bootstrap_timeout_ms=CONNECT_SECONDS * 1000,
                reconnect_backoff_max_ms=1000,
                **self.settings.security.client_options(),
                **options,
            )

    def _addresses(self) -> list[str]:
        return [address.strip() for address in self.bootstrap_servers.split(",")]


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


def _creation(topic: Topic) -> dict[str, Any]:
    return {
        "num_partitions": topic.partitions,
        "replication_factor": topic.replication_factor,
        "configs": topic.config,
    }
