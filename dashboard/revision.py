"""Telling when a served run's results have changed, so that nothing is worked out twice."""

import os
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

from ..formats.run.contents import METADATA, SUMMARY
from ..formats.run.reader import Run
from ..models.outputs import results

T = TypeVar("T")


def revision_of(run: Run) -> str:
    """Each branch of the pipeline writes its totals last. Rejections can come before there are any."""
    paths = [METADATA, SUMMARY, results.REJECTED_RECORDS, results.SIMULATOR_TOTALS, results.COMPARISON_TOTALS]
    paths += [f"{folder}/{results.SIMULATOR_TOTALS}" for folder in run.branch_folders]
    present = [path for path in (f"{run.root}/{path}" for path in paths) if os.path.exists(path)]
    return f"{sum(os.stat(path).st_mtime_ns for path in present):x}"


def per_revision(work: Callable[[Run], T]) -> Callable[[Run], T]:
    """Keeps the latest result until the run changes. Callers share it, so they must not alter it."""
    kept = lru_cache(maxsize=1)(lambda run, _: work(run))
    return wraps(work)(lambda run: kept(run, revision_of(run)))
