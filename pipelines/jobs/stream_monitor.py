"""Follows a stream from its run folders, which is all that the launcher shares with a cluster's workers."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...formats.run.reader import Run
from ...formats.run.recent_waiting import RecentWaiting
from ...formats.run.replacing import drop_previous
from ...formats.run.snapshots import Snapshots
from ...formats.run.status import Status, read_status, write_status
from ...formats.run.writer import write_summary
from ...models.errors import InputError
from ...models.outputs import results
from .backfill import complete_run

_LOOK_SECONDS = 1.0
_REST_FACTOR = 20  # With many sites, summaries are renewed less often rather than take a core.

log = logging.getLogger("shadowatt")


@dataclass(frozen=True)
class Pulse:
    """One site now, for a status line."""

    status: Status
    power_w: float | None = None
    mape: float | None = None
    rejected: int = 0
    mape_model: float | None = None
    has_broker: bool = True


OnPulse = Callable[[Mapping[str, Pulse]], object]


@dataclass
class _Site:
    run: Run
    pulse: Pulse = field(default_factory=lambda: Pulse(Status()))
    totals: Any = None  # What the summary was last made from.
    waiting: RecentWaiting = field(default_factory=RecentWaiting)
    is_complete: bool = False

    @cached_property
    def has_broker(self) -> bool:
        return bool(self.run.metadata["stream"]["bootstrap_servers"])

    def look(self, label: str) -> None:
        if self.is_complete:
            return
        before, status = self.pulse.status, self.status()
        for warning in status.warnings:
            if warning not in before.warnings:
                log.warning("%s%s", label, warning)
        if (status.state == "broker_unreachable") != (before.state == "broker_unreachable"):
            away = status.state == "broker_unreachable"
            log.warning("%s%s", label, "the broker does not answer" if away else f"now {status.state}")
        if status.waiting_for != before.waiting_for and not status.stopped:
            log.warning(
                "%s%s", label, f"waiting: {status.waiting_for}" if status.waiting_for else "no longer waiting"
            )
        is_over = status.state == "finished" and self.has_saved(status)
        totals = self.run.document(results.SIMULATOR_TOTALS), self.run.document(results.COMPARISON_TOTALS)
        power_w = self.pulse.power_w
        if totals != self.totals and totals[0]:
            latest = self.run.table(results.SAMPLES, ["power_draw"], begin_ms=totals[0]["end_ms"])
            power_w = latest["power_draw"][-1].as_py() if len(latest) else power_w
        if totals[0] and self.pulse.power_w is None:  # The first results.
            drop_previous(self.run.folder, self.run.storage)
        if is_over:
            complete_run(self.run)
        elif totals != self.totals or status.sequence != before.sequence:
            write_summary(self.run, self.waiting)
        rejected = totals[0]["counts"].get("records_rejected", 0) if totals[0] else 0
        scores = totals[1] or {}
        self.pulse = Pulse(
            status, power_w, scores.get("mape"), rejected, scores.get("mape_model"), self.has_broker
        )
        self.totals, self.is_complete = totals, is_over

    def status(self) -> Status:
        return read_status(self.run.folder, self.run.storage) or Status()

    def has_saved(self, status: Status) -> bool:
        """Whether every step has taken all that the reader gave."""
        return Snapshots(self.run.folder, self.run.storage).newest_complete() == status.sequence


class StreamMonitor:
    """Keeps each run's summary fresh, completes a run whose input has ended, and reports to `on_pulse`."""

    def __init__(self, runs: Mapping[str, Run], on_pulse: OnPulse) -> None:
        self._sites = {name: _Site(run) for name, run in runs.items()}
        self._on_pulse = on_pulse

    def has_begun(self) -> bool:
        return any(site.status().state != "starting" for site in self._sites.values())

    def has_drained(self, must_stop: bool) -> bool:
        """Whether nothing more will be written. Raises the error that a reader has reported."""
        statuses = [(site, site.status()) for site in self._sites.values()]
        for _, status in statuses:
            if status.error:
                raise InputError(status.error)
        return must_stop and all(status.stopped and site.has_saved(status) for site, status in statuses)

    @contextmanager
    def running(self) -> Iterator[None]:
        ended = threading.Event()
        thread = threading.Thread(target=self._keep_looking, args=[ended], daemon=True)
        thread.start()
        error = None
        try:
            yield
        except Exception as failure:
            error = str(failure) or type(failure).__name__
            raise
        finally:
            ended.set()
            thread.join()
            self._close(error)

    def _keep_looking(self, ended: threading.Event) -> None:
        rest_seconds = 0.0
        while not ended.wait(rest_seconds):
            began = time.thread_time()
            try:
                self._look()
            except OSError as error:
                log.warning("the summary could not be renewed: %s", error)
            rest_seconds = max(_LOOK_SECONDS, _REST_FACTOR * (time.thread_time() - began))

    def _look(self) -> None:
        for name, site in self._sites.items():
            site.look(f"{name}: " if len(self._sites) > 1 else "")
        self._on_pulse({name: site.pulse for name, site in self._sites.items()})

    def _close(self, error: str | None) -> None:
        for site in self._sites.values():
            status = site.status()
            if not (status.state == "finished" and site.has_saved(status)):
                ended = status.renewed(state="failed" if error else "stopped", error=error, waiting_for=None)
                write_status(site.run.folder, ended, site.run.storage)
            site.totals, site.waiting = None, RecentWaiting()  # The last summary is exact.
        self._look()
