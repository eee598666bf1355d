"""Publishes to one site's topics, and lets no failure pass unseen."""

from collections.abc import Sequence
from typing import Any, Self

from kafka import errors

from ...config.kafka import ROLES, Role
from ...models.errors import InputError
from .broker import Broker

_UNSENT_BYTES = 16 * 2**20  # The producer itself would buffer without limit.


class Sender:
    """Sends in the background. `flush`, or the end of a `with` block, waits until the broker has it all."""

    def __init__(self, broker: Broker, topic_prefix: str = "", **producer_options: Any) -> None:
        self._broker = broker
        self._names = {role: broker.settings.topic(role).name for role in ROLES}
        self._producer = broker.producer(batch_size=512 * 1024, **producer_options)
        self._unsent_bytes = 0
        self._failures: list[tuple[str, Exception]] = []
        self.topic_prefix = topic_prefix

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self.flush()
        finally:
            self.close()

    def partitions(self, role: Role) -> list[int]:
        with self._broker.explained():
            return sorted(self._producer.partitions_for(self._topic(role)))

    def send(
        self,
        role: Role,
        value: bytes,
        key: str | None = None,
        partition: int | None = None,
        headers: Sequence[tuple[str, bytes]] = (),
    ) -> None:
        topic = self._topic(role)
        with self._broker.explained():
            sent = self._producer.send(
                topic, value, None if key is None else key.encode(), list(headers), partition
            )
        sent.add_errback(lambda error: self._failures.append((topic, error)))
        self._unsent_bytes += len(value)
        if self._failures or self._unsent_bytes >= _UNSENT_BYTES:
            self.flush()

    def flush(self) -> None:
        with self._broker.explained():
            self._producer.flush()
            self._unsent_bytes = 0
            failures, self._failures = self._failures, []
            for topic, error in failures:
                if isinstance(error, errors.MessageSizeTooLargeError):
                    raise InputError(
                        f"a message is too large for the topic {topic}; raise its max.message.bytes"
                    )
                raise error

    def close(self) -> None:
        self._producer.close(timeout=0)

    def _topic(self, role: Role) -> str:
        return self.topic_prefix + self._names[role]
