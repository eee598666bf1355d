"""Controls as the engine takes them."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import suggestion
from ..site.parts import GpuControl
from .hardware.fleet import Fleet
from .layout import CONTROL, NONE, RESET, SET_CAP, SET_GPU_CAP, SET_THROTTLE

NO_ORDERS = np.zeros(0, CONTROL)
Order = tuple[int, int, int, float]
_KINDS = {"cap_w": SET_CAP, "throttle_pct": SET_THROTTLE, "gpu_cap_w": SET_GPU_CAP}


def orders_of(controls: pa.Table, fleet: Fleet, stays_controlled: bool) -> NDArray[np.void]:
    """CONTROL records. Those for hosts that this fleet lacks are left out: a scenario may have fewer."""
    orders: list[Order] = []
    for row in controls.to_pylist():
        hosts = hosts_named(fleet, row["node"], row["group"])
        if given := [(kind, row[name]) for name, kind in _KINDS.items() if row[name] is not None]:
            numbers = [NONE] if row["node"] is None and row["group"] is None else hosts
            orders += [(row["time_ms"], number, *given[0]) for number in numbers]
        else:
            orders += written_caps(fleet, hosts, row["time_ms"], stays_controlled)
    return np.array(orders, CONTROL)


def hosts_named(fleet: Fleet, node: str | None, group: str | None) -> list[int]:
    if node is not None:
        return [fleet.host_numbers[node]] if node in fleet.host_numbers else []
    chosen = np.array([group in (None, each.host.name) for each in fleet.groups])
    return np.flatnonzero(chosen[fleet.host_groups]).tolist()


def written_caps(fleet: Fleet, hosts: list[int], time_ms: int, stays_controlled: bool) -> list[Order]:
    """The orders that give these hosts the caps of the fleet's topology, and no throttle."""
    groups, orders = [group.host for group in fleet.groups], []
    caps_w = [host.control.cap_watts if host.frequency_control or stays_controlled else 0 for host in groups]
    for number, group in zip(hosts, fleet.host_groups[hosts].tolist(), strict=True):
        orders.append((time_ms, number, RESET, caps_w[group]))
        if fleet.group_gpus[group]:
            orders.append(
                (time_ms, number, SET_GPU_CAP, (groups[group].gpu_control or GpuControl()).cap_watts or 0)
            )
    return orders


def refusal_of(control: dict[str, Any], hosts: list[int], fleet: Fleet) -> str | None:
    """Why a CONTROLS row, which names these hosts, has no effect."""
    node, group = control["node"], control["group"]
    if node is not None and not hosts:
        return f"there is no host {node!r}; {suggestion(node, fleet.host_numbers)}"
    if not hosts:
        known = [each.host.name for each in fleet.groups]
        return f"there is no host group {group!r}; {suggestion(group, known)}"
    if control["gpu_cap_w"] and not fleet.group_gpus[fleet.host_groups[hosts]].any():
        return f"{node or group or 'the site'} has no GPUs to cap"
    return None
