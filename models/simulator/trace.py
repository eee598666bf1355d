"""The record of a schedule, from which power is worked out."""

from dataclasses import dataclass

from ..jit import Array
from .hardware.fleet import Fleet


@dataclass(frozen=True)
class Trace:
    """What the hosts were asked to do over a stretch of time. Any power model can be applied to it."""

    fleet: Fleet
    governors: Array
    begin_ms: int
    end_ms: int
    hosts: Array  # HOST, as they were at the beginning.
    tasks: Array  # TASK, likewise.
    events: Array
    first_task_ms: int  # Until then, the lack of tasks does not show that a host is idle.
