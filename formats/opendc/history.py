"""Playing a journal again, to learn what the twin knew at given windows."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from ...models.errors import InputError
from ...models.inputs.arrivals import Arrivals
from ...models.inputs.tables import rows_between
from ...models.rules import TwinSpec
from ...models.site.site import Site, SiteChange
from ...models.site.topology import Topology
from ...models.twin.baseline import Baseline, SpanResults
from ...models.windowing.windows import Span, WindowCloser


class NoProfiles(InputError):
    """The run has job events."""


@dataclass(frozen=True)
class Moment:
    """One window, with all that came before it."""

    window: int
    end_ms: int
    tasks: pa.Table  # All that were released before `end_ms`.
    site: Site  # As configured in this window.
    calibrated: Topology | None  # What calibration had made of it when the window began.
    site_changed: bool
    controls: int
    has_loads: bool = False  # Whether hosts followed a measured load.


def moments(journal: Iterable[Arrivals], spec: TwinSpec, windows: Iterable[int]) -> Iterator[Moment]:
    """Windows in rising order, as far as the journal has closed them. It is read no further than needed."""
    closer, wanted = WindowCloser(spec), deque(sorted(windows))
    spans: list[tuple[pa.Table, pa.Table]] = []
    baseline = first_site = None
    has_loads = False
    for arrivals in journal:
        span = closer.step(arrivals)
        if span.time_grid is None:
            continue
        if len(span.jobs):
            raise NoProfiles(
                "OpenDC needs each task's whole usage profile, which job events do not have; archive a "
                "backfill of the same span"
            )
        spans.append((span.tasks, span.controls))
        changes, has_loads = deque(span.sites), has_loads or bool(len(span.loads))
        if baseline is None or first_site is None:
            first_site = changes.popleft().site
            baseline = Baseline.begin(spec, span.time_grid, first_site)
        while wanted and (span.final or span.time_grid.window_end(wanted[0]) <= span.end_ms):
            window = wanted.popleft()
            end_ms = span.time_grid.window_end(window)
            _play(baseline, span, changes, end_ms - spec.window_ms)
            tasks, controls = (pa.concat_tables(tables) for tables in zip(*spans, strict=True))
            calibrated = baseline.calibrator.topology()
            yield Moment(
                window,
                end_ms,
                rows_between(tasks, "release_ms", 0, end_ms),
                baseline.site,
                Topology.model_validate_json(calibrated) if calibrated else None,
                baseline.site is not first_site,
                len(rows_between(controls, "time_ms", 0, end_ms)),
                has_loads,
            )
        if not wanted:
            return
        _play(baseline, span, changes, span.end_ms)


def _play(baseline: Baseline, span: Span, changes: deque[SiteChange], until_ms: int) -> None:
    """Up to an edge within the span, with the changes of site that are due there."""
    part, simulation = replace(span, end_ms=until_ms, final=False), baseline.simulation
    while True:
        while changes and (changes[0].from_ms or 0) <= simulation.now_ms:
            if not (change := changes.popleft()).site.same_as(baseline.site):
                baseline.change_site(change, SpanResults().collector)
        if simulation.has_played(part):
            return
        baseline.play_block(part, SpanResults())
