"""The site's hardware, and its power curves."""

from typing import Any

import numpy as np

from ...formats.run.reader import Run
from ...models.outputs import results
from ...models.site.power_curves import power_at
from ...models.site.topology import PowerModel, Topology

MAX_CURVES = 7  # The page says so where a run has more.
_LOADS = np.linspace(0, 1, 101)


def read_topologies(run: Run) -> tuple[Topology, Topology] | None:
    """As configured and as calibrated. None before the first window."""
    configured, calibrated = map(run.document, (results.CONFIGURED_TOPOLOGY, results.CALIBRATED_TOPOLOGY))
    if configured is None:
        return None
    return Topology.model_validate(configured), Topology.model_validate(calibrated or configured)


def site_figures(configured: Topology, calibrated: Topology) -> dict[str, Any]:
    curves: dict[str, dict[str, Any]] = {}
    # A stream replaces the two files one after the other, so for an instant their groups may differ.
    for given, learned in zip(configured.hosts(), calibrated.hosts(), strict=False):
        models = given.cpu_power_model, learned.cpu_power_model
        key = "".join(model.model_dump_json() for model in models)
        curve = curves.setdefault(key, {"groups": [], "hosts": 0, "models": models})
        curve["groups"].append(given.name)
        curve["hosts"] += given.count
    largest = sorted(curves.values(), key=lambda curve: -curve["hosts"])[:MAX_CURVES]
    return {
        "hosts": configured.total_hosts,
        "cores": configured.total_cores,
        "gpus": sum(host.count * host.gpus for host in configured.hosts()),
        "groups": list(dict.fromkeys(host.name for host in configured.hosts())),
        "overhead_w": [_overhead_w(configured), _overhead_w(calibrated)],
        "curves": {"count": len(curves), "rows": [_curve(**curve) for curve in largest]},
    }


def _overhead_w(topology: Topology) -> float:
    return sum(cluster.overhead_w or 0 for cluster in topology.clusters)


def _curve(groups: list[str], hosts: int, models: tuple[PowerModel, PowerModel]) -> dict[str, Any]:
    """Watts at each whole percent of load."""
    configured_w, learned_w = (power_at(model, _LOADS).round(2).tolist() for model in models)
    return {
        "groups": list(dict.fromkeys(groups)),
        "hosts": hosts,
        "configured_w": configured_w,
        "learned_w": None if learned_w == configured_w else learned_w,
    }
