"""What runs of jobs have used, by the hour. A run is the tasks of one job that share a release."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
from numpy.typing import NDArray

from ..inputs.tables import table_of
from ..outputs import results
from .sums import amounts_of, codes_of, extreme, summed, whole

pc: Any = pyarrow.compute

OWNERS = ("run", "job_id", "user", "account", "partition")
_STORED = results.SCHEMAS[results.JOB_HOURS]
# Here `run` is text. `shared_s` is the time for which a node may have had another job too.
USAGE = _STORED.set(_STORED.get_field_index("run"), pa.field("run", pa.string())).append(
    pa.field("shared_s", pa.float64())
)
_HASH_FACTOR = 0x9E3779B97F4A7C15


def owners_of(labels: pa.Table, release_ms: Any) -> dict[str, Any]:
    """The OWNERS columns of tasks. The id loses the number that a log's later runs of a job were given."""
    ids = pc.coalesce(labels["job_id"], labels["task_id"])
    marks = pc.if_else(labels["job_id"].is_valid(), "@", ":")
    owners = {name: labels[name] for name in OWNERS[2:]}
    owners["run"] = pc.binary_join_element_wise(ids, pa.array(release_ms).cast(pa.string()), marks)
    if pc.any(pc.match_substring(ids, "#")).as_py():
        ids = pc.if_else(labels["started_ms"].is_valid(), pc.replace_substring_regex(ids, r"#\d+$", ""), ids)
    return owners | {"job_id": ids}


def merged(usage: pa.Table, by_hour: bool) -> pa.Table:
    """One USAGE row for each run, or each run and hour, with the owners that it had last."""
    codes, runs = codes_of(usage["run"])
    size = len(runs)
    if by_hour:
        hours = np.unique(whole(usage["timestamp"]), return_inverse=True)[1]
        distinct, codes = np.unique(hours * size + codes, return_inverse=True)
        size = len(distinct)
    last = usage.select(["timestamp", *OWNERS]).take(extreme(np.maximum, np.arange(len(usage)), codes, size))
    return table_of(
        USAGE,
        **{name: last[name] for name in last.column_names},
        start=extreme(np.minimum, whole(usage["start"]), codes, size),
        end=extreme(np.maximum, whole(usage["end"]), codes, size),
        **summed(amounts_of(usage), codes, size),
    )


def as_stored(usage: pa.Table) -> pa.Table:
    return table_of(_STORED, **{name: usage[name] for name in _STORED.names} | {"run": keys_of(usage["run"])})


def keys_of(runs: pa.ChunkedArray) -> NDArray[np.int64]:
    """A hash of each run's name. A bill joins these several times as fast as it would the names."""
    codes = np.array(runs.cast(pa.binary()).to_pylist(), bytes)
    letters = codes.view(np.uint8).reshape(len(codes), codes.itemsize)
    return (letters @ np.full(codes.itemsize, _HASH_FACTOR, np.uint64).cumprod()).view(np.int64)
