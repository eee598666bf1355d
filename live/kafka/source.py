"""Kafka as a source of live data: one consumer for the topics of several sites."""

from collections.abc import Sequence
from dataclasses import dataclass

from kafka import errors
from kafka.protocol.consumer import OffsetSpec
from kafka.structs import TopicPartition

from ...config.kafka import Role
from ...models.errors import InputError
from ...models.units import DAY_MS
from ..intake.intake import INPUT_ROLES, Intake
from ..intake.partition_cursor import PartitionCursor
from ..source import POLL_MS, Connection
from .broker import CONNECT_SECONDS, Broker
from .topics import Found, find_topics, offsets_of, partitions_of, short_retentions

_LEAD_MS = DAY_MS  # In a backlog, a partition this far ahead of the slowest is not read for now.


@dataclass(frozen=True)
class KafkaSource:
    broker: Broker

    def connect(self, intakes: Sequence[Intake]) -> Connection:
        return _KafkaConnection(self.broker, intakes)


class _KafkaConnection:
    def __init__(self, broker: Broker, intakes: Sequence[Intake]) -> None:
        self._broker, self._intakes = broker, intakes
        self._topics: dict[str, tuple[Intake, Role]] = {
            intake.topic(role): (intake, role) for intake in intakes for role in INPUT_ROLES
        }
        self._cursors: dict[TopicPartition, tuple[Intake, PartitionCursor]] = {}
        self._consumer = broker.consumer(
            auto_offset_reset="none",  # An offset that retention has removed is an error.
            enable_auto_commit=False,
            isolation_level="read_committed",
            fetch_max_wait_ms=POLL_MS,
            fetch_max_bytes=16 * 2**20,
            max_partition_fetch_bytes=2 * 2**20,
            metrics_enabled=False,
        )
        # On the consumer's own connection, a question would queue behind its waiting fetch.
        self._admin = broker.admin(request_timeout_ms=CONNECT_SECONDS * 1000)

    def survey(self, intakes: Sequence[Intake]) -> None:
        due = set(intakes)
        with self._broker.explained():
            self._find_partitions([topic for topic, (intake, _) in self._topics.items() if intake in due])
            asked = [partition for partition, (intake, _) in self._cursors.items() if intake in due]
            for partition, end in offsets_of(self._admin, asked, OffsetSpec.LATEST).items():
                self._cursors[partition][1].end = end

    def poll(self) -> None:
        with self._broker.explained():
            self._poll()

    def close(self) -> None:
        self._consumer.close(timeout_ms=0)
        self._admin.close()

    def _poll(self) -> None:
        self._pause_leaders()
        try:
            # Whatever a poll left behind would keep its partition out of the next fetch.
            polled = self._consumer.poll(POLL_MS, max_records=2**31)
        except errors.OffsetOutOfRangeError as error:
            raise _offsets_gone(self._cursors[next(iter(error.args[0]))][1]) from None
        for partition, (intake, cursor) in self._cursors.items():
            for record in (records := polled.get(partition, ())):
                intake.take(cursor, record)
            if records:
                cursor.end = max(cursor.end, self._consumer.highwater(partition) or 0)
            elif (
                cursor.offset < cursor.end
            ):  # Compaction and transactions leave offsets that hold no message.
                cursor.offset = self._consumer.position(partition, timeout_ms=0) or cursor.offset

    def _pause_leaders(self) -> None:
        """Reads what lags in event time first, so that a long backlog is never all in memory."""
        ahead = set()
        for intake in self._intakes:
            cursors = intake.cursors.values()
            times_ms = {_partition(cursor): cursor.progress.latest_ms for cursor in cursors if cursor.unread}
            times_ms = {partition: ms for partition, ms in times_ms.items() if ms is not None}
            ahead |= {
                partition for partition, ms in times_ms.items() if ms > min(times_ms.values()) + _LEAD_MS
            }
        self._consumer.resume(*self._consumer.paused() - ahead)
        self._consumer.pause(*ahead)

    def _find_partitions(self, topics: list[str]) -> None:
        found = find_topics(self._admin, topics)
        for intake in {self._topics[topic][0] for topic in topics}:
            for cursor in intake.cursors.values():
                _check_topic(cursor, found.get(cursor.topic), is_assigned=_partition(cursor) in self._cursors)
        if not (new := [partition for partition in partitions_of(found) if partition not in self._cursors]):
            return
        self._check_retention({partition.topic for partition in new})
        firsts, ends = (offsets_of(self._admin, new, end) for end in (OffsetSpec.EARLIEST, OffsetSpec.LATEST))
        for partition in new:
            _, cursor = self._cursors[partition] = self._cursor_of(
                partition, firsts[partition], ends[partition], found[partition.topic].topic_id
            )
            cursor.topic_id, cursor.backlog_end = found[partition.topic].topic_id, ends[partition]
        self._consumer.assign(list(self._cursors))
        for partition, (_, cursor) in self._cursors.items():
            self._consumer.seek(partition, cursor.offset)

    def _check_retention(self, names: set[str]) -> None:
        configured = (
            self._broker.settings.topic(role, intake.site.topic_prefix)
            for intake, role in map(self._topics.__getitem__, sorted(names))
        )
        for name, warning in short_retentions(self._admin, configured).items():
            self._topics[name][0].warn(warning)

    def _cursor_of(
        self, partition: TopicPartition, first: int, end: int, topic_id: str | None
    ) -> tuple[Intake, PartitionCursor]:
        intake, role = self._topics[partition.topic]
        if cursor := intake.cursors.get((role, partition.partition)):
            if not first <= cursor.offset <= end:
                raise _offsets_gone(cursor)
            return intake, cursor
        return intake, intake.add_new_cursor(role, partition.partition, first, topic_id)


def _check_topic(cursor: PartitionCursor, found: Found | None, is_assigned: bool) -> None:
    """A topic that vanishes under a running stream counts as a broker's absence, until it is made anew."""
    if found.topic_id != cursor.topic_id if found else not is_assigned:
        raise _offsets_gone(cursor)


def _partition(cursor: PartitionCursor) -> TopicPartition:
    return TopicPartition(cursor.topic, cursor.partition)


def _offsets_gone(cursor: PartitionCursor) -> InputError:
    return InputError(
        f"{cursor.topic}: this run must go on from {cursor.position(cursor.offset)}, which Kafka no "
        "longer has. Retention has removed it, or the topic was made anew; start a new run in another --out"
    )
