"""Tasks that run on their recorded hosts. They did fit there, so they do not ask for room.

In a scenario, tasks that had ended before one started may still be running. It then waits for them.
"""

from ...jit import Record, step
from ..engine.execution import start_task
from ..layout import NONE, WAITING, Engine
from ..placement.policies import reserve


@step
def line_up(engine: Engine, slot: int) -> None:
    task = engine.tasks[slot]
    host = engine.hosts[task.host]
    task.state, task.next = WAITING, NONE
    if host.first_waiting == NONE:
        host.first_waiting = slot
    else:
        engine.tasks[host.last_waiting].next = slot
    host.last_waiting = slot


@step
def serve_host(engine: Engine, number: int) -> None:
    host = engine.hosts[number]
    while host.first_waiting != NONE and _may_start(engine, host, engine.tasks[host.first_waiting]):
        slot = host.first_waiting
        host.first_waiting = engine.tasks[slot].next
        reserve(engine, engine.tasks[slot], 1, False)
        start_task(engine, slot)


@step
def _may_start(engine: Engine, host: Record, task: Record) -> bool:
    if engine.clocks[0].recorded_starts:
        return True
    if host.reserved_cores + task.cores <= engine.groups[host.group].core_limit:
        return True
    slot = host.first_task
    while slot != NONE:
        other = engine.tasks[slot]
        if other.release_ms + other.work_ms <= task.release_ms:
            return False
        slot = other.next
    return True
