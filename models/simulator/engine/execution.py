"""A task's life on its host: it starts, plays its fragments at some rate, and finishes."""

import math

from ...jit import Record, hot_step, step
from ..hardware.gpu import gpu_demand_of
from ..hardware.node import remaining_lifetime
from ..layout import (
    CHANGED_GPU_LOAD,
    CHANGED_USAGE,
    COMPLETED,
    FINISHED,
    GPU_MEASURED,
    MEASURED,
    NONE,
    RUNNING,
    STARTED,
    Engine,
)
from ..placement.policies import reserve
from .endings import add_ending, remove_ending
from .timers import add_timer, move_timer, remove_timer

_ROUNDING_MS = 1e-6  # Keeps float error from pushing an end that is a whole millisecond up to the next.
_LONGEST_MS = 2.0**60


@hot_step
def record_event(engine: Engine, kind: int, host: int, slot: int, value: float) -> None:
    clock = engine.clocks[0]
    event = engine.events[clock.events]
    event.time_ms, event.kind, event.host, event.task, event.value = clock.now_ms, kind, host, slot, value
    clock.events += 1


@hot_step
def mark_dirty(engine: Engine, number: int) -> None:
    clock, host = engine.clocks[0], engine.hosts[number]
    if not host.dirty:
        host.dirty = True
        engine.dirty[clock.dirty] = number
        clock.dirty += 1


@hot_step
def is_contended(engine: Engine, host: Record) -> bool:
    clock = engine.clocks[0]
    return clock.stretch and host.demand_mhz > engine.curves[clock.curve_row, host.type].capacity_mhz


@hot_step
def unsettle(engine: Engine, number: int) -> None:
    """Only a host whose rates can follow from its demand or its curve is settled afterwards."""
    host = engine.hosts[number]
    clock = engine.clocks[0]
    is_governed = host.controlled or host.gpu_cap_w > 0 or clock.limits_by_queue
    if is_governed or clock.per_job or host.contended or is_contended(engine, host):
        mark_dirty(engine, number)


@hot_step
def change_demand(engine: Engine, number: int, change_mhz: float) -> None:
    host = engine.hosts[number]
    host.demand_mhz = host.demand_mhz + change_mhz if host.running else 0.0
    unsettle(engine, number)


@hot_step
def apply_load(engine: Engine, load: Record) -> None:
    host = engine.hosts[load.host]
    if load.of_gpus:
        host.gpu_measured, host.gpu_measured_load = not math.isnan(load.value), load.value
    else:
        host.measured, host.measured_mhz = not math.isnan(load.value), load.value
    record_event(engine, GPU_MEASURED if load.of_gpus else MEASURED, load.host, NONE, load.value)
    unsettle(engine, load.host)


@hot_step
def fragment_end_ms(task: Record) -> int:
    lifetime_ms = min(remaining_lifetime(task.work_left_ms, task.rate), _LONGEST_MS)
    return task.anchor_ms + math.ceil(lifetime_ms - _ROUNDING_MS)


@hot_step
def _take_fragment(engine: Engine, task: Record) -> None:
    fragment = engine.fragments[task.next_fragment]
    task.next_fragment += 1
    change_demand(engine, task.host, fragment.usage_mhz - task.usage_mhz)
    task.usage_mhz = fragment.usage_mhz
    task.anchor_ms, task.work_left_ms = engine.clocks[0].now_ms, fragment.duration_ms


@step
def attach_task(engine: Engine, slot: int) -> None:
    """Puts a running task on its host's list and sets its timer."""
    task = engine.tasks[slot]
    host = engine.hosts[task.host]
    task.previous, task.next = NONE, host.first_task
    if host.first_task != NONE:
        engine.tasks[host.first_task].previous = slot
    host.first_task = slot
    add_timer(engine, slot, fragment_end_ms(task))


@step
def start_task(engine: Engine, slot: int) -> None:
    """Starts a task whose host is reserved. One with nothing to play ends later in the same instant."""
    task = engine.tasks[slot]
    if engine.clocks[0].plans and not task.booked:
        add_ending(engine, slot, engine.clocks[0].now_ms)
    task.state, task.rate, task.booked = RUNNING, 1.0, False
    task.start_ms = task.anchor_ms = engine.clocks[0].now_ms
    if task.next_fragment < task.end_fragment:
        _take_fragment(engine, task)
    record_event(engine, STARTED, task.host, slot, task.usage_mhz)
    neighbour = engine.hosts[task.host].first_task
    if neighbour != NONE:  # Any others have shared with that one.
        task.shared, engine.tasks[neighbour].shared = True, True
    if task.gpus:
        _start_gpus(engine, slot)
    attach_task(engine, slot)


@step
def _start_gpus(engine: Engine, slot: int) -> None:
    task, tally = engine.tasks[slot], engine.tallies[0]
    host = engine.hosts[task.host]
    if task.gpu_assumed:
        task.gpu_load = tally.gpu_load if tally.gpu_load > 0 else 1.0
        if host.gpus and not host.gpu_measured:
            tally.tasks_at_learned_load += tally.gpu_load > 0
            tally.tasks_taken_as_busy += tally.gpu_load == 0
    host.gpu_demand += gpu_demand_of(task)
    record_event(engine, CHANGED_GPU_LOAD, task.host, slot, task.gpu_load)
    unsettle(engine, task.host)


@hot_step
def play_next_fragment(engine: Engine, slot: int) -> None:
    task = engine.tasks[slot]
    _take_fragment(engine, task)
    record_event(engine, CHANGED_USAGE, task.host, slot, task.usage_mhz)
    move_timer(engine, slot, fragment_end_ms(task))


@step
def finish_task(engine: Engine, slot: int) -> None:
    task = engine.tasks[slot]
    task.state, task.finish_ms = COMPLETED, engine.clocks[0].now_ms
    remove_timer(engine, slot)
    if task.previous == NONE:
        engine.hosts[task.host].first_task = task.next
    else:
        engine.tasks[task.previous].next = task.next
    if task.next != NONE:
        engine.tasks[task.next].previous = task.previous
    reserve(engine, task, -1, False)
    change_demand(engine, task.host, -task.usage_mhz)
    record_event(engine, FINISHED, task.host, slot, 0.0)
    clock, host = engine.clocks[0], engine.hosts[task.host]
    host.gpu_demand -= gpu_demand_of(task)
    if clock.plans:
        remove_ending(engine, slot)
    if clock.sleeps and not host.running:
        host.idle_ms, sleeper = clock.now_ms, engine.sleepers[clock.sleepers]
        sleeper.due_ms, sleeper.task = clock.now_ms + clock.sleep_after_ms, task.host
        clock.sleepers += 1


@hot_step
def change_rate(engine: Engine, slot: int, rate: float) -> None:
    """Work is counted up only here, so that the edge of a window adds no rounding."""
    task, now_ms = engine.tasks[slot], engine.clocks[0].now_ms
    task.work_left_ms = max(task.work_left_ms - (now_ms - task.anchor_ms) * task.rate, 0.0)
    task.anchor_ms, task.rate = now_ms, rate
    move_timer(engine, slot, fragment_end_ms(task))
