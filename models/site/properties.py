"""Dotted paths within a host, such as `cpu.coreSpeed`, as the grid and scenarios use them."""

from collections.abc import Callable
from typing import Any

from ..errors import InputError, suggestion, validated
from ..limits import MAX_HOSTS
from .hostlist import compress
from .parts import GpuControl
from .topology import FrequencyControl, Host, Topology

SCHEDULE_PROPERTIES = ("count", "cpu.coreCount", "cpu.count", "memory.memorySize")
_WHOLE_NUMBERS = (*SCHEDULE_PROPERTIES, "frequencyControl.dvfsRampMs", "gpu.count")
_PARTS = ("cpu", "memory", "cpuPowerModel", "frequencyControl", "gpu", "gpuPowerModel", "gpuControl")
_MODEL_TYPE = "cpuPowerModel.modelType"
_RANGE = ("cpuPowerModel.idlePower", "cpuPowerModel.maxPower")  # OpenDC wants these in every model.
_OTHER_MODEL_KEYS = {"asymptotic": "cpuPowerModel.dvfs", "interpolated": "cpuPowerModel.points"}
_CONTROL_PROPERTIES = [f"frequencyControl.{field.alias}" for field in FrequencyControl.model_fields.values()]


def numeric_properties(host: Host) -> list[str]:
    """The paths of the numbers that have an effect on this host."""
    model = [f"cpuPowerModel.{key}" for key in host.cpu_power_model.parameters]
    return [*SCHEDULE_PROPERTIES, "cpu.coreSpeed", *model, *_CONTROL_PROPERTIES]


def _gpu_properties(host: Host) -> list[str]:
    if not host.gpus:
        return ["gpu.count"]
    model = [f"gpuPowerModel.{key}" for key in host.gpu_model.parameters]
    return ["gpu.count", *model, "gpuControl.capWatts", "gpuControl.capExponent"]


def require_property(host: Host, path: str, source: str, with_gpus: bool = False) -> None:
    known = numeric_properties(host) + (_gpu_properties(host) if with_gpus else [])
    if path not in known:
        raise InputError(
            f"{source}: host {host.name} ({host.cpu_power_model.model_type} model) has no numeric property "
            f"{path!r}; {suggestion(path, known)}"
        )


def get_property(host: Host, path: str) -> Any:
    value = host.model_dump() | {
        "frequencyControl": host.control.model_dump(),
        "gpu": {"count": host.gpus},
        "gpuPowerModel": host.gpus and host.gpu_model.model_dump(),
        "gpuControl": (host.gpu_control or GpuControl()).model_dump(),
    }
    for key in path.split("."):
        value = value[key]
    return value


def with_properties(host: Host, values: dict[str, Any], source: str) -> Host:
    """A copy with each path set. Counts and sizes are rounded to whole numbers.

    A group with names loses its last ones to a lower count, and gains made-up ones with a higher.
    """
    document = host.model_dump(exclude_unset=True)
    for path, value in values.items():
        *parents, key = path.split(".")
        part = document
        for parent in parents:
            part[parent] = dict(part.get(parent) or _implied(host, parent))
            part = part[parent]
        rounds = path in _WHOLE_NUMBERS and isinstance(value, float) and abs(value) < 2**62
        part[key] = int(value + 0.5) if rounds else value
    if host.names and isinstance(count := document.get("count"), int) and 0 < count <= MAX_HOSTS:
        added = (f"{host.name}-new-{number}" for number in range(1, count - host.count + 1))
        document["names"] = (
            host.names if count == host.count else compress([*host.node_names[:count], *added])
        )
    return validated(Host, document, f"{source}: host {host.name}")


def with_checked_properties(host: Host, values: dict[str, Any], source: str) -> Host:
    """Like `with_properties` for paths that a user wrote: each is a whole part, or has an effect."""
    for path in values:
        if (part := path.partition(".")[0]) != path and part in values:
            raise InputError(f"{source}: {path} is set beside all of {part}; give only one of them")
    # A new type of model may be valid only with its other keys, so these are checked against the result.
    retyped = [
        path for path in values if _MODEL_TYPE in values and path.rpartition(".")[0] == "cpuPowerModel"
    ]
    _require_effect(host, [path for path in values if path not in retyped], source)
    changed = with_properties(host, values, source)
    _require_effect(changed, [path for path in retyped if path not in (_MODEL_TYPE, *_RANGE)], source)
    return changed


def _require_effect(host: Host, paths: list[str], source: str) -> None:
    for path in paths:
        if path not in (*_PARTS, _OTHER_MODEL_KEYS.get(host.cpu_power_model.model_type)):
            require_property(host, path, source, with_gpus=True)


def scaled(host: Host, factors: dict[str, float], source: str) -> Host:
    for path in factors:
        require_property(host, path, source, with_gpus=True)
        if get_property(host, path) is None:
            raise InputError(f"{source}: {path} is null on host {host.name}, so it cannot be scaled")
    values = {path: get_property(host, path) * factor for path, factor in factors.items()}
    return with_properties(host, values, source)


def _implied(host: Host, key: str) -> dict[str, Any]:
    if key == "gpuPowerModel":
        return host.gpu_model.model_dump(exclude_unset=True)
    return host.cpu_power_model.model_dump(exclude_unset=True) if key == "cpuPowerModel" else {}


def map_hosts(topology: Topology, change: Callable[[Host], Host], source: str) -> Topology:
    """A copy in which each host group has gone through `change`."""
    document = topology.as_written()
    for cluster, written in zip(topology.clusters, document["clusters"], strict=True):
        written["hosts"] = [change(host) for host in cluster.hosts]
    return validated(Topology, document, source)
