"""One site's Arrivals in order: from the journal as far as it goes, and then from the intake."""

import time
import uuid
from collections.abc import Iterator

from ...config.settings import Settings
from ...formats.run.journal import Journal
from ...formats.run.snapshots import Snapshots
from ...formats.run.status import State, Status, write_status
from ...formats.storage import Storage
from ...models.inputs.arrivals import Arrivals
from ...models.units import DAY_MS, SECOND_MS, to_datetime
from ...models.windowing.watermark import latest
from .intake import Intake
from .live_site import LiveSite


class Superseded(Exception):
    """Another reader has opened the journal since this one did, as happens when Flink moves a task."""


class SiteFeed:
    def __init__(self, site: LiveSite, settings: Settings, storage: Storage) -> None:
        self.site = site
        self._storage, self._keep_days = storage, settings.collect.keep_days
        self._journal = Journal(site.folder, storage)
        self._owner_path, self._owner = f"{site.folder}/journal/.owner", uuid.uuid4().bytes
        storage.write(self._owner_path, self._owner)
        entries = len(self._journal)
        self.intake = Intake(
            site, settings, next(self._journal.read(entries - 1)) if entries else None, storage
        )

    def journalled(self, first: int) -> Iterator[Arrivals]:
        return self._journal.read(first) if first < self.intake.sequence else iter(())

    def record(self, arrivals: Arrivals) -> None:
        if self._storage.read(self._owner_path) != self._owner:
            raise Superseded
        self._journal.append(arrivals)
        if self._keep_days and arrivals.snapshot and (closed_ms := arrivals.cursor["closed_ms"]):
            saved = Snapshots(self.site.folder, self._storage).newest_complete()
            self._journal.drop(saved or 0, closed_ms - self._keep_days * DAY_MS)

    def lag(self) -> tuple[int, float]:
        """The messages not read yet, and how many seconds ago the latest one read was sent."""
        cursors = (
            []
            if self.intake.is_finished
            else [cursor for cursor in self.intake.cursors.values() if cursor.unread]
        )
        oldest_ms = min((cursor.sent_ms for cursor in cursors if cursor.sent_ms), default=None)
        seconds = 0 if oldest_ms is None else round(max(time.time() - oldest_ms / SECOND_MS, 0), 3)
        return sum(cursor.unread for cursor in cursors), seconds

    def report(self, state: State, waiting_for: str | None = None) -> None:
        intake, (messages, seconds) = self.intake, self.lag()
        workload = [cursor for cursor in intake.cursors.values() if cursor.role == "workload"]
        closed_ms = intake.watermark.closed_ms
        if intake.is_finished:  # The end marker closes all windows, whatever the meter has reached.
            closed_ms = latest([closed_ms, *(cursor.progress.promised_ms for cursor in workload)])
        status = Status(
            state="finished" if intake.is_finished else state,
            event_time=None if closed_ms is None else to_datetime(closed_ms),
            lag_messages=messages,
            lag_seconds=seconds,
            speed_factor=min(filter(None, (cursor.speed_factor for cursor in workload)), default=None),
            sequence=intake.sequence - 1 if intake.sequence else None,
            warnings=[*intake.warnings, *intake.held_notes()],
            waiting_for=waiting_for,
        )
        write_status(self.site.folder, status, self._storage)
