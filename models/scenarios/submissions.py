"""The tasks of a scenario that schedules from submission: which there are, and when each joins the queue."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..inputs.scenario_spec import Deferral, ScenarioSpec
from ..inputs.tables import REVISIONS, TASKS, fragments_of, with_column
from ..limits import MAX_TASK_MS
from ..registry import stored
from ..simulator.layout import GOES_ON
from ..site.site import Site
from ..units import HOUR_MS
from ..windowing.windows import Span
from .deferring import best_releases_ms

Indexes = NDArray[np.intp]
# Most of a table of tasks is their fragments, so rows are chosen on other columns and copied once.
_NOTED = ["task_id", "job_id", "event_id", "queued_ms", "release_ms", "time_limit_ms"]


@stored
@dataclass
class Submissions:
    deferred: Annotated[pa.Table, TASKS] = field(default_factory=TASKS.empty_table)  # Past the latest span.
    revisions: Annotated[pa.Table, REVISIONS] = field(default_factory=REVISIONS.empty_table)  # Of those.
    owed: float = 0.0  # The core-milliseconds by which the jobs drawn so far fall short of `load`.
    counts: dict[str, float] = field(default_factory=dict)

    def play(self, span: Span, spec: ScenarioSpec, site: Site, is_first: bool) -> Span:
        """The span with the scenario's own tasks and revisions. Its first also has the jobs then waiting."""
        tasks = _submitted(span, is_first)
        self._note(span, tasks)
        if spec.load not in (None, 1):
            tasks = self._drawn(tasks, spec.load or 1)
        if spec.defer:
            tasks = self._deferred(tasks, spec.defer, site)
        if spec.defer or len(self.deferred):
            tasks = pa.concat_tables([self.deferred, tasks]).sort_by("release_ms")
        due = len(tasks) if span.final else int(np.searchsorted(tasks["release_ms"].to_numpy(), span.end_ms))
        self.deferred = tasks.take(np.arange(due, len(tasks)))
        return replace(span, tasks=tasks[:due], revisions=self._revised(span, tasks))

    def _note(self, span: Span, tasks: pa.Table) -> None:
        started = span.tasks.select(_NOTED).filter(np.diff(fragments_of(span.tasks)[0]) > 0)
        started = started.take(_jobs_of(started)[0])
        waits_ms = started["release_ms"].to_numpy() - _queued_ms(started)
        jobs = tasks.select(_NOTED).take(_jobs_of(tasks)[0])
        self._count(
            recorded_jobs=len(started),
            recorded_wait_s=float(waits_ms.sum()) / 1000,
            jobs=len(jobs),
            without_limit=jobs["time_limit_ms"].null_count,
            from_events=len(jobs) - jobs["event_id"].null_count,
        )

    def _drawn(self, tasks: pa.Table, load: float) -> pa.Table:
        """Each job runs a whole number of times. What rounding leaves out is made up by the jobs after it."""
        firsts, jobs = _jobs_of(tasks)
        work = np.bincount(jobs, _run_ms(tasks) * tasks["cpu_count"].to_numpy(), len(firsts))
        copies = np.zeros(len(firsts), np.intp)
        for job, (size, chance) in enumerate(
            zip(work.tolist(), _chances(tasks.take(firsts), "load"), strict=True)
        ):
            wanted = load + (self.owed / size if size else 0)
            copies[job] = min(max(int(wanted + chance), int(load)), int(load) + 1)
            self.owed += (load - copies[job]) * size
        self._count(jobs_drawn=int(copies.sum()))
        rounds = [_as_copy(tasks.filter(copies[jobs] > number), number) for number in range(int(load) + 1)]
        return pa.concat_tables(rounds).sort_by("release_ms")

    def _deferred(self, tasks: pa.Table, deferral: Deferral, site: Site) -> pa.Table:
        firsts, jobs = _jobs_of(tasks)
        leaders = tasks.take(firsts)
        chosen = np.array(_chances(leaders, "defer")) < (deferral.share or 1)
        for column, values in deferral.where.items():
            wanted = {values} if isinstance(values, str) else set(values)
            cells = leaders[column].fill_null("").to_pylist()
            chosen &= np.array([not wanted.isdisjoint(cell.split(",")) for cell in cells], bool)
        # A job that was running when the run began cannot wait any more.
        releases_ms, run_ms = leaders["release_ms"].to_numpy().copy(), _run_ms(leaders)
        chosen &= ~_predates(leaders) & (run_ms > 0)
        reach_ms = round(deferral.max_hours * HOUR_MS)
        best_ms = best_releases_ms(site, deferral.follow, releases_ms[chosen], run_ms[chosen], reach_ms)
        self._count(deferrable=int(chosen.sum()), deferred=int((best_ms > releases_ms[chosen]).sum()))
        releases_ms[chosen] = best_ms
        return with_column(tasks, "release_ms", releases_ms[jobs])

    def _revised(self, span: Span, tasks: pa.Table) -> pa.Table:
        """News of a deferred task waits with it. When a job pauses for real says nothing of its copy here."""
        news = span.revisions.filter(span.revisions["kind"].to_numpy() != GOES_ON)
        if not len(revisions := pa.concat_tables([self.revisions, news])):
            return revisions
        latest_first = tasks[::-1]
        places = pc.call_function(
            "index_in", [revisions["event_id"]], pc.SetLookupOptions(latest_first["event_id"])
        )
        releases_ms = latest_first["release_ms"].take(places).fill_null(0).to_numpy()
        revisions = with_column(
            revisions, "time_ms", np.maximum(revisions["time_ms"].to_numpy(), releases_ms)
        )
        is_due = (revisions["time_ms"].to_numpy() < span.end_ms) | span.final
        self.revisions = revisions.filter(~is_due)
        return revisions.filter(is_due).sort_by("time_ms")

    def _count(self, **increments: float) -> None:
        self.counts |= {name: self.counts.get(name, 0) + more for name, more in increments.items()}


