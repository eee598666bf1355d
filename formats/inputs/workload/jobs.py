"""A scheduler log's jobs, whatever its format."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pyarrow as pa

from ...parsing.source_table import Floats, Mask, to_numpy


@dataclass(frozen=True)
class Jobs:
    """One entry for each run of a job. NaN is unknown."""

    ids: Any  # Arrow text, as are the next three.
    partitions: Any
    node_lists: Any  # Slurm's host lists. Null where the log names no node.
    skip_reasons: Any  # Null for a job that ran.
    submission_ms: Floats
    start_ms: Floats
    duration_ms: Floats
    cpus: Floats
    nodes: Floats
    memory_mib: Floats  # For the whole job, as is the CPU time.
    cpu_time_ms: Floats
    killed: Mask
    uses_gpus: Mask

    def where(self, keep: Mask) -> "Jobs":
        columns = (getattr(self, field.name) for field in fields(self))
        kept: list[Any] = [c[keep] if isinstance(c, np.ndarray) else c.filter(keep) for c in columns]
        return Jobs(*kept)

    @property
    def ran(self) -> Mask:
        return to_numpy(self.skip_reasons.is_null())


def first_reason(reasons: dict[str, Mask]) -> Any:
    """For each job the first reason that holds, or null."""
    index = np.select(list(reasons.values()), list(range(len(reasons))), len(reasons))
    return pa.array([*reasons, None], pa.string()).take(index)
