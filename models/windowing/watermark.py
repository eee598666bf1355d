"""How far a live site's input is complete, judged from the partitions of its workload and its meter.

A partition that holds a window back is waited for, by the wall clock, and then passed over until it
has caught up. One with messages still unread is never passed over, so a backlog loses nothing.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ..rules import TwinSpec
from ..units import MINUTE_MS
from .time_grid import TimeGrid

# Once one partition of the meter has passed a window, the others get only this long to follow.
SIBLING_SECONDS = 1.0


@dataclass
class Progress:
    """One partition's place in event time."""

    promised_ms: int | None = None  # Its latest heartbeat or reading: nothing earlier will follow.
    latest_ms: int | None = None  # Its latest message of any kind.
    ended: bool = False
    by_node: bool = False  # It has carried nodes' values, of which several messages may share one time.
    behind: bool = False  # The broker has messages that were not read yet.
    owed_ms: float = 0  # The end of the latest window that it held back.
    waited_since: float | None = None  # Wall seconds, from when it began to hold windows back.

    @property
    def complete_ms(self) -> int | None:
        """Up to here, and including it, all its messages have come."""
        return self.promised_ms - 1 if self.by_node and self.promised_ms else self.promised_ms

    def saw(self, time_ms: int, promise: bool) -> None:
        self.latest_ms = latest([self.latest_ms, time_ms])
        if promise and (self.promised_ms is None or time_ms > self.promised_ms):
            self.promised_ms = time_ms
            if time_ms >= self.owed_ms:  # A sender that only trickles earns no fresh grace.
                self.waited_since = None

    def is_overdue(self, now: float, grace_seconds: float) -> bool:
        """Starts the wait, if it has not begun, and says whether it is over."""
        if self.waited_since is None:
            self.waited_since = now
        return now - self.waited_since >= grace_seconds


@dataclass(frozen=True)
class Patience:
    silent_partition_seconds: float
    reading_grace_seconds: float
    disorder_ms: int  # How far out of order the tasks of a partition without heartbeats may be.


class Watermark:
    def __init__(self, spec: TwinSpec, patience: Patience) -> None:
        self.workload: dict[int, Progress] = {}
        self.meter = {0: Progress()}  # A meter is waited for even before its topic exists.
        self.first_ms: int | None = None  # The earliest workload message before the first window closed.
        self.first_load_ms: int | None = None  # The same for measured loads.
        self.closed_ms: int | None = None  # The last value that closed a window.
        self._spec = spec
        self._patience = patience

    def saw_workload(self, time_ms: int) -> None:
        if self.closed_ms is None:
            self.first_ms = time_ms if self.first_ms is None else min(self.first_ms, time_ms)

    def saw_load(self, time_ms: int) -> None:
        if self.closed_ms is None:
            self.first_load_ms = time_ms if self.first_load_ms is None else min(self.first_load_ms, time_ms)

    @property
    def earliest_ms(self) -> int | None:
        """What the run begins with: its workload or, at a site that sends none, its loads."""
        return self.first_load_ms if self.first_ms is None else self.first_ms

    def is_due(self) -> bool:
        """Whether any partition has reached the next window's end, or the end of input."""
        return self._lead_ms() >= self._next_edge_ms() or any(part.ended for part in self.workload.values())

    def closing_value(self, now: float) -> int | None:
        """The watermark, if it closes a window."""
        edge_ms, lead_ms = self._next_edge_ms(), self._lead_ms()
        if lead_ms < edge_ms:
            return None
        silence, grace = self._patience.silent_partition_seconds, self._patience.reading_grace_seconds
        bounds = [lead_ms, *(self._bound(part, edge_ms, now, silence) for part in self.workload.values())]
        read_ms = latest(part.complete_ms for part in self.meter.values())
        if read_ms is not None and read_ms >= edge_ms:
            bounds.append(read_ms)
            grace = min(grace, SIBLING_SECONDS)
        bounds += [self._bound(part, edge_ms, now, grace) for part in self.meter.values()]
        return int(min(bounds)) if min(bounds) >= edge_ms else None

    def has_ended(self, now: float) -> bool:
        """Whether each workload partition has sent the end marker, or is silent after another did."""
        open_parts = [part for part in self.workload.values() if not part.ended]
        if len(open_parts) == len(self.workload):
            return False
        overdue = [part.is_overdue(now, self._patience.silent_partition_seconds) for part in open_parts]
        return all(overdue) and not any(part.behind for part in open_parts)

    def wait_afresh(self) -> None:
        """Time in which the broker was away counts against no sender."""
        for part in (*self.workload.values(), *self.meter.values()):
            part.waited_since = None

    def _bound(self, part: Progress, edge_ms: float, now: float, grace_seconds: float) -> float:
        if part.ended:
            return math.inf
        promised_ms = -math.inf if part.complete_ms is None else part.complete_ms
        if promised_ms >= edge_ms:
            return promised_ms
        part.owed_ms = edge_ms
        if not part.is_overdue(now, grace_seconds):
            return promised_ms
        if not part.behind:
            return math.inf
        return (
            promised_ms
            if part.latest_ms is None
            else max(promised_ms, part.latest_ms - self._patience.disorder_ms)
        )

    def _lead_ms(self) -> float:
        lead_ms = latest(part.promised_ms for part in self.workload.values())
        if lead_ms is None and self.first_load_ms is not None:
            lead_ms = latest(part.promised_ms for part in self.meter.values())
        return -math.inf if lead_ms is None else lead_ms

    def _next_edge_ms(self) -> float:
        if (first_ms := self.earliest_ms) is None:
            return math.inf
        spec = self._spec
        start_ms = first_ms // MINUTE_MS * MINUTE_MS if spec.start_ms is None else spec.start_ms
        time_grid = TimeGrid(start_ms, spec.window_ms, spec.sample_ms)
        return (
            time_grid.edge_at_or_before(start_ms if self.closed_ms is None else self.closed_ms)
            + spec.window_ms
        )


def latest(times_ms: Iterable[int | None]) -> int | None:
    return max((time_ms for time_ms in times_ms if time_ms is not None), default=None)
