"""Kafka clients with the product's limits, and their failures in the user's terms."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.protocol.consumer import OffsetSpec

from ...config.kafka import KafkaSettings, Topic
from ...models import limits
from ...models.errors import InputError
from ..source import Unreachable
from .topics import find_topics, offsets_of, partitions_of, provide

CONNECT_SECONDS = 5
FAILOVER_SECONDS = 20  # By default, a cluster notices a dead broker after 9 s.
# The type stubs are those of kafka-python 2, which lacks this class and most of the admin client.
RETRIABLE: type[Exception] = errors.RetriableError  # pyright: ignore[reportAttributeAccessIssue]
_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?")

Answer = TypeVar("Answer")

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

    def ask(self, question: Callable[[Any], Answer]) -> Answer:
        """Asks an admin client, and again for as long as a cluster takes to replace a broker."""
        with self.admin() as admin, self.explained():
            deadline = time.monotonic() + FAILOVER_SECONDS
            while time.monotonic() < deadline:
                with suppress(RETRIABLE):
                    return question(admin)
                time.sleep(0.25)
            return question(admin)

    def create_topics(self, topics: Iterable[Topic]) -> None:
        """Creates those that are missing. One that exists keeps its settings, but gets enough partitions."""
        wanted = list(topics)
        for warning in self.ask(lambda admin: provide(admin, wanted)):
            logging.getLogger("shadowatt").warning("%s", warning)

    def end_offsets(self, topics: Iterable[str]) -> dict[str, dict[int, int]]:
        """By topic and partition."""
        names, ends = list(topics), {}
        latest = self.ask(
            lambda admin: offsets_of(admin, partitions_of(find_topics(admin, names)), OffsetSpec.LATEST)
        )
        for partition, end in latest.items():
            ends.setdefault(partition.topic, {})[partition.partition] = end
        return ends

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (errors.NotEnoughReplicasError, errors.NotEnoughReplicasAfterAppendError):
            raise Unreachable(
                f"Kafka at {self.bootstrap_servers} has fewer replicas of the topic in sync than its "
                "min.insync.replicas; bring its brokers back, or raise the topic's replication factor"
            ) from None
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
