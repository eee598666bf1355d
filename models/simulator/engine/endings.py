"""The placed tasks in the order in which a scheduler expects them to end."""

from ...jit import Record, step
from ..layout import Engine


@step
def allowed_ms(task: Record) -> int:
    """Its time limit or, without one, its run time."""
    return task.limit_ms if task.limit_ms else task.work_ms


@step
def add_ending(engine: Engine, slot: int, start_ms: int) -> None:
    """The list is kept backward, since short tasks come and go most."""
    clock, endings, due_ms = engine.clocks[0], engine.endings, start_ms + allowed_ms(engine.tasks[slot])
    place = clock.endings
    while place and endings[place - 1].due_ms < due_ms:
        endings[place].due_ms, endings[place].task = endings[place - 1].due_ms, endings[place - 1].task
        place -= 1
    endings[place].due_ms, endings[place].task = due_ms, slot
    clock.endings += 1


@step
def remove_ending(engine: Engine, slot: int) -> None:
    clock, endings = engine.clocks[0], engine.endings
    clock.endings -= 1
    place = clock.endings
    while endings[place].task != slot:
        place -= 1
    for later in range(place, clock.endings):
        endings[later].due_ms, endings[later].task = endings[later + 1].due_ms, endings[later + 1].task
