"""Closing event-time windows: deciding which records each window holds."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from ..codec import stored
from ..errors import InputError
from ..inputs.arrivals import Arrivals
from ..inputs.scenario import Scenario
from ..inputs.tables import (
    CONTROLS,
    FACILITY,
    GPU_LOADS,
    GPU_READINGS,
    JOBS,
    LOADS,
    READINGS,
    REJECTED,
    REVISIONS,
    TASKS,
    with_column,
)
from ..inputs.trimming import trim_tasks
from ..limits import MAX_TIME_MS
from ..rules import TwinSpec
from ..site.learned import Learned
from ..site.site import Site, SiteChange
from ..units import HOUR_MS, MINUTE_MS
from .measurements import has_values, one_row_a_time, rejected_rows
from .repeats import RepeatFilter
from .time_grid import TimeGrid

LATE_SHARE = 0.01  # Above this share of late tasks, and at least LATE_COUNT of them, the twin warns.
LATE_COUNT = 10
_BY_NODE = ("loads", "gpu_loads", "gpu_readings")


@stored
@dataclass(frozen=True)
class Span:
    """Consecutive closed windows, perhaps none, with their inputs in order of time."""

    sequence: int
    snapshot: bool
    rejected: Annotated[pa.Table, REJECTED]
    counts: dict[str, int]  # Records that were late, repeated, outside the run or set aside, so far.
    notices: list[str] = field(default_factory=list)
    time_grid: TimeGrid | None = None  # None while the run has not begun.
    begin_ms: int = 0
    end_ms: int = 0  # In the final span: the earliest that the run may end.
    final: bool = False
    tasks: Annotated[pa.Table, TASKS] = field(default_factory=TASKS.empty_table)
    readings: Annotated[pa.Table, READINGS] = field(default_factory=READINGS.empty_table)
    controls: Annotated[pa.Table, CONTROLS] = field(default_factory=CONTROLS.empty_table)
    sites: list[SiteChange] = field(default_factory=list)  # Each from the edge of a window.
    scenarios: list[Scenario] = field(default_factory=list)  # New from `begin_ms`.
    loads: Annotated[pa.Table, LOADS] = field(default_factory=LOADS.empty_table)
    learned: Learned | None = None
    gpu_loads: Annotated[pa.Table, GPU_LOADS] = field(default_factory=GPU_LOADS.empty_table)
    gpu_readings: Annotated[pa.Table, GPU_READINGS] = field(default_factory=GPU_READINGS.empty_table)
    facility: Annotated[pa.Table, FACILITY] = field(default_factory=FACILITY.empty_table)
    # In the first span: the READINGS of the hour up to the run's start, which show that meters are at work.
    earlier_readings: Annotated[pa.Table, READINGS] = field(default_factory=READINGS.empty_table)
    # The tasks that wait for their release during the span, from `queued_ms` on, and in that order.
    # It is filled only for a run whose scenarios or forecasts need it.
    waiting: Annotated[pa.Table, TASKS] = field(default_factory=TASKS.empty_table)
    jobs: Annotated[pa.Table, JOBS] = field(default_factory=JOBS.empty_table)  # The events that have arrived.
    # What the twin makes of those, besides tasks,
    revisions: Annotated[pa.Table, REVISIONS] = field(default_factory=REVISIONS.empty_table)
    # and CONTROL records that it adds for a scenario.
    orders: Any = None


@stored
@dataclass
class WindowCloser:
    """Holds records until a heartbeat passes the end of their window."""

    spec: TwinSpec
    time_grid: TimeGrid | None = None
    closed_ms: int = 0
    watermark_ms: int = 0
    last_record_ms: int = 0
    # Records wait in `early` until the start is known, and then in the tables.
    early: list[Arrivals] = field(default_factory=list)
    tasks: Annotated[pa.Table, TASKS] = field(default_factory=TASKS.empty_table)
    readings: Annotated[pa.Table, READINGS] = field(default_factory=READINGS.empty_table)
    controls: Annotated[pa.Table, CONTROLS] = field(default_factory=CONTROLS.empty_table)
    sites: list[SiteChange] = field(default_factory=list)
    scenarios: list[Scenario] = field(default_factory=list)
    last_sites: dict[str, Site] = field(default_factory=dict)  # By source, so that a repeat changes nothing.
    begun: bool = False
    repeats: RepeatFilter = field(default_factory=RepeatFilter)
    counts: dict[str, int] = field(default_factory=dict)
    late_at_last_notice: int = 0
    loads: Annotated[pa.Table, LOADS] = field(default_factory=LOADS.empty_table)
    gpu_loads: Annotated[pa.Table, GPU_LOADS] = field(default_factory=GPU_LOADS.empty_table)
    gpu_readings: Annotated[pa.Table, GPU_READINGS] = field(default_factory=GPU_READINGS.empty_table)
    facility: Annotated[pa.Table, FACILITY] = field(default_factory=FACILITY.empty_table)
    earlier_readings: Annotated[pa.Table, READINGS] = field(default_factory=READINGS.empty_table)
    has_scenarios: bool = False
    jobs: Annotated[pa.Table, JOBS] = field(default_factory=JOBS.empty_table)

    def step(self, arrivals: Arrivals) -> Span:
        self._begin(arrivals)
        self.early.append(replace(arrivals, rejected=REJECTED.empty_table()))
        rejected = [arrivals.rejected]
        if self.time_grid:
            for waiting in self.early:
                rejected += self._take(waiting, self.time_grid)
            self.early = []
        table = pa.concat_tables(rejected)
        self._count(records_rejected=len(table))
        span = Span(arrivals.sequence, arrivals.snapshot, table, dict(self.counts), self._late_notices())
        span = replace(span, learned=arrivals.learned)
        if self.time_grid and (self.begun or self.sites):
            return self._close(span, self.time_grid, arrivals.final)
        if arrivals.final:
            raise InputError(f"the input ended without {'a topology' if self.time_grid else 'any workload'}")
        return span

    def _begin(self, arrivals: Arrivals) -> None:
        start_ms = self.spec.start_ms
        if start_ms is None and arrivals.first_ms is not None:
            start_ms = arrivals.first_ms - arrivals.first_ms % MINUTE_MS
        if self.time_grid is None and start_ms is not None:
            self.time_grid = TimeGrid(start_ms, self.spec.window_ms, self.spec.sample_ms, self.spec.end_ms)
            self.closed_ms = self.last_record_ms = start_ms

    def _take(self, arrivals: Arrivals, time_grid: TimeGrid) -> list[pa.Table]:
        """Adds an element's records to those held, and returns the ones that it sets aside."""
        horizon_ms = self.closed_ms - self.spec.repeat_horizon_ms if self.begun else 0
        tasks, repeated = self.repeats.sift(arrivals.tasks, horizon_ms, self.spec.repeat_horizon_ms)
        self._count(tasks_repeated=len(repeated))
        self._take_tasks(tasks)
        self.readings, unusable = self._take_measured(self.readings, arrivals.readings, "readings", time_grid)
        for name in _BY_NODE:
            if len(arrived := getattr(arrivals, name)):
                held, aside = self._take_measured(getattr(self, name), arrived, name, time_grid)
                setattr(self, name, held)
                unusable += aside
        if not self.begun:
            start_ms, times_ms = time_grid.start_ms, arrivals.readings["time_ms"].to_numpy()
            earlier = arrivals.readings.filter((start_ms - HOUR_MS < times_ms) & (times_ms <= start_ms))
            self.earlier_readings = _sorted([self.earlier_readings, earlier], "time_ms")
        self._take_facility(arrivals.facility)
        if len(arrivals.jobs):
            self.jobs = pa.concat_tables([self.jobs, arrivals.jobs])
            latest_ms = min(int(arrivals.jobs["time_ms"].to_numpy().max()), self.spec.end_ms or MAX_TIME_MS)
            self.last_record_ms = max(self.last_record_ms, latest_ms)
        times_ms = np.maximum(arrivals.controls["time_ms"].fill_null(0).to_numpy(), self.closed_ms)
        self.controls = _sorted(
            [self.controls, with_column(arrivals.controls, "time_ms", times_ms)], "time_ms"
        )
        for change in arrivals.sites:
            previous = self.last_sites.get(change.source)
            if previous is None or not previous.same_as(change.site):
                self.sites.append(change)
            self.last_sites[change.source] = change.site
        self.scenarios += arrivals.scenarios
        self.has_scenarios |= bool(self.scenarios)
        self.watermark_ms = max(self.watermark_ms, arrivals.heartbeat_ms or 0)
        return [repeated, *unusable]

    def _take_tasks(self, arrived: pa.Table) -> None:
        # Without a stated start, a task from before the first message is late, and keeps all its work.
        tasks = trim_tasks(arrived, self.spec.start_ms or 0, self.spec.end_ms)
        release_ms = tasks["release_ms"].to_numpy()
        late = int((release_ms < self.closed_ms).sum())
        self._count(tasks_received=len(tasks), tasks_outside=len(arrived) - len(tasks), tasks_late=late)
        if late:
            tasks = with_column(tasks, "release_ms", np.maximum(release_ms, self.closed_ms))
        self.last_record_ms = int(release_ms.max(initial=self.last_record_ms))
        queued_ms = tasks["submission_ms"].to_numpy().clip(self.closed_ms, tasks["release_ms"].to_numpy())
        tasks = with_column(tasks, "queued_ms", queued_ms)
        self.tasks = _sorted([self.tasks, tasks], "release_ms", "sequence")

    def _take_facility(self, arrived: pa.Table) -> None:
        """The weather from before the run's start still tells how it begins."""
        if len(arrived):
            late = (arrived["time_ms"].to_numpy() <= self.closed_ms) & self.begun
            self._count(facility_late=int(late.sum()))
            self.facility = _sorted([self.facility, _kept(arrived, ~late)], "time_ms")

    def _waiting(self, cut_ms: float) -> pa.Table:
        if not (self.has_scenarios or self.spec.forecast_ms):
            return TASKS.empty_table()
        queued_ms = self.tasks["queued_ms"].fill_null(MAX_TIME_MS).to_numpy()
        waits = (queued_ms < cut_ms) & (queued_ms < self.tasks["release_ms"].to_numpy())
        return _sorted([self.tasks.filter(waits)], "queued_ms", "sequence")

    def _take_measured(
        self, held: pa.Table, arrived: pa.Table, noun: str, time_grid: TimeGrid
    ) -> tuple[pa.Table, list[pa.Table]]:
        """The READINGS or LOADS that are held once these have joined them, and those set aside."""
        times_ms, valued = arrived["time_ms"].to_numpy(), has_values(arrived)
        outside = (times_ms <= time_grid.start_ms) | (times_ms > (self.spec.end_ms or np.inf))
        late = ~outside & (times_ms <= self.closed_ms)
        held, repeated = one_row_a_time(_sorted([held, _kept(arrived, ~outside & ~late)], "time_ms"))
        unused = outside & valued & (times_ms != time_grid.start_ms)  # One at the start only opens the run.
        self._count(**{f"{noun}_outside": int(unused.sum()), f"{noun}_late": int(late.sum())})
        self.last_record_ms = int(times_ms[~outside & valued].max(initial=self.last_record_ms))
        return held, [
            rejected_rows(arrived.filter(late), "it came after its window had closed"),
            rejected_rows(repeated, "an earlier reading has the same time"),
        ]

    def _close(self, span: Span, time_grid: TimeGrid, final: bool) -> Span:
        begin_ms = self.closed_ms
        if final:
            end_ms = time_grid.sample_at_or_after(max(self.last_record_ms, begin_ms))
        else:
            # Past --end, only the end of input tells how long the tasks still queued keep the run going.
            limit_ms = self.last_record_ms if self.watermark_ms > (self.spec.end_ms or np.inf) else np.inf
            end_ms = max(time_grid.edge_at_or_before(int(min(self.watermark_ms, limit_ms))), begin_ms)
        if end_ms == begin_ms and not final:
            return span
        cut_ms = np.inf if final else end_ms
        waiting, measured = self._waiting(cut_ms), {}
        tasks, self.tasks = _split(self.tasks, "release_ms", cut_ms)
        for name in ("readings", "earlier_readings", "facility", *_BY_NODE):
            measured[name], held = _split(getattr(self, name), "time_ms", cut_ms + 1)
            setattr(self, name, held)
        controls, self.controls = _split(self.controls, "time_ms", cut_ms)
        scenarios, self.scenarios = self.scenarios, []
        jobs, self.jobs = self.jobs, JOBS.empty_table()
        sites = self._due_sites(time_grid, cut_ms)
        self.closed_ms, self.begun = end_ms, True
        return replace(
            span,
            time_grid=time_grid,
            begin_ms=begin_ms,
            end_ms=end_ms,
            final=final,
            tasks=tasks,
            waiting=waiting,
            jobs=jobs,
            **measured,
            controls=controls,
            sites=sites,
            scenarios=scenarios,
        )

    def _due_sites(self, time_grid: TimeGrid, cut_ms: float) -> list[SiteChange]:
        timed = [
            (time_grid.edge_at_or_after(max(change.from_ms or 0, self.closed_ms)), change)
            for change in self.sites
        ]
        timed.sort(key=lambda entry: entry[0])
        if not self.begun:  # There is no simulating without one, so the first holds from the start.
            timed[0] = self.closed_ms, timed[0][1]
        self.sites = [change for from_ms, change in timed if from_ms >= cut_ms]
        return [replace(change, from_ms=from_ms) for from_ms, change in timed if from_ms < cut_ms]

    def _count(self, **increments: int) -> None:
        counts = Counter(self.counts)
        counts.update(increments)
        self.counts = dict(counts)

    def _late_notices(self) -> list[str]:
        """Warns again each time that the count has doubled."""
        late, received = self.counts.get("tasks_late", 0), self.counts.get("tasks_received", 0)
        if late < max(LATE_COUNT, LATE_SHARE * received, 2 * self.late_at_last_notice):
            return []
        self.late_at_last_notice = late
        return [
            f"{late:,} of {received:,} tasks came after their window had closed and joined the next one; "
            "the producer should send a heartbeat only after all earlier tasks"
        ]


def _sorted(tables: list[pa.Table], *keys: str) -> pa.Table:
    """A stable sort, which copies nothing where the rows are in order already."""
    table = pa.concat_tables([table for table in tables if len(table)] or tables[:1])
    order = np.lexsort([table[key].to_numpy() for key in reversed(keys)])
    return table if (np.diff(order) > 0).all() else table.take(order)


def _split(table: pa.Table, column: str, cut_ms: Any) -> tuple[pa.Table, pa.Table]:
    """The rows before a time, and a copy of the rest that does not keep the former in memory."""
    if not len(table):
        return table, table
    count = int(np.searchsorted(table[column].to_numpy(), cut_ms))
    return table.slice(0, count), table.slice(count).take(np.arange(len(table) - count))


def _kept(table: pa.Table, rows: Any) -> pa.Table:
    return table if rows.all() else table.filter(rows)
