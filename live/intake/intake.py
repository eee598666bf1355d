"""Decides when a site's windows close and when its next Arrivals goes out: all that depends on timing."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from ...config.kafka import Role
from ...config.settings import Settings
from ...formats.storage import LOCAL, Storage
from ...models.errors import InputError
from ...models.inputs.arrivals import Arrivals
from ...models.units import MINUTE_MS, to_iso
from ...models.windowing.jumps import JumpGuard
from ...models.windowing.watermark import Patience, Progress, Watermark, latest
from ..messages import OWN_HEADER
from .inbox import Inbox
from .live_site import LiveSite
from .partition_cursor import PartitionCursor, Record
from .timed_messages import timed_message
from .timekeeper import Timekeeper

INPUT_ROLES: tuple[Role, ...] = ("topology", "sim_topology", "scenarios", "control", "workload", "power")

# An Arrivals costs milliseconds downstream whatever it holds, so a backlog goes out in large ones.
_BATCH_BYTES = 16 * 2**20
_BACKLOG_SECONDS = 2.0
_NEWS_SECONDS = 1.0
_UNJOURNALLED_SECONDS = 600.0  # Well within any topic's retention.


@dataclass(frozen=True)
class _Closing:
    """A decision to close windows, which stands once the other topics are read as far as they then went.

    Their present ends would not do: OpenDT sends its topology without pause.
    """

    heartbeat_ms: int | None = None
    final: bool = False
    ends: list[tuple[PartitionCursor, int]] = field(default_factory=list)

    def stands(self) -> bool:
        return all(cursor.offset >= end for cursor, end in self.ends)


class Intake:
    """`take` each record, keep each cursor's `end` fresh while `is_due`, and `release` what is ready."""

    def __init__(
        self, site: LiveSite, settings: Settings, last: Arrivals | None = None, storage: Storage = LOCAL
    ) -> None:
        """`last` is the journal's last entry, whose cursor says where to go on."""
        spec, kafka = settings.twin_spec(), settings.kafka
        heartbeat_minutes = settings.services.dc_mock.heartbeat_frequency_minutes
        self._jump_ms = max(
            max(kafka.max_jump_minutes, 2 * heartbeat_minutes) * MINUTE_MS, 2 * spec.window_ms
        )
        self.site, self._kafka = site, kafka
        self._batch_since: float | None = None
        self._proposed: _Closing | None = None
        self._decided = _Closing()
        self.cursors: dict[tuple[Role, int], PartitionCursor] = {}
        self.watermark = Watermark(
            spec, Patience(kafka.silent_partition_seconds, kafka.reading_grace_seconds, self._jump_ms)
        )
        self.sequence = last.sequence + 1 if last else 0
        self.is_finished = bool(last and last.final)
        self.warnings: deque[str] = deque(maxlen=20)
        position = last.cursor if last else {}
        self._timekeeper = Timekeeper(settings, self.watermark, self.warn)
        self._inbox = Inbox(site, spec, storage, self._timekeeper, self.warn, position)
        self._resume(position)

    def topic(self, role: Role) -> str:
        return self._kafka.topic(role, self.site.topic_prefix).name

    def add_new_cursor(
        self, role: Role, partition: int, first_offset: int, topic_id: str | None = None
    ) -> PartitionCursor:
        """For a partition that the run has not read before."""
        if role in ("control", "scenarios"):
            first_offset = self._past_replaced_run(role, partition, first_offset, topic_id)
        if role == "sim_topology":
            first_offset = max(first_offset, self.site.sim_topology_ends.get(partition, 0))
        cursor = self._add_cursor(role, partition, first_offset)
        if first_offset > 0 and role in ("workload", "power"):
            self.warn(f"{cursor.topic}: retention removed the oldest messages before this run began")
        return cursor

    def _past_replaced_run(self, role: Role, partition: int, offset: int, topic_id: str | None) -> int:
        for saved in self.site.replaced_cursors:
            is_same = (saved["role"], saved["partition"], saved["topic_id"]) == (role, partition, topic_id)
            if is_same and saved["offset"] > offset:
                self.warn(f"{self.topic(role)}: what the replaced run had read is not applied again")
                return saved["offset"]
        return offset

    def _add_cursor(self, role: Role, partition: int, offset: int) -> PartitionCursor:
        parts = {"workload": self.watermark.workload, "power": self.watermark.meter}.get(role, {})
        progress = parts.setdefault(partition, Progress())
        cursor = PartitionCursor(
            role, self.topic(role), partition, offset, progress, JumpGuard(self._jump_ms)
        )
        self.cursors[role, partition] = cursor
        return cursor

    def take(self, cursor: PartitionCursor, record: Record) -> None:
        if OWN_HEADER in record.headers:
            pass
        elif self.is_finished or cursor.progress.ended:
            self.warn(f"{cursor.topic}: messages after the end marker are not read; they need a new run")
        else:
            self._inbox.take(cursor, record)
        cursor.passed(record)

    def is_due(self) -> bool:
        """Whether a window may be ready to close, which depends on what the broker has not yet given."""
        return not self.is_finished and self.watermark.is_due()

    def release(self, now: float) -> Arrivals | None:
        """The next Arrivals, if a window closes, the input has ended, or enough has gathered."""
        if self.is_finished:
            return None
        for cursor in self.cursors.values():
            self._timekeeper.review_held(cursor, self._inbox.batch)
        batch = self._inbox.batch
        if self._batch_since is None and (batch.size or batch.has_news):
            self._batch_since = now
        age = now - (now if self._batch_since is None else self._batch_since)
        if self.is_due():
            self._decide(now)
        heartbeat_ms, final = self._decided.heartbeat_ms, self._decided.final
        in_backlog = any(cursor.unread for cursor in self.cursors.values() if cursor.role == "workload")
        if (
            final
            or (heartbeat_ms is not None and (not in_backlog or age >= _BACKLOG_SECONDS))
            or batch.size >= _BATCH_BYTES
            or age >= (_NEWS_SECONDS if batch.has_news else _UNJOURNALLED_SECONDS)
            or self.sequence == 0
        ):
            return self._emit(heartbeat_ms, final)
        return None

    def flush(self) -> Arrivals:
        """Whatever has gathered, with a snapshot: the last Arrivals before a clean stop."""
        return self._emit(None, final=False, snapshot=True)

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def held_notes(self) -> list[str]:
        """The first message of a run also waits for a second, which is no news."""
        return [
            f"{cursor.topic}: a message timed {to_iso(held.time_ms)} is held until the next confirms it"
            for cursor in self.cursors.values()
            for held in cursor.guard.held[:1]
            if cursor.progress.latest_ms is not None
        ]

    def _decide(self, now: float) -> None:
        self._proposed = self._proposed or self._propose(now)
        if not (self._proposed and self._proposed.stands()):
            return
        if self._inbox.has_site:
            self._decided = self._proposed
        else:
            topic = self.topic("topology")
            problem = f"no window can close without a topology: publish one on {topic}, or give --topology"
            if self._proposed.final:
                raise InputError(problem)
            self.warn(problem)
        self._proposed = None

    def _propose(self, now: float) -> _Closing | None:
        for cursor in self.cursors.values():
            cursor.progress.behind = cursor.unread > 0
        heartbeat_ms, final = self.watermark.closing_value(now), self.watermark.has_ended(now)
        if heartbeat_ms is None and not final:
            return None
        timed = ("workload",) if final else ("workload", "power")
        ends = [(cursor, cursor.end) for cursor in self.cursors.values() if cursor.role not in timed]
        return _Closing(heartbeat_ms, final, ends)

    def _emit(self, heartbeat_ms: int | None, final: bool, snapshot: bool = False) -> Arrivals:
        if final:
            for cursor in self.cursors.values():
                self._timekeeper.give_up_held(cursor, self._inbox.batch)
        watermark = self.watermark
        first_ms = watermark.earliest_ms if heartbeat_ms is not None or final else None
        watermark.closed_ms = latest([watermark.closed_ms, heartbeat_ms])
        arrivals = self._inbox.hand_over().arrivals(
            self.sequence,
            first_ms=first_ms,
            heartbeat_ms=heartbeat_ms,
            final=final,
            snapshot=snapshot or final or (self.sequence + 1) % self._kafka.snapshot_every == 0,
            cursor=self._position(),
        )
        self._batch_since, self._proposed, self._decided = None, None, _Closing()
        self.sequence += 1
        self.is_finished = final
        return arrivals

    def _position(self) -> dict[str, Any]:
        return {
            # "lanes" is the stored name.
            "lanes": [cursor.saved() for cursor in self.cursors.values()],
            "first_ms": self.watermark.first_ms,
            "first_load_ms": self.watermark.first_load_ms,
            "closed_ms": self.watermark.closed_ms,
            **self._inbox.saved(),
        }

    def _resume(self, position: dict[str, Any]) -> None:
        watermark = self.watermark
        watermark.first_ms, watermark.first_load_ms = position.get("first_ms"), position.get("first_load_ms")
        watermark.closed_ms = position.get("closed_ms")
        for saved in position.get("lanes", []):
            cursor = self._add_cursor(saved["role"], saved["partition"], saved["offset"])
            cursor.topic_id, progress = saved["topic_id"], cursor.progress
            progress.promised_ms, progress.latest_ms = saved["promised_ms"], saved["latest_ms"]
            progress.ended, progress.by_node = saved["ended"], saved.get("by_node", False)
            cursor.guard.held = [
                timed_message(cursor.role, offset, payload) for offset, payload in saved["held"]
            ]
