"""Joulie's node model: how caps and throttles set a host's frequency, its power and its tasks' speed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...jit import Array, Record, hot_step, record_type
from ...site.topology import FrequencyControl
from .curves import demand_of, dynamic_power, load_of
from .gpu import gpu_power

FLOOR_W = 20.0
MIN_RAMP_MS = 50
_SETTLED = 1e-9  # A ramp in small steps nears its target without ever reaching it.

GOVERNOR = record_type(
    beta="f8",
    min_frequency="f8",  # Frequencies are fractions of the maximum.
    cap_min_w="f8",
    cap_max_w="f8",
    headroom_w="f8",  # Infinite without the final clip.
    ramp_ms="f8",
    cap_exponent="f8",  # Of its GPUs.
)


class NodePower(NamedTuple):
    power_w: float
    unclipped_w: float
    frequency: float
    saturated: bool  # Even the lowest frequency draws more than the cap.


def governors_of(controls: Sequence[FrequencyControl], cap_exponents: Array = 0.0) -> Array:
    rows = [
        (
            control.beta_freq if control.beta_freq > 0 else 1.0,
            control.f_min_mhz / control.f_max_mhz,
            control.rapl_cap_min_w,
            control.rapl_cap_max_w,
            math.inf if control.rapl_head_w is None else control.rapl_head_w,
            max(control.dvfs_ramp_ms, MIN_RAMP_MS),
            0.0,
        )
        for control in controls
    ]
    governors = np.array(rows, GOVERNOR)
    governors["cap_exponent"] = cap_exponents
    return governors


@hot_step
def clamp_cap(governor: Record, cap_w: float) -> float:
    return min(max(cap_w, governor.cap_min_w), governor.cap_max_w)


@hot_step
def frequency_ceiling(governor: Record, idle_w: float, dynamic_w: float, cap_w: float) -> float:
    """The highest frequency that keeps a host within its cap, or else the lowest that it has."""
    if dynamic_w <= 0 or idle_w + dynamic_w <= cap_w:
        return 1.0
    if cap_w <= idle_w:
        return governor.min_frequency
    return max(governor.min_frequency, ((cap_w - idle_w) / dynamic_w) ** (1 / governor.beta))


@hot_step
def power_share(governor: Record, frequency: float) -> float:
    """The part of its dynamic power that a host draws at a frequency."""
    return 1.0 if frequency == 1 else frequency**governor.beta


@hot_step
def evaluate_node(curve: Record, governor: Record, load: float, frequency: float, cap_w: float) -> NodePower:
    """One power evaluation, under a cap that is already clamped."""
    dynamic_w = dynamic_power(curve, load)
    power_w = max(curve.idle_w + dynamic_w * power_share(governor, frequency), FLOOR_W)
    saturated = False
    if power_w > cap_w:
        frequency = min(frequency, frequency_ceiling(governor, curve.idle_w, dynamic_w, cap_w))
        power_w = curve.idle_w + dynamic_w * power_share(governor, frequency)
        saturated = power_w > cap_w and (frequency <= governor.min_frequency or dynamic_w <= 0)
    return NodePower(min(power_w, cap_w + governor.headroom_w), power_w, frequency, saturated)


@hot_step
def node_power(curves: Array, governors: Array, host: Record) -> NodePower:
    """Of the whole host, under a row of curves. It also sets the host's `gpu_w`, which is a part of that."""
    curve = curves[host.type]
    if host.gpus:
        is_off = host.asleep or (host.retired and not host.running)
        host.gpu_w = 0.0 if is_off else gpu_power(curves[host.gpu_type], host)
    return host_power(curve, governors, host, load_of(curve, demand_of(host)))


@hot_step
def host_power(curve: Record, governors: Array, host: Record, load: float) -> NodePower:
    """With the host's `gpu_w` as it stands. A cap on the host leaves the CPUs what the GPUs do not take."""
    if host.retired and not host.running:
        return NodePower(0.0, 0.0, 1.0, False)
    if host.asleep:
        return NodePower(host.sleep_w, host.sleep_w, 1.0, False)
    if host.controlled:
        node = evaluate_node(curve, governors[host.group], load, host.frequency, host.cap_w - host.gpu_w)
        power_w = node.unclipped_w if host.gpus else node.power_w  # Joulie's clip knows no GPUs.
        return NodePower(power_w + host.gpu_w, node.unclipped_w + host.gpu_w, node.frequency, node.saturated)
    power_w = curve.idle_w + dynamic_power(curve, load) + host.gpu_w
    return NodePower(power_w, power_w, 1.0, False)


@hot_step
def target_frequency(governor: Record, throttle_pct: float) -> float:
    return max(1 - throttle_pct / 100, governor.min_frequency)


@hot_step
def ramp_frequency(governor: Record, frequency: float, throttle_pct: float, elapsed_ms: float) -> float:
    """The frequency after one step toward a throttle."""
    target = 1 - throttle_pct / 100
    frequency += (target - frequency) * min(1.0, elapsed_ms / governor.ramp_ms)
    if abs(target - frequency) < _SETTLED:
        frequency = target
    return min(max(frequency, governor.min_frequency), 1.0)


@hot_step
def throttle_of(frequency: float) -> int:
    """Whole percent, with halves rounded up."""
    return math.floor((1 - frequency) * 100 + 0.5)


@hot_step
def progress_rate(frequency: float, sensitivity: float, sharing_jobs: int) -> float:
    """A task's speed, as a fraction of its speed alone at full frequency."""
    return (1 - (1 - frequency) * sensitivity) / max(1, sharing_jobs)


@hot_step
def remaining_lifetime(work_left: float, rate: float) -> float:
    return work_left / rate
