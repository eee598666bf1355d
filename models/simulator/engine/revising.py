"""What a job event changes in a task: how busy it is, and how long it runs."""

import math

from ...jit import Record, step
from ...limits import MAX_TASK_MS
from ...units import MINUTE_MS
from ..hardware.gpu import load_gpus
from ..layout import (
    BEGAN,
    CHANGED_GPU_LOAD,
    CHANGED_USAGE,
    COMPLETED,
    ENDED,
    RUNNING,
    WITHDRAWN,
    Engine,
)
from .endings import add_ending, remove_ending
from .execution import change_demand, change_rate, record_event

# A task that started this little before its job really did waits for the real end, and overruns by as much.
HEAD_START_MS, HEAD_START_SHARE = 5 * MINUTE_MS, 0.1


@step
def revise_task(engine: Engine, revision: Record) -> None:
    task, clock = engine.tasks[revision.task], engine.clocks[0]
    if task.state >= COMPLETED:
        return
    _revise_load(engine, revision)
    ran_ms = clock.now_ms - task.start_ms if task.state == RUNNING else 0
    if revision.kind == BEGAN and ran_ms <= max(HEAD_START_MS, HEAD_START_SHARE * task.work_ms):
        _revise_work(engine, revision.task, MAX_TASK_MS, False)
    elif revision.kind == ENDED or revision.kind == WITHDRAWN:
        task.withdrawn = revision.kind == WITHDRAWN
        _revise_work(engine, revision.task, revision.work_ms, clock.recorded_starts)


@step
def _revise_load(engine: Engine, revision: Record) -> None:
    task = engine.tasks[revision.task]
    if not math.isnan(revision.usage_mhz):
        if task.state == RUNNING or task.booked:
            engine.hosts[task.host].mean_mhz += revision.usage_mhz - task.mean_mhz
        task.mean_mhz = revision.usage_mhz
        if task.state == RUNNING:
            change_demand(engine, task.host, revision.usage_mhz - task.usage_mhz)
            task.usage_mhz = revision.usage_mhz
            record_event(engine, CHANGED_USAGE, task.host, revision.task, task.usage_mhz)
        else:
            engine.fragments[task.next_fragment].usage_mhz = revision.usage_mhz
    if task.gpus and not math.isnan(revision.gpu_load):
        task.gpu_assumed = revision.gpu_load < 0
        estimate = engine.tallies[0].gpu_load
        load = revision.gpu_load if not task.gpu_assumed else estimate if estimate > 0 else 1.0
        if task.state == RUNNING:
            load_gpus(engine.hosts[task.host], task, load)
            record_event(engine, CHANGED_GPU_LOAD, task.host, revision.task, load)
        task.gpu_load = load


@step
def _revise_work(engine: Engine, slot: int, work_ms: int, ends_now: bool) -> None:
    task = engine.tasks[slot]
    more_ms, task.work_ms = work_ms - task.work_ms, work_ms
    if task.state == RUNNING:
        task.work_left_ms = 0.0 if ends_now else task.work_left_ms + more_ms
        change_rate(engine, slot, task.rate)
    else:
        engine.fragments[task.next_fragment].duration_ms = work_ms
    if engine.clocks[0].plans and (task.state == RUNNING or task.booked):
        remove_ending(engine, slot)
        add_ending(engine, slot, task.anchor_ms if task.booked else task.start_ms)
