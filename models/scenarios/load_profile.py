"""How long hosts spent at each load, from which the energy under any other curve follows at little cost."""

from typing import NamedTuple

import numpy as np

from ..jit import Array, Record, hot_step, kernel, record_type, step
from ..simulator.hardware.curves import Curves, demand_of, dynamic_power, load_of
from ..simulator.hardware.node import frequency_ceiling, power_share, progress_rate, target_frequency
from ..simulator.power.playback import HOST_FIELDS, TASK_FIELDS, apply_event, copy_fields
from ..simulator.trace import Trace

STEPS = 100  # Time at a load between two steps is shared by both, which is exact for a learned curve.
CAP_IN_REACH = 1.5  # A cap below this multiple of a host's maximum might bind under another curve.

# By host type and step of load. `free_s` is weighted by the share of its dynamic power that a host drew.
# Under a cap in reach, `work_s` is the time at full speed, and weighs the three settings after it.
PROFILE = record_type(
    on_s="f8", free_s="f8", delay_s="f8", work_s="f8", cap_w="f8", ceiling="f8", sensitivity="f8"
)
OUTCOME = record_type(joules="f8", delay_s="f8")
_HOST = record_type(**HOST_FIELDS, since_ms="i8")
_TASK = record_type(**TASK_FIELDS)


class _Profiling(NamedTuple):
    hosts: Array
    tasks: Array
    events: Array
    governors: Array
    curves: Array
    sensitivity: float


def empty_profile(types: int) -> Array:
    return np.zeros((types, STEPS + 1), PROFILE)


def add_trace(profile: Array, trace: Trace, curves: Curves, sensitivity: float, moment_ms: int) -> Array:
    """Adds a trace's time. Returns the profile of one second as it was just before `moment_ms`."""
    hosts, moment = copy_fields(trace.hosts, _HOST), empty_profile(len(profile))
    hosts["since_ms"] = trace.begin_ms
    tasks = copy_fields(trace.tasks, _TASK)
    profiling = _Profiling(hosts, tasks, trace.events, trace.governors, curves.table[-1], sensitivity)
    _profile_events(profiling, profile, moment, moment_ms, trace.end_ms)
    return moment


def outcomes_of(profile: Array, models: Curves, governors: Array) -> Array:
    """An OUTCOME of the hosts for each row of `models`. `governors` are by type."""
    outcomes = np.zeros(len(models.table), OUTCOME)
    _evaluate(profile, models.table, governors, outcomes)
    return outcomes


@kernel
def _profile_events(
    profiling: _Profiling, profile: Array, moment: Array, moment_ms: int, end_ms: int
) -> None:
    events, index = profiling.events, 0
    for until_ms in (moment_ms, end_ms):
        while index < len(events) and events[index].time_ms < until_ms:
            event = events[index]
            host = profiling.hosts[event.host]
            _add_host(profiling, profile, host, (event.time_ms - host.since_ms) * 1e-3, True)
            host.since_ms = event.time_ms
            apply_event(event, host, profiling.tasks)
            index += 1
        for host in profiling.hosts:
            _add_host(profiling, profile, host, (until_ms - host.since_ms) * 1e-3, True)
            host.since_ms = until_ms
        if until_ms == moment_ms:
            for host in profiling.hosts:
                _add_host(profiling, moment, host, 1.0, False)
        moment_ms = -1


@hot_step
def _add_host(profiling: _Profiling, profile: Array, host: Record, seconds: float, stretches: bool) -> None:
    if seconds <= 0 or (host.retired and not host.running):
        return
    curve, governor = profiling.curves[host.type], profiling.governors[host.group]
    place = load_of(curve, demand_of(host)) * STEPS
    low = min(int(place), STEPS - 1)
    sensitivity = profiling.sensitivity if stretches and host.running else 0.0
    for entry, share in (
        (profile[host.type, low], low + 1 - place),
        (profile[host.type, low + 1], place - low),
    ):
        entry.on_s += share * seconds
        if host.controlled and host.cap_w < CAP_IN_REACH * curve.max_w:
            work_s = share * seconds * progress_rate(host.frequency, sensitivity, 1)
            entry.work_s += work_s
            entry.delay_s += share * seconds - work_s
            entry.cap_w += work_s * host.cap_w
            entry.ceiling += work_s * target_frequency(governor, host.throttle_pct)
            entry.sensitivity += work_s * sensitivity
        else:
            entry.free_s += share * seconds * power_share(governor, host.frequency)


@kernel
def _evaluate(profile: Array, models: Array, governors: Array, outcomes: Array) -> None:
    for model in range(len(models)):
        for kind in range(len(profile)):
            for place in range(STEPS + 1):
                if profile[kind, place].on_s > 0:
                    _add_entry(
                        outcomes[model],
                        profile[kind, place],
                        models[model, kind],
                        governors[kind],
                        place / STEPS,
                    )


@step
def _add_entry(outcome: Record, entry: Record, curve: Record, governor: Record, load: float) -> None:
    dynamic_w = dynamic_power(curve, load)
    outcome.joules += curve.idle_w * entry.on_s + dynamic_w * entry.free_s
    if entry.work_s > 0:
        frequency = frequency_ceiling(governor, curve.idle_w, dynamic_w, entry.cap_w / entry.work_s)
        frequency = min(frequency, entry.ceiling / entry.work_s)
        seconds = entry.work_s / progress_rate(frequency, entry.sensitivity / entry.work_s, 1)
        outcome.joules += dynamic_w * power_share(governor, frequency) * seconds
        outcome.delay_s += seconds - entry.work_s
