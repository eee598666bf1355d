"""Caps, throttles and contention: what sets a host's frequency and its tasks' rates."""

import math

from ...jit import Record, hot_step, step
from ..hardware.curves import demand_of
from ..hardware.gpu import gpu_slowdown, uncapped_gpu_power
from ..hardware.node import clamp_cap, progress_rate, ramp_frequency, target_frequency
from ..layout import (
    CAPPED,
    CHANGED_FREQUENCY,
    FREED,
    GPU_CAPPED,
    NEVER,
    NONE,
    RESET,
    SET_CAP,
    SET_GPU_CAP,
    SET_THROTTLE,
    THROTTLED,
    Engine,
)
from .execution import change_rate, is_contended, mark_dirty, record_event
from .site_limit import curb_site, curbed_frequency, curbed_gpu_cap, own_ceiling, weigh_dirty_hosts


@step
def apply_control(engine: Engine, control: Record, number: int) -> None:
    host = engine.hosts[number]
    mark_dirty(engine, number)
    if control.kind == SET_GPU_CAP:
        host.own_gpu_cap_w = control.value if host.gpus else 0.0
    elif control.kind == RESET and control.value == 0:
        host.controlled, host.frequency, host.ramped_frequency, host.throttle_pct = False, 1.0, 1.0, 0.0
        host.cap_w = engine.governors[host.group].cap_max_w
        record_event(engine, CAPPED, number, NONE, host.cap_w)
        record_event(engine, FREED, number, NONE, 0.0)
    else:
        host.controlled = True
        if not host.ramping:
            host.commanded_ms = engine.clocks[0].now_ms
        if control.kind != SET_THROTTLE:
            host.cap_w = clamp_cap(engine.governors[host.group], control.value)
            record_event(engine, CAPPED, number, NONE, host.cap_w)
        if control.kind != SET_CAP:
            host.throttle_pct = control.value if control.kind == SET_THROTTLE else 0.0
            record_event(engine, THROTTLED, number, NONE, host.throttle_pct)


@step
def step_ramps(engine: Engine) -> None:
    """A tick comes first in its instant, so the cap and the load that it meets are the earlier ones."""
    clock = engine.clocks[0]
    for index in range(clock.ramping):
        host = engine.hosts[engine.ramping[index]]
        governor = engine.governors[host.group]
        elapsed_ms = min(clock.tick_ms, clock.now_ms - host.commanded_ms)
        ramped = ramp_frequency(governor, host.frequency, host.throttle_pct, elapsed_ms)
        host.ramped_frequency = min(ramped, _ceiling_of(engine, host))
        host.ramping = False
        mark_dirty(engine, engine.ramping[index])
    clock.ramping, clock.ramp_ms = 0, NEVER


@hot_step
def join_ramp(engine: Engine, number: int) -> None:
    clock = engine.clocks[0]
    engine.hosts[number].ramping = True
    engine.ramping[clock.ramping] = number
    clock.ramping += 1
    if clock.ramp_ms == NEVER:
        clock.ramp_ms = clock.now_ms + clock.tick_ms - (clock.now_ms - clock.start_ms) % clock.tick_ms


@hot_step
def settle_hosts(engine: Engine) -> None:
    """Runs last in an instant, so that the order of the instant's events cannot matter."""
    clock = engine.clocks[0]
    if clock.limits_by_cap or clock.limits_by_queue:
        weigh_dirty_hosts(engine)
    if clock.limits_by_cap:
        curb_site(engine)
    for index in range(clock.dirty):
        number = engine.dirty[index]
        host = engine.hosts[number]
        host.dirty = False
        if host.gpus:
            _cap_gpus(engine, number)
        if host.controlled:
            _apply_cap(engine, number)
        host.contended = is_contended(engine, host)
        _pace_tasks(engine, host, _fair_share(engine, host) if host.contended else math.inf)
    clock.dirty = 0


@hot_step
def _ceiling_of(engine: Engine, host: Record) -> float:
    ceiling, is_curbed = own_ceiling(engine, host), engine.tallies[0].curb > 0 and demand_of(host) > 0
    return curbed_frequency(engine, host, ceiling) if is_curbed else ceiling


@step
def _cap_gpus(engine: Engine, number: int) -> None:
    host, cap_w = engine.hosts[number], curbed_gpu_cap(engine, engine.hosts[number])
    if cap_w != host.gpu_cap_w:
        host.gpu_cap_w = cap_w
        record_event(engine, GPU_CAPPED, number, NONE, cap_w)


@hot_step
def _apply_cap(engine: Engine, number: int) -> None:
    """A cap lowers the frequency at once. Only the ramp raises it again."""
    host = engine.hosts[number]
    governor, ceiling = engine.governors[host.group], _ceiling_of(engine, host)
    frequency = host.ramped_frequency = min(host.ramped_frequency, ceiling)
    if frequency != host.frequency:
        host.frequency = frequency
        record_event(engine, CHANGED_FREQUENCY, number, NONE, frequency)
    if not host.ramping and frequency != min(target_frequency(governor, host.throttle_pct), ceiling):
        join_ramp(engine, number)


@step
def _fair_share(engine: Engine, host: Record) -> float:
    """The most that one task gets. As in OpenDC, what small demands leave is split evenly among the rest."""
    capacity_mhz = engine.curves[engine.clocks[0].curve_row, host.type].capacity_mhz
    share_mhz = capacity_mhz / host.running
    while True:
        left_mhz, hungry, slot = capacity_mhz, 0, host.first_task
        while slot != NONE:
            task = engine.tasks[slot]
            if task.usage_mhz > share_mhz:
                hungry += 1
            else:
                left_mhz -= task.usage_mhz
            slot = task.next
        if not hungry or left_mhz / hungry <= share_mhz:
            return share_mhz
        share_mhz = left_mhz / hungry


@hot_step
def _pace_tasks(engine: Engine, host: Record, share_mhz: float) -> None:
    sharing_jobs = host.running if engine.clocks[0].per_job else 1
    slot, slowdown = host.first_task, 1.0
    if host.gpu_cap_w > 0:
        uncapped_w = uncapped_gpu_power(engine.curves[engine.clocks[0].curve_row, host.gpu_type], host)
        slowdown = gpu_slowdown(uncapped_w, host.gpu_cap_w, engine.governors[host.group].cap_exponent)
    while slot != NONE:
        task = engine.tasks[slot]
        rate = progress_rate(host.frequency, task.sensitivity, sharing_jobs)
        if task.usage_mhz > share_mhz:
            rate *= share_mhz / task.usage_mhz
        if task.gpus:  # It goes at the pace of whichever is slowed more.
            rate = min(rate, 1 / slowdown / max(sharing_jobs, 1))
        if rate != task.rate:
            change_rate(engine, slot, rate)
        slot = task.next
