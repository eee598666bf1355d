"""Text that identifies hardware in stored state, and so must stay the same when a model gains a field."""

from typing import Any

from pydantic import BaseModel

from .parts import Gpu
from .topology import Host

# The fields of format 1, which keys always spell out. Later ones appear only where they are not the default.
_FIRST_FIELDS = {
    "Cpu": "core_count core_speed count vendor model_name arch",
    "Memory": "memory_size memory_speed vendor model_name arch",
    "PowerModel": "model_type idle_power max_power power calibration_factor asym_util dvfs alpha_util points",
    "FrequencyControl": "beta_freq f_min_mhz f_max_mhz rapl_cap_min_w rapl_cap_max_w rapl_head_w "
    "dvfs_ramp_ms cap_watts",
    "Host": "name count cpu memory cpu_power_model frequency_control labels gpu gpu_power_model "
    "cpu_distribution_policy gpu_distribution_policy",
    "PowerSource": "name carbon_trace_path overhead_watts max_power vendor model_name arch",
    "Cluster": "name hosts power_source count battery",
    "Topology": "clusters",
}


def stable_json(model: BaseModel, include: set[str] | None = None) -> str:
    """The same whether or not the model's author spelled its defaults out."""
    return model.model_dump_json(include=include, exclude=_later_defaults(model))


def type_key(host: Host) -> str:
    """Hosts with the same key have the same power curve. A name alone makes no other hardware."""
    return stable_json(host, {"cpu", "memory", "cpu_power_model", "labels"})


def gpu_key(host: Host) -> str:
    """The same for GPUs."""
    return f"GPU {Gpu.model_validate(host.gpu).model_name or ''} {stable_json(host.gpu_model)}"


def _later_defaults(value: Any) -> dict[Any, Any]:
    if isinstance(value, list):
        return {index: inner for index, item in enumerate(value) if (inner := _later_defaults(item))}
    if not isinstance(value, BaseModel):
        return {}
    first, found = _FIRST_FIELDS.get(type(value).__name__, "").split(), {}
    for name, field in type(value).model_fields.items():
        item = getattr(value, name)
        if name not in first and item == field.get_default(call_default_factory=True):
            found[name] = True
        elif inner := _later_defaults(item):
            found[name] = inner
    return found
