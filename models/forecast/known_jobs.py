"""What was known of the jobs at an instant within a block. Nothing else reads the block's tasks."""

import zlib
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..metering.recorded_block import RecordedBlock
from ..simulator.hardware.fleet import Fleet
from ..simulator.layout import CHANGED_GPU_LOAD, CHANGED_USAGE, NEVER, STARTED
from .steps import Ints
from .task_watts import TaskWatts

# A user is a checksum of the name. It and the limit are 0 where there is none.
RUN = np.dtype([("user", "i8"), ("limit_ms", "i8"), ("start_ms", "i8"), ("end_ms", "i8")])
REQUEST = np.dtype(
    [
        *(
            (name, "i8")
            for name in ("user", "limit_ms", "queued_ms", "start_ms", "host", "job", "memory_mib")
        ),
        *((name, "f8") for name in ("cores", "gpus", "watts", "loaded_w")),
        ("one_per_host", "?"),
        ("partition", "O"),
    ]
)
Records = NDArray[np.void]


@dataclass(frozen=True)
class KnownJobs:
    """REQUEST records, one for each task. A job's tasks share `job`, which counts from 0 in each array."""

    now_ms: int
    fleet: Fleet
    running: Records
    waiting: Records  # In order of arrival, and without a start or a host.
    scheduled_elsewhere: bool  # Some wait for a real scheduler, and not for the twin's.
    capacity_w: float  # The `watts` of tasks that fill the site.


class BlockJobs:
    def __init__(self, block: RecordedBlock) -> None:
        self._block, self._fleet = block, block.trace.fleet
        self._played = 0  # Of the events.
        self._usage_mhz, self._gpu_load = (
            block.trace.tasks[name].copy() for name in ("usage_mhz", "gpu_load")
        )

    def ended(self, begin_ms: int, end_ms: int) -> Records:
        """The RUNs that ended in [begin, end)."""
        tasks = self._block.tasks
        rows = (begin_ms <= tasks["finish_ms"]) & (tasks["finish_ms"] < end_ms) & (tasks["start_ms"] != NEVER)
        return runs_of(self._released[rows], tasks["finish_ms"][rows]) if rows.any() else np.zeros(0, RUN)

    def at(self, now_ms: int) -> KnownJobs:
        """What happens at the instant itself is not yet known, as in a sample. Instants must not go back."""
        tasks, held = self._block.tasks, self._block.span.waiting
        live = (tasks["release_ms"] < now_ms) & (now_ms <= tasks["finish_ms"]) & ~tasks["empty"]
        started = tasks["start_ms"] < now_ms
        running, waiting = self._released[live & started], self._released[live & ~started]
        self._play_loads(now_ms)
        loads = self._usage_mhz[live & started], self._gpu_load[live & started]
        running["loaded_w"] = self._watts.at_load(running["host"], running["cores"], running["gpus"], *loads)
        names = self._job_names(self._block.labels).filter(live & ~started)
        unreleased = (held["queued_ms"].to_numpy() < now_ms) & (now_ms <= held["release_ms"].to_numpy())
        if unreleased.any():
            held = held.filter(unreleased)
            waiting = np.concatenate([waiting, _requests(held, held)])
            names = pa.chunked_array([*names.chunks, *self._job_names(held).chunks], pa.string())
        waiting["start_ms"], waiting["host"] = NEVER, -1
        for each in (running, waiting):
            each["watts"] = self._watts.at_full_load(each["host"], each["cores"], each["gpus"])
        running["job"] = _in_order_of_appearance(running["job"])
        waiting, elsewhere = _in_line(waiting, names), bool(unreleased.any())
        return KnownJobs(now_ms, self._fleet, running, waiting, elsewhere, self._watts.capacity_w)

    def _play_loads(self, now_ms: int) -> None:
        events = self._block.trace.events[self._played :]
        events = events[: bisect_left(events["time_ms"], now_ms)]
        self._played += len(events)
        for loads, kinds in (
            (self._usage_mhz, [STARTED, CHANGED_USAGE]),
            (self._gpu_load, [CHANGED_GPU_LOAD]),
        ):
            rows = np.isin(events["kind"], kinds)
            loads[events["task"][rows]] = events["value"][rows]  # The last of a task's holds.

    @staticmethod
    def _job_names(table: pa.Table) -> pa.ChunkedArray:
        return table["job_id"].fill_null(table["task_id"])

    @cached_property
    def _released(self) -> Records:
        tasks, labels = self._block.tasks, self._block.labels
        requests = _requests(labels, tasks)
        # A job that began before the run did is older than its task.
        recorded_ms = labels["started_ms"].fill_null(NEVER).to_numpy()
        requests["start_ms"] = np.where(recorded_ms < tasks["release_ms"], recorded_ms, tasks["start_ms"])
        requests["queued_ms"] = np.minimum(requests["queued_ms"], tasks["release_ms"])
        requests["host"], requests["job"] = tasks["host"], _codes(self._job_names(labels))[0]
        return requests

    @cached_property
    def _watts(self) -> TaskWatts:
        return TaskWatts.of(self._fleet)


def runs_of(requests: Records, end_ms: Ints | int) -> Records:
    runs = np.zeros(len(requests), RUN)
    for name in ("user", "limit_ms", "start_ms"):
        runs[name] = requests[name]
    runs["end_ms"] = end_ms
    return runs


def _requests(labels: pa.Table, needs: pa.Table | Records) -> Records:
    requests = np.zeros(len(labels), REQUEST)
    codes, users = _codes(labels["user"])
    requests["user"] = np.array([*(zlib.crc32(user.encode()) + 1 for user in users), 0])[codes]
    codes, partitions = _codes(labels["partition"])
    requests["partition"] = np.array([*partitions, None], object)[codes]
    requests["limit_ms"] = labels["time_limit_ms"].fill_null(0).to_numpy()
    requests["queued_ms"] = labels["queued_ms"].fill_null(NEVER).to_numpy()
    requests["cores"], requests["gpus"] = labels["cpu_count"].to_numpy(), labels["gpus"].to_numpy()
    for name in ("memory_mib", "one_per_host"):
        requests[name] = np.asarray(needs[name])
    return requests


def _codes(column: pa.ChunkedArray) -> tuple[Ints, list[str]]:
    encoded = column.combine_chunks().dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()


def _in_order_of_appearance(codes: Ints) -> Ints:
    _, firsts, rows = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[rows]


def _in_line(waiting: Records, names: pa.ChunkedArray) -> Records:
    """Ties go by the job's id, since the order of the rows may tell which starts first."""
    if not len(waiting):
        return waiting
    codes, ids = _codes(names)
    ranks = np.argsort(np.lexsort([np.array(ids), np.char.str_len(ids)]))[codes]
    order = np.lexsort([waiting["memory_mib"], waiting["cores"], ranks, waiting["queued_ms"]])
    waiting = waiting[order]
    begins = (np.diff(ranks[order]) != 0) | (np.diff(waiting["queued_ms"]) != 0)
    waiting["job"] = np.append(0, np.cumsum(begins))
    return waiting
