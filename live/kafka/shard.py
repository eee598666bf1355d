"""One Kafka consumer for several sites, so that an idle site costs the others no waiting."""

import time
from collections.abc import Iterator, Mapping, Sequence

from kafka import errors
from kafka.protocol.consumer import OffsetSpec
from kafka.structs import TopicPartition

from ...config.kafka import Role
from ...config.settings import Settings
from ...formats.run.status import STATUS_SECONDS
from ...formats.storage import Storage
from ...models.errors import InputError
from ...models.inputs.arrivals import Arrivals
from ...models.units import DAY_MS
from ..intake.intake import INPUT_ROLES, Intake
from ..intake.live_site import LiveSite
from ..intake.partition_cursor import PartitionCursor
from ..intake.site_feed import SiteFeed
from .broker import CONNECT_SECONDS, RETRIABLE, Broker, Found, find_topics, offsets_of, partitions_of

POLL_MS = 250  # The longest wait of an idle poll. A message ends it at once.
_LEAD_MS = DAY_MS  # In a backlog, a partition this far ahead of the slowest is not read for now.


class Shard:
    def __init__(
        self, sites: Sequence[LiveSite], broker: Broker, settings: Settings, storage: Storage
    ) -> None:
        self.feeds = [SiteFeed(site, settings, storage) for site in sites]
        self.is_stopped = False
        self._broker = broker
        self._topics: dict[str, tuple[Intake, Role]] = {
            settings.kafka.topic(role, feed.site.topic_prefix).name: (feed.intake, role)
            for feed in self.feeds
            for role in INPUT_ROLES
        }
        self._cursors: dict[TopicPartition, tuple[Intake, PartitionCursor]] = {}
        self._next_survey = 0.0
        self._is_reachable = False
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

    @property
    def is_finished(self) -> bool:
        return all(feed.intake.is_finished for feed in self.feeds)

    def backlogs(self) -> Iterator[tuple[str, int, float]]:
        """Each site's name, and its lag in messages and in seconds."""
        return ((feed.site.name, *feed.lag()) for feed in self.feeds)

    @property
    def closed_ms(self) -> int | None:
        """The least watermark of the sites that are still running."""
        running = [feed.intake for feed in self.feeds if not feed.intake.is_finished]
        return min((intake.watermark.closed_ms or 0 for intake in running), default=None)

    def journalled(self, sequences: Mapping[str, int]) -> Iterator[tuple[str, Arrivals]]:
        """What the journals hold from each site's sequence on, which after a restart is emitted again."""
        for feed in self.feeds:
            for arrivals in feed.journalled(sequences[feed.site.name]):
                yield feed.site.name, arrivals

    def step(self) -> Iterator[tuple[str, Arrivals]]:
        """Polls once, and gives the Arrivals that are then ready, each of them already journalled."""
        is_survey = time.monotonic() >= self._next_survey
        with self._broker.explained():
            if self._is_reachable:
                self._poll()
            now = time.monotonic()  # Time spent downstream after this counts against no sender.
            self._ask_broker(is_survey or not self._is_reachable)
        for feed in self.feeds if self._is_reachable else ():
            if arrivals := feed.intake.release(now):
                feed.record(arrivals)
                yield feed.site.name, arrivals
        if is_survey:
            self._next_survey = time.monotonic() + STATUS_SECONDS
            for feed in self.feeds:
                feed.report("following" if self._is_reachable else "broker_unreachable")

    def stop(self) -> Iterator[tuple[str, Arrivals]]:
        """Each site's last Arrivals, which makes every step save its state."""
        for feed in self.feeds:
            if feed.intake.sequence and not feed.intake.is_finished:
                feed.record(arrivals := feed.intake.flush())
                yield feed.site.name, arrivals
            feed.report("stopped")
        self.is_stopped = True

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
        for feed in self.feeds:
            cursors = feed.intake.cursors.values()
            times_ms = {_partition(cursor): cursor.progress.latest_ms for cursor in cursors if cursor.unread}
            times_ms = {partition: ms for partition, ms in times_ms.items() if ms is not None}
            ahead |= {
                partition for partition, ms in times_ms.items() if ms > min(times_ms.values()) + _LEAD_MS
            }
        self._consumer.resume(*self._consumer.paused() - ahead)
        self._consumer.pause(*ahead)

    def _ask_broker(self, about_all: bool) -> None:
        """Learns of new partitions, and how far those that could hold a window back now reach."""
        try:
            due = {feed.intake for feed in self.feeds if about_all or feed.intake.is_due()}
            self._find_partitions([topic for topic, (intake, _) in self._topics.items() if intake in due])
            asked = [partition for partition, (intake, _) in self._cursors.items() if intake in due]
            for partition, end in offsets_of(self._admin, asked, OffsetSpec.LATEST).items():
                self._cursors[partition][1].end = end
            self._is_reachable = True
        except RETRIABLE:
            self._is_reachable = False
            for feed in self.feeds:
                feed.intake.watermark.wait_afresh()
            time.sleep(POLL_MS / 1000)

    def _find_partitions(self, topics: list[str]) -> None:
        found = find_topics(self._admin, topics)
        for intake in {self._topics[topic][0] for topic in topics}:
            for cursor in intake.cursors.values():
                _check_topic(cursor, found.get(cursor.topic), is_assigned=_partition(cursor) in self._cursors)
        if not (new := [partition for partition in partitions_of(found) if partition not in self._cursors]):
            return
        firsts, ends = (offsets_of(self._admin, new, end) for end in (OffsetSpec.EARLIEST, OffsetSpec.LATEST))
        for partition in new:
            _, cursor = self._cursors[partition] = self._cursor_of(
                partition, firsts[partition], ends[partition]
            )
            cursor.topic_id, cursor.backlog_end = found[partition.topic].topic_id, ends[partition]
        self._consumer.assign(list(self._cursors))
        for partition, (_, cursor) in self._cursors.items():
            self._consumer.seek(partition, cursor.offset)

    def _cursor_of(self, partition: TopicPartition, first: int, end: int) -> tuple[Intake, PartitionCursor]:
        intake, role = self._topics[partition.topic]
        if cursor := intake.cursors.get((role, partition.partition)):
            if not first <= cursor.offset <= end:
                raise _offsets_gone(cursor)
            return intake, cursor
        return intake, intake.add_new_cursor(role, partition.partition, first)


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
