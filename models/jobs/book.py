"""Turning a span's job events into tasks and their revisions."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..inputs.tables import REJECTED, REVISIONS, TASKS, table_of, with_column
from ..limits import MAX_TIME_MS
from ..registry import stored
from ..rules import TwinSpec
from ..site.topology import Topology
from ..units import to_iso
from ..windowing.windows import Span
from .course import COURSES, OVER, RUNNING, Course, Effects, Setting
from .job_tasks import Splitter, as_tasks
from .like_jobs import LikeJobs
from .steps import STEPS, in_order, is_final, known_until_ms, steps_of


@stored
@dataclass
class JobBook:
    """Steps are taken in order of their own times, so the order of events and their batches do not matter."""

    steps: Annotated[pa.Table, STEPS] = field(default_factory=STEPS.empty_table)  # After the latest span.
    courses: Annotated[pa.Table, COURSES] = field(default_factory=COURSES.empty_table)
    waiting: Annotated[pa.Table, TASKS] = field(default_factory=TASKS.empty_table)
    revisions: Annotated[pa.Table, REVISIONS] = field(default_factory=REVISIONS.empty_table)  # Likewise.
    like_jobs: LikeJobs = field(default_factory=LikeJobs)
    counts: dict[str, int] = field(default_factory=dict)

    def play(self, span: Span, spec: TwinSpec, start_ms: int, topology_at: Callable[[int], Topology]) -> Span:
        """The span with what its events make, and with those that are too old among its rejected records."""
        events, rejected = self._usable(span, spec, start_ms)
        steps = in_order(pa.concat_tables([self.steps, steps_of(events)]))
        last_ms = min(span.end_ms, spec.end_ms or MAX_TIME_MS)
        due = int(np.searchsorted(steps["step_ms"].to_numpy(), last_ms + span.final))
        self.steps = steps.slice(due).filter(
            steps["step_ms"][due:].to_numpy() <= (spec.end_ms or MAX_TIME_MS)
        )
        splitter = Splitter(topology_at(span.begin_ms), spec.threads_per_core)
        setting = Setting(
            splitter, self.like_jobs, spec.assumed_utilisation, spec.repeat_horizon_ms, start_ms
        )
        stops = span.final or (spec.end_ms or MAX_TIME_MS) < span.end_ms
        self._follow(steps.slice(0, due), span.begin_ms, last_ms, stops, setting, topology_at)
        effects = setting.effects
        self._count(jobs_late=effects.late, jobs_lost=effects.lost, job_events=len(events))
        revisions = pa.concat_tables([self.revisions, pa.Table.from_pylist(effects.revisions, REVISIONS)])
        is_due = (revisions["time_ms"].to_numpy() < span.end_ms) | span.final
        self.revisions = revisions.filter(~is_due)
        return replace(
            span,
            tasks=pa.concat_tables([span.tasks, as_tasks(effects.tasks)]).sort_by("release_ms"),
            waiting=pa.concat_tables([span.waiting, self._waiting(effects)]).sort_by("queued_ms"),
            revisions=revisions.filter(is_due).sort_by("time_ms"),
            rejected=pa.concat_tables([span.rejected, rejected]),
            jobs=span.jobs.slice(0, 0),
        )

    def _usable(self, span: Span, spec: TwinSpec, start_ms: int) -> tuple[pa.Table, pa.Table]:
        events, until_ms = span.jobs, known_until_ms(span.jobs)
        outside = is_final(events) & (until_ms <= start_ms)
        too_old = ~outside & (until_ms < span.begin_ms - spec.repeat_horizon_ms)
        self._count(jobs_outside=int(outside.sum()), records_rejected=int(too_old.sum()))
        aside = events.filter(too_old).to_pylist()
        return events.filter(~too_old & ~outside), table_of(
            REJECTED,
            source="workload",
            position=[f"job {job['job_id']}" for job in aside],
            reason="it is older than the horizon within which repeats are recognised",
            payload=[f"{job['state']} at {to_iso(job['time_ms'])}" for job in aside],
        )

    def _follow(
        self,
        steps: pa.Table,
        begin_ms: int,
        last_ms: int,
        stops: bool,
        setting: Setting,
        topology_at: Callable[[int], Topology],
    ) -> None:
        """Only the jobs that have a step, or that are due, leave their table."""
        stages, due_ms = (self.courses[name].to_numpy() for name in ("stage", "due_ms"))
        named = pc.call_function("is_in", [self.courses["job_id"]], pc.SetLookupOptions(steps["job_id"]))
        touched = named.to_numpy() | ((due_ms < last_ms) & (stages != OVER)) | (stops & (stages == RUNNING))
        courses = {row["job_id"]: Course.from_row(row) for row in self.courses.filter(touched).to_pylist()}
        deadlines = sorted((course.due_ms, job_id) for job_id, course in courses.items())
        for step in steps.to_pylist():
            now_ms = max(step["step_ms"], begin_ms)
            _give_up(deadlines, courses, now_ms, setting)
            if (topology := topology_at(now_ms)) is not setting.splitter.topology:
                setting.splitter = replace(setting.splitter, topology=topology)
            course = courses.setdefault(step["job_id"], Course(step))
            course.take(step, now_ms, setting)
            heapq.heappush(deadlines, (course.due_ms, step["job_id"]))
        _give_up(deadlines, courses, last_ms, setting)
        for course in courses.values() if stops else ():
            if course.stage == RUNNING:
                course.finish(
                    course.job | {"step": None}, max(last_ms, begin_ms), setting, still_running=True
                )
        rows = pa.Table.from_pylist([course.as_row() for course in courses.values()], COURSES)
        self.courses = pa.concat_tables(
            [self.courses.filter(~touched & (due_ms >= last_ms)), rows]
        ).combine_chunks()

    def _waiting(self, effects: Effects) -> pa.Table:
        """The tasks that have waited during the span. Their release is when they stopped waiting."""
        waiting = pa.concat_tables([self.waiting, as_tasks(effects.waiting)])
        places = pc.call_function(
            "index_in", [waiting["event_id"]], pc.SetLookupOptions(pa.array(effects.left_ms, pa.string()))
        )
        left_ms = np.array([*effects.left_ms.values(), MAX_TIME_MS])[places.fill_null(-1).to_numpy()]
        self.waiting = waiting.filter(left_ms == MAX_TIME_MS).combine_chunks()
        return with_column(waiting, "release_ms", left_ms).filter(waiting["queued_ms"].to_numpy() < left_ms)

    def _count(self, **increments: int) -> None:
        self.counts |= {name: self.counts.get(name, 0) + more for name, more in increments.items()}


def _give_up(
    deadlines: list[tuple[int, str]], courses: dict[str, Course], now_ms: int, setting: Setting
) -> None:
    while deadlines and deadlines[0][0] < now_ms:
        due_ms, job_id = heapq.heappop(deadlines)
        if (course := courses[job_id]).due_ms == due_ms and course.stage != OVER:
            setting.effects.lost += course.stage == RUNNING
            course.finish(course.job | {"state": "LOST", "step": None}, due_ms, setting)
