"""How long hosts spent at each load, from which the energy under any other curve follows at little cost."""

from typing import NamedTuple

import numpy as np

from ..jit import Array, Record, hot_step, kernel, record_type, step
from ..rules import Rules
from ..simulator.hardware.curves import Curves, demand_of, dynamic_power, load_of
from ..simulator.hardware.gpu import active_gpus, gpu_load_of, gpu_power, gpu_slowdown, uncapped_gpu_power
from ..simulator.hardware.node import frequency_ceiling, power_share, progress_rate, target_frequency
from ..simulator.layout import MILLICORES
from ..simulator.power.playback import HOST_FIELDS, TASK_FIELDS, apply_event, copy_fields
from ..simulator.trace import Trace

STEPS = 100  # Time at a load between two steps is shared by both, which is exact for a learned curve.
CAP_IN_REACH = 1.5  # A cap below this multiple of a host's maximum might bind under another curve.

# By host type and step of load. `free_s` is weighted by the share of its dynamic power that a host drew.
# Under a cap in reach, `work_s` is the time at full speed, and weighs the three settings after it.
# `fixed_j` is drawn under any curve, and `beside_w` by the CPUs beside each GPU, for as long as it works.
PROFILE = record_type(
    on_s="f8",
    free_s="f8",
    delay_s="f8",
    work_s="f8",
    cap_w="f8",
    ceiling="f8",
    sensitivity="f8",
    fixed_j="f8",
    beside_w="f8",
    hosts="f8",  # For GPUs: the part of a host that each stands for.
)
# How a type answers a cap under one model: its governor, and a factor on its tasks' sensitivity.
RESPONSE = record_type(beta="f8", min_frequency="f8", cap_exponent="f8", sensitivity="f8", of_gpus="?")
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
    is_limited: bool


def empty_profile(types: int) -> Array:
    return np.zeros((types, STEPS + 1), PROFILE)


def add_trace(profile: Array, trace: Trace, curves: Curves, rules: Rules, moment_ms: int) -> Array:
    """Adds a trace's time. Returns the profile of one second as it was just before `moment_ms`."""
    hosts, moment = copy_fields(trace.hosts, _HOST), empty_profile(len(profile))
    hosts["since_ms"] = trace.begin_ms
    tasks = copy_fields(trace.tasks, _TASK)
    response = float(rules.cpu_sensitivity), rules.limit_by == "cap"
    profiling = _Profiling(hosts, tasks, trace.events, trace.governors, curves.table[-1], *response)
    _profile_events(profiling, profile, moment, moment_ms, trace.end_ms)
    return moment


def outcomes_of(profile: Array, models: Curves, responses: Array) -> Array:
    """An OUTCOME of the hosts for each row of `models`. `responses` are by model and type."""
    outcomes = np.zeros(len(models.table), OUTCOME)
    _evaluate(profile, models.table, responses, outcomes)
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
    if host.asleep:
        profile[host.type, 0].fixed_j += host.sleep_w * seconds
        return
    curve, governor = profiling.curves[host.type], profiling.governors[host.group]
    load, sensitivity = (
        load_of(curve, demand_of(host)),
        profiling.sensitivity * (stretches and host.running > 0),
    )
    dynamic_w = dynamic_power(curve, load) if host.controlled or host.gpus else 0.0
    cap_w, ceiling = host.cap_w, target_frequency(governor, host.throttle_pct)
    if host.gpus:
        beside_w = dynamic_w * power_share(governor, host.frequency)
        _add_gpus(profiling, profile, host, seconds, stretches and host.running > 0, beside_w)
        cap_w -= gpu_power(profiling.curves[host.gpu_type], host)
    if profiling.is_limited and host.frequency < ceiling:  # The site's limit is a cap at what it now draws.
        cap_w = min(cap_w, curve.idle_w + dynamic_w * power_share(governor, host.frequency))
    is_in_reach = host.controlled and (cap_w < CAP_IN_REACH * curve.max_w or ceiling < 1)
    for entry, share in _entries(profile, host.type, load):
        entry.on_s += share * seconds
        if is_in_reach:
            work_s = share * seconds * progress_rate(host.frequency, sensitivity, 1)
            entry.work_s += work_s
            entry.delay_s += share * seconds - work_s
            entry.cap_w += work_s * min(cap_w, 2 * CAP_IN_REACH * curve.max_w)
            entry.ceiling += work_s * ceiling
            entry.sensitivity += work_s * sensitivity
        else:
            entry.free_s += share * seconds * power_share(governor, host.frequency)


@step
def _add_gpus(
    profiling: _Profiling, profile: Array, host: Record, seconds: float, stretches: bool, beside_w: float
) -> None:
    curve, active = profiling.curves[host.gpu_type], active_gpus(host)
    exponent = profiling.governors[host.group].cap_exponent if stretches else 0.0
    slowdown = gpu_slowdown(uncapped_gpu_power(curve, host), host.gpu_cap_w, exponent)
    profile[host.gpu_type, 0].on_s += (host.gpus / MILLICORES - active) * seconds
    for entry, share in _entries(profile, host.gpu_type, gpu_load_of(host)):
        entry.on_s += share * active * seconds
        if host.gpu_cap_w > 0 and active:
            work_s = share * active * seconds / slowdown
            entry.work_s += work_s
            entry.delay_s += share * seconds - work_s / active
            entry.hosts += work_s / active
            entry.cap_w += work_s * host.gpu_cap_w
            entry.sensitivity += work_s * stretches
            entry.beside_w += work_s * beside_w / active
        else:
            entry.free_s += share * active * seconds


@hot_step
def _entries(profile: Array, kind: int, load: float) -> tuple[tuple[Record, float], tuple[Record, float]]:
    place = load * STEPS
    low = min(int(place), STEPS - 1)
    return (profile[kind, low], low + 1 - place), (profile[kind, low + 1], place - low)


@kernel
def _evaluate(profile: Array, models: Array, responses: Array, outcomes: Array) -> None:
    for model in range(len(models)):
        for kind in range(len(profile)):
            for place in range(STEPS + 1):
                entry, outcome = profile[kind, place], outcomes[model]
                outcome.joules += entry.fixed_j
                if entry.on_s > 0:
                    _add_entry(outcome, entry, models[model, kind], responses[model, kind], place / STEPS)


@step
def _add_entry(outcome: Record, entry: Record, curve: Record, response: Record, load: float) -> None:
    dynamic_w = dynamic_power(curve, load)
    outcome.joules += curve.idle_w * entry.on_s + dynamic_w * entry.free_s
    if entry.work_s <= 0:
        return
    cap_w, sensitivity = entry.cap_w / entry.work_s, entry.sensitivity / entry.work_s
    if response.of_gpus:
        slowdown = gpu_slowdown(curve.idle_w + dynamic_w, cap_w, response.cap_exponent * sensitivity)
        delay_s = entry.hosts * (slowdown - 1)
        outcome.joules += min(dynamic_w, cap_w - curve.idle_w) * entry.work_s * slowdown
        outcome.joules += entry.beside_w / entry.hosts * (delay_s - entry.delay_s)
        outcome.delay_s += delay_s
    else:
        frequency = min(
            frequency_ceiling(response, curve.idle_w, dynamic_w, cap_w), entry.ceiling / entry.work_s
        )
        seconds = entry.work_s / progress_rate(frequency, sensitivity * response.sensitivity, 1)
        outcome.joules += dynamic_w * power_share(response, frequency) * seconds
        outcome.delay_s += seconds - entry.work_s
