"""A binary heap of the times at which running tasks end their fragments."""

from ...jit import hot_step, step
from ..layout import NEVER, Engine


@hot_step
def next_due_ms(engine: Engine) -> int:
    return engine.timers[0].due_ms if engine.clocks[0].timers else NEVER


@step
def add_timer(engine: Engine, slot: int, due_ms: int) -> None:
    clock = engine.clocks[0]
    engine.tasks[slot].timer = clock.timers
    clock.timers += 1
    move_timer(engine, slot, due_ms)


@step
def remove_timer(engine: Engine, slot: int) -> None:
    clock = engine.clocks[0]
    clock.timers -= 1
    last = engine.timers[clock.timers]
    if last.task != slot:
        engine.tasks[last.task].timer = engine.tasks[slot].timer
        move_timer(engine, last.task, last.due_ms)


@hot_step
def move_timer(engine: Engine, slot: int, due_ms: int) -> None:
    timers, count = engine.timers, engine.clocks[0].timers
    hole = engine.tasks[slot].timer
    while hole > 0 and timers[(hole - 1) >> 1].due_ms > due_ms:
        parent = (hole - 1) >> 1
        _fill(engine, hole, timers[parent].task, timers[parent].due_ms)
        hole = parent
    while 2 * hole + 1 < count:
        child = 2 * hole + 1
        if child + 1 < count:
            child += timers[child + 1].due_ms < timers[child].due_ms
        if timers[child].due_ms >= due_ms:
            break
        _fill(engine, hole, timers[child].task, timers[child].due_ms)
        hole = child
    _fill(engine, hole, slot, due_ms)


@hot_step
def _fill(engine: Engine, position: int, slot: int, due_ms: int) -> None:
    engine.timers[position].task = slot
    engine.timers[position].due_ms = due_ms
    engine.tasks[slot].timer = position
