"""What a schedule costs its users: how long jobs waited, and how much longer they took."""

import numpy as np
import pyarrow as pa

from ..units import SECOND_MS

COLUMNS = ["job_id", "release_time", "schedule_time", "finish_time", "work_seconds"]


def waiting_figures(tasks: pa.Table) -> dict[str, float | None]:
    """Over the jobs that ran. Slowdown is the time from release to finish, over the time at full speed."""
    tasks = tasks.filter(tasks["schedule_time"].is_valid())
    release_ms, start_ms, finish_ms = (tasks[name].cast(pa.int64()).to_numpy() for name in COLUMNS[1:4])
    codes = tasks["job_id"].combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy()
    codes = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    order = np.lexsort([codes, release_ms])
    firsts = np.flatnonzero(np.diff(codes[order], prepend=len(codes)) | np.diff(release_ms[order], prepend=0))

    def longest(values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values[order], firsts)

    work_s = longest(tasks["work_seconds"].to_numpy())
    waits_s = longest(start_ms - release_ms) / SECOND_MS
    slowdowns = (longest(finish_ms - release_ms) / SECOND_MS)[work_s > 0] / work_s[work_s > 0]
    return {
        "wait_mean_s": _mean(waits_s),
        "wait_p95_s": _p95(waits_s),
        "slowdown_mean": _mean(slowdowns),
        "slowdown_p95": _p95(slowdowns),
    }


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def _p95(values: np.ndarray) -> float | None:
    return float(np.percentile(values, 95)) if len(values) else None
