"""The span in which a Slurm log is complete.

`sacct -S A -E B` returns each job that overlaps the range, whole, and states neither A nor B. Beyond them the
log has only the few jobs that reach into the range, so the site seems almost idle there.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...parsing.source_table import Floats
from .jobs import Jobs

MANY_JOBS = 10  # Where this many are due, chance leaves none about once in 20,000 times.
_LOW_USE = 0.8  # Of the usual job's.
_STEP_OVERHANG = 0.1  # Of a job. A step that reaches into the range is counted whole.


@dataclass(frozen=True)
class Coverage:
    from_ms: int  # The earliest end, which is not before A.
    until_ms: int  # The latest submission or start, which is not after B.
    starts_ms: Floats  # Of the jobs that ended. Those that start together, as an array does, count once.
    lengths_ms: Floats
    open_ended: bool  # The last job is still running, so it lasts until the export and not until B.

    @classmethod
    def of(cls, jobs: Jobs) -> Self | None:
        """None for a log too small to tell."""
        ended, ends_ms = jobs.ran & ~jobs.still_running, np.where(jobs.ran, jobs.end_ms, 0)
        starts_ms, firsts = np.unique(jobs.start_ms[ended], return_index=True)
        if len(starts_ms) < MANY_JOBS:
            return None
        from_ms, until_ms = ends_ms[ended].min(), np.fmax(jobs.submission_ms, jobs.start_ms).max()
        if from_ms >= until_ms:
            return None
        open_ended = bool(jobs.still_running[ends_ms.argmax()])
        return cls(int(from_ms), int(until_ms), starts_ms, jobs.duration_ms[ended][firsts], open_ended)

    @property
    def is_cut(self) -> bool:
        """Whether the log shows that it was exported by range."""
        return self.due_since(self.starts_ms[0]) >= MANY_JOBS

    def with_cut_cpu_times(self, jobs: Jobs) -> Jobs:
        """TotalCPU lacks the steps outside the range. Marks the jobs whose low use that would explain."""
        inside_ms = np.minimum(jobs.end_ms, self.until_ms) - np.maximum(jobs.start_ms, self.from_ms)
        with np.errstate(divide="ignore", invalid="ignore"):
            use = jobs.cpu_time_ms / (jobs.duration_ms * jobs.cpus)
            inside = inside_ms / (jobs.end_ms - jobs.start_ms)
        whole = (inside >= 1) & (use > 0)
        if not (self.is_cut and whole.any()):
            return jobs
        low = (inside < 1) & (use < _LOW_USE * np.median(use[whole]))
        return replace(jobs, partly_counted=jobs.partly_counted | (low & (use <= inside + _STEP_OVERHANG)))

    def due_since(self, start_ms: float) -> float:
        """How many jobs, at the log's own pace, would have come and gone before its first one ends."""
        room_ms = self.from_ms - start_ms - self.lengths_ms
        fitting = room_ms > 0
        observed_ms = self.until_ms - self.starts_ms[fitting].min(initial=self.from_ms)
        return min(room_ms[fitting].sum() / observed_ms, fitting.sum())

    def due_until(self, end_ms: float) -> float:
        """How many would have started after its last one, unless the site was drained."""
        pace = (self.starts_ms >= self.from_ms).sum() / (self.until_ms - self.from_ms)
        return pace * (end_ms - self.until_ms)
