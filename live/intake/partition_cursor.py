"""One partition of one of a site's topics, and how far it has been read."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Protocol

from ...config.kafka import Role
from ...models.windowing.jumps import JumpGuard
from ...models.windowing.watermark import Progress

_PACE_PROMISES = 8


class Record(Protocol):
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> list[tuple[str, bytes]]: ...


@dataclass
class PartitionCursor:
    role: Role
    topic: str
    partition: int
    offset: int  # The next to read.
    progress: Progress
    guard: JumpGuard
    end: int = 0  # The broker's next offset, when last asked.
    backlog_end: int = 0  # The same, when this process began to read the partition.
    topic_id: str | None = None  # Kafka gives a topic that is made anew another.
    sent_ms: int | None = None  # Kafka's timestamp on the latest message read.
    # The latest few heartbeats or readings: each one's event time, and when it was sent.
    _promises: deque[tuple[int, int]] = field(default_factory=lambda: deque(maxlen=_PACE_PROMISES))

    @property
    def unread(self) -> int:
        return 0 if self.progress.ended else max(self.end - self.offset, 0)

    @property
    def speed_factor(self) -> float | None:
        """The sender's event time for each unit of wall time, however fast its messages were read."""
        if not self._promises:
            return None
        (first_ms, first_sent_ms), (last_ms, last_sent_ms) = self._promises[0], self._promises[-1]
        return (last_ms - first_ms) / (last_sent_ms - first_sent_ms) if last_sent_ms > first_sent_ms else None

    def passed(self, record: Record) -> None:
        """Moves past a record, once `progress` shows what it promised."""
        self.offset, self.sent_ms = record.offset + 1, record.timestamp
        promised_ms = self.progress.promised_ms
        if promised_ms is not None and not (self._promises and self._promises[-1][0] == promised_ms):
            self._promises.append((promised_ms, record.timestamp))

    def position(self, offset: int) -> str:
        return f"partition {self.partition}, offset {offset}"

    def saved(self) -> dict[str, Any]:
        return {
            "role": self.role,
            "partition": self.partition,
            "offset": self.offset,
            "topic_id": self.topic_id,
            "promised_ms": self.progress.promised_ms,
            "latest_ms": self.progress.latest_ms,
            "ended": self.progress.ended,
            "by_node": self.progress.by_node,
            "held": [[held.offset, held.payload] for held in self.guard.held],
        }
