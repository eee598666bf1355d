"""When the waiting jobs will run: the simulator plays the queue with run times drawn from their chances."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..inputs.tables import CONTROLS, tasks_table, with_column
from ..rules import Rules
from ..simulator.simulator import Simulator
from ..units import MINUTE_MS
from .known_jobs import KnownJobs
from .lifetimes import Lifetimes
from .steps import Floats, Ints

_MOST_DRAWS = 4
_TASKS_FOR_ALL_DRAWS = 20_000  # Among many tasks, chance evens out within one draw.
_GRAIN_MS = 5 * MINUTE_MS  # Ends fall on this grid, which bounds the scheduler's passes.
_GOLDEN = (5**0.5 - 1) / 2
_NO_CONTROLS = CONTROLS.empty_table()


def queued_watts(jobs: KnownJobs, lifetimes: Lifetimes, rules: Rules, leads_ms: Ints) -> Floats:
    """At each lead, the expected `watts` of the tasks that now wait."""
    if not len(jobs.waiting):
        return np.zeros(len(leads_ms))
    tasks, waits = np.concatenate([jobs.running, jobs.waiting]), slice(len(jobs.running), None)
    tasks["job"][waits] += jobs.running["job"].max(initial=-1) + 1
    survival = lifetimes.survival(tasks[np.unique(tasks["job"], return_index=True)[1]], jobs.now_ms)
    table, horizon_ms = _table(jobs, tasks), int(leads_ms[-1])
    rules = replace(rules, recorded_nodes=True, recorded_starts=True, contention="drop")
    if jobs.scheduled_elsewhere and rules.queueing == "fifo":
        rules = replace(rules, queueing="easy")  # Hardly any real scheduler is strictly in order.
    draws = int(np.clip(_TASKS_FOR_ALL_DRAWS // len(tasks), 1, _MOST_DRAWS))
    changes_w = np.zeros(len(leads_ms) + 1)
    for chances in _even_chances(len(survival.age_ms), draws):
        left_ms = survival.left_ms(chances).clip(max=horizon_ms + _GRAIN_MS)
        left_ms = np.maximum(np.rint(left_ms / _GRAIN_MS).astype(np.int64) * _GRAIN_MS, 1)[tasks["job"]]
        durations = pa.LargeListArray.from_arrays(np.arange(len(tasks) + 1), left_ms)
        simulator = Simulator.empty(jobs.fleet, rules, 0)
        simulator.advance(
            horizon_ms, with_column(table, "durations_ms", durations), _NO_CONTROLS, jobs.fleet.curves
        )
        played = simulator.backlog.tasks[waits]
        watts = jobs.waiting["watts"] * (played["start_ms"] < horizon_ms)
        for name, sign in (("start_ms", 1), ("finish_ms", -1)):
            steps = np.searchsorted(leads_ms, played[name], side="right")
            changes_w += sign * np.bincount(steps, watts, len(changes_w))
    return np.cumsum(changes_w)[:-1].clip(0) / draws


def _even_chances(jobs: int, draws: int) -> Floats:
    """By draw and job. Each job gets one from each equal part of (0, 1), in an order of its own."""
    parts = np.random.default_rng(0).permuted(np.tile(np.arange(draws), (jobs, 1)), axis=1).T
    return (parts + (np.arange(1, jobs + 1) * _GOLDEN) % 1) / draws


def _table(jobs: KnownJobs, tasks: np.ndarray) -> pa.Table:
    """TASKS on a clock that begins now. Those that run are pinned to their hosts."""
    age_ms = np.maximum(jobs.now_ms - tasks["start_ms"], 0)
    ones = np.ones(len(tasks), np.int64)
    return tasks_table(
        job_id=pa.array(tasks["job"].copy()),
        one_per_host=tasks["one_per_host"],
        submission_ms=0 * ones,
        cpu_count=tasks["cores"],
        gpus=tasks["gpus"],
        memory_mib=tasks["memory_mib"],
        node=np.array([*jobs.fleet.host_names, None], object)[tasks["host"]],
        partition=tasks["partition"],
        time_limit_ms=pa.array(np.maximum(tasks["limit_ms"] - age_ms, 1), mask=tasks["limit_ms"] == 0),
        fragment_counts=ones,
        durations_ms=ones,
        usages_mhz=1.0 * ones,
    )
