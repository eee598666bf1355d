"""Several sites on one connection, so that an idle site costs the others no waiting."""

import time
from collections.abc import Iterator, Mapping, Sequence

from ..config.settings import Settings
from ..formats.run.status import STATUS_SECONDS
from ..formats.storage import Storage
from ..models.inputs.arrivals import Arrivals
from .intake.live_site import LiveSite
from .intake.site_feed import SiteFeed
from .source import POLL_MS, Away, Source, Unreachable


class Shard:
    def __init__(
        self, sites: Sequence[LiveSite], source: Source, settings: Settings, storage: Storage
    ) -> None:
        self.feeds = [SiteFeed(site, settings, storage) for site in sites]
        self.is_stopped = False
        self._next_survey = 0.0
        self._is_reachable = False
        self._waiting_for: str | None = None
        self._connection = source.connect([feed.intake for feed in self.feeds])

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
        now = self._read(is_survey or not self._is_reachable)
        for feed in self.feeds if self._is_reachable else ():
            if arrivals := feed.intake.release(now):
                feed.record(arrivals)
                yield feed.site.name, arrivals
        if is_survey:
            self._next_survey = time.monotonic() + STATUS_SECONDS
            for feed in self.feeds:
                absence = "waiting" if self._waiting_for else "broker_unreachable"
                feed.report("following" if self._is_reachable else absence, self._waiting_for)

    def stop(self) -> Iterator[tuple[str, Arrivals]]:
        """Each site's last Arrivals, which makes every step save its state."""
        for feed in self.feeds:
            if feed.intake.sequence and not feed.intake.is_finished:
                feed.record(arrivals := feed.intake.flush())
                yield feed.site.name, arrivals
            feed.report("stopped")
        self.is_stopped = True

    def close(self) -> None:
        self._connection.close()

    def _read(self, surveys_all: bool) -> float:
        """Polls, and asks how far the logs reach that could hold a window back. Gives the time between."""
        intakes = [feed.intake for feed in self.feeds]
        try:
            if self._is_reachable:
                self._connection.poll()
            now = time.monotonic()  # Time spent downstream after this counts against no sender.
            self._connection.survey([intake for intake in intakes if surveys_all or intake.is_due()])
        except Unreachable as error:
            self._is_reachable, self._waiting_for = False, str(error) if isinstance(error, Away) else None
            for intake in intakes:
                intake.watermark.wait_afresh()
            time.sleep(POLL_MS / 1000)
            return time.monotonic()
        self._is_reachable, self._waiting_for = True, None
        return now
