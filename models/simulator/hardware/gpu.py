"""A host's GPUs: their load, their watts, and what a cap does to both and to their tasks."""

from ...jit import Record, hot_step
from ..layout import MILLICORES
from .curves import dynamic_power


@hot_step
def active_gpus(host: Record) -> float:
    """A measurement is the mean of all. Otherwise the allocated ones share their tasks' load."""
    return (host.gpus if host.gpu_measured else min(host.reserved_gpus, host.gpus)) / MILLICORES


@hot_step
def gpu_load_of(host: Record) -> float:
    """Of its active GPUs."""
    if host.gpu_measured:
        return host.gpu_measured_load
    return min(host.gpu_demand / host.reserved_gpus, 1.0) if host.reserved_gpus else 0.0


@hot_step
def gpu_demand_of(task: Record) -> int:
    return int(task.gpus * task.gpu_load + 0.5)


@hot_step
def load_gpus(host: Record, task: Record, load: float) -> None:
    """For a running task."""
    host.gpu_demand -= gpu_demand_of(task)
    task.gpu_load = load
    host.gpu_demand += gpu_demand_of(task)


@hot_step
def capped(power_w: float, cap_w: float) -> float:
    return min(power_w, cap_w) if cap_w > 0 else power_w


@hot_step
def uncapped_gpu_power(curve: Record, host: Record) -> float:
    """Of one active GPU."""
    return curve.idle_w + dynamic_power(curve, gpu_load_of(host))


@hot_step
def gpu_power(curve: Record, host: Record) -> float:
    active = active_gpus(host)
    idle_w = (host.gpus / MILLICORES - active) * capped(curve.idle_w, host.gpu_cap_w)
    return idle_w + active * capped(uncapped_gpu_power(curve, host), host.gpu_cap_w)


@hot_step
def gpu_slowdown(uncapped_w: float, cap_w: float, cap_exponent: float) -> float:
    """How many times as long a task takes."""
    return (uncapped_w / cap_w) ** cap_exponent if 0 < cap_w < uncapped_w else 1.0
