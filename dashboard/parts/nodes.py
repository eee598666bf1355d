"""Each node's meter against the model: the map, one node's history, and the points under the curves."""

from typing import Any

import numpy as np

from ...models.site.topology import Topology
from ..columns import Values, packed
from .node_hours import NodeHours

_MAX_POINTS = 1200
_UNKNOWN_GROUP = "No longer in the topology"


def node_map(hours: NodeHours, topology: Topology) -> dict[str, Any]:
    """Means over the hours in which a node was metered, so that a silence does not pass for a low draw."""
    weights = np.where(np.isnan(hours.metered_w), 0, hours.lengths_ms[:, None])
    metered_ms = weights.sum(0)

    def mean(values: Values) -> str:
        return packed((np.nan_to_num(values) * weights).sum(0) / np.where(metered_ms, metered_ms, np.nan))

    by_host = topology.groups_by_host()
    groups: dict[str, list[int]] = {}
    for number, name in enumerate(hours.names):
        groups.setdefault(by_host[name].name if name in by_host else _UNKNOWN_GROUP, []).append(number)
    # The curves are the CPUs' alone, and a node's meter holds its GPUs too.
    with_gpus = {group.name for group in topology.hosts() if group.gpus}
    plain = {name: numbers for name, numbers in groups.items() if name not in {*with_gpus, _UNKNOWN_GROUP}}
    return {
        **_extent(hours),
        "names": hours.names,
        "groups": list(groups.items()),
        "metered_w": mean(hours.metered_w),
        "model_w": mean(hours.model_w),
        "load": mean(hours.load),
        "points": {
            name: _points(hours, numbers, _MAX_POINTS // len(plain) + 1) for name, numbers in plain.items()
        },
    }


def _points(hours: NodeHours, numbers: list[int], most: int) -> dict[str, str]:
    """Hours at even ranks of load, so that rare loads show and the same run gives the same picture."""
    load, metered_w = hours.load[:, numbers].ravel(), hours.metered_w[:, numbers].ravel()
    known = np.flatnonzero(~np.isnan(load + metered_w))
    ranks = np.linspace(0, len(known) - 1, min(most, len(known))).astype(int)
    chosen = known[np.argsort(load[known], kind="stable")[ranks]]
    return {"load": packed(load[chosen]), "metered_w": packed(metered_w[chosen])}


def node_histories(hours: NodeHours, names: list[str] | None = None) -> dict[str, Any]:
    """Each line holds the hours of the first node, then those of the second, and so on."""
    names = hours.names if names is None else [name for name in names if name in hours.names]
    numbers = slice(None) if names is hours.names else [hours.names.index(name) for name in names]
    lines = {"metered_w": hours.metered_w, "model_w": hours.model_w, "load": hours.load}
    return {
        **_extent(hours),
        "names": names,
        "ends_ms": hours.ends_ms.tolist(),
        **{key: packed(values[:, numbers].T) for key, values in lines.items()},
    }


def _extent(hours: NodeHours) -> dict[str, Any]:
    return {"begin_ms": int(hours.begins_ms[0]), "end_ms": int(hours.ends_ms[-1]), "is_cut": hours.is_cut}