def _submitted(span: Span, is_first: bool) -> pa.Table:
    at_once = _queued_ms(span.tasks) == span.tasks["release_ms"].to_numpy()
    rows = np.flatnonzero(np.append(at_once, (_queued_ms(span.waiting) >= span.begin_ms) | is_first))
    tasks = pa.concat_tables([span.tasks, span.waiting])
    queued_ms = np.maximum(_queued_ms(tasks), span.begin_ms)
    tasks = with_column(with_column(tasks, "queued_ms", queued_ms), "release_ms", queued_ms)
    keys = [*(tasks[name].to_numpy() for name in ("sequence", "submission_ms")), ~_predates(tasks), queued_ms]
    return tasks.take(rows[np.lexsort([key[rows] for key in keys])])


def _queued_ms(tasks: pa.Table) -> NDArray[np.int64]:
    return pc.call_function("coalesce", [tasks["queued_ms"], tasks["release_ms"]]).to_numpy()


def _predates(tasks: pa.Table) -> NDArray[np.bool_]:
    return tasks["started_ms"].to_numpy() < tasks["queued_ms"].to_numpy()


def _run_ms(tasks: pa.Table) -> NDArray[np.int64]:
    """Of a task that runs until it is said to end, its time limit stands in."""
    offsets, durations_ms, _ = fragments_of(tasks)
    run_ms = np.diff(np.append(0, np.cumsum(durations_ms))[offsets])
    return np.where(run_ms < MAX_TASK_MS, run_ms, tasks["time_limit_ms"].fill_null(HOUR_MS).to_numpy())


def _names(tasks: pa.Table) -> pa.ChunkedArray:
    return pc.call_function("coalesce", [tasks["job_id"], tasks["task_id"]])


def _jobs_of(tasks: pa.Table) -> tuple[Indexes, Indexes]:
    """The first task of each job, in order, and each task's job."""
    codes = _names(tasks).combine_chunks().dictionary_encode().indices.to_numpy()
    times = np.unique(tasks["release_ms"].to_numpy(), return_inverse=True)[1]
    _, firsts, jobs = np.unique(times * len(tasks) + codes, return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[jobs]


def _chances(leaders: pa.Table, seed: str) -> list[float]:
    """A number from 0 to 1 for each job, which depends on nothing but its id."""
    hashes = (zlib.crc32(f"{seed} {name}".encode()) for name in _names(leaders).to_pylist())
    return [(value * 0x9E3779B1 & 0xFFFFFFFF) / 2**32 for value in hashes]


def _as_copy(tasks: pa.Table, number: int) -> pa.Table:
    for name in ("task_id", "job_id") if number else ():
        marked = pc.call_function("binary_join_element_wise", [tasks[name], f"copy{number}", "~"])
        tasks = tasks.set_column(TASKS.get_field_index(name), TASKS.field(name), marked)
    return tasks
