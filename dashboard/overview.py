"""All that the page shows of a run, other than its lines over time."""

import os
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from ..formats.run.contents import NEXT
from ..formats.run.reader import Run
from ..formats.run.summary import summarise
from ..models.outputs import results
from ..models.site.power_curves import power_at
from ..models.site.topology import PowerModel, Topology
from .revision import per_revision

# The page says so where a run has more.
MAX_ROWS = 200
MAX_CURVES = 7

_LOADS = np.linspace(0, 1, 101)
_MAX_PAYLOAD_CHARACTERS = 200


def run_name(run: Run) -> str:
    return os.path.basename(os.path.abspath(run.root.removesuffix(f"/{NEXT}")))


@per_revision
def current_summary(run: Run) -> dict[str, Any]:
    """Until a run has finished, its `summary.json` trails its tables."""
    return run.summary if run.metadata.get("finished") else summarise(run)


def read_topologies(run: Run) -> tuple[Topology, Topology] | None:
    """As configured and as calibrated. None before the first window."""
    configured, calibrated = map(run.document, (results.CONFIGURED_TOPOLOGY, results.CALIBRATED_TOPOLOGY))
    if configured is None:
        return None
    return Topology.model_validate(configured), Topology.model_validate(calibrated or configured)


def overview(run: Run) -> dict[str, Any]:
    metadata, topologies = run.metadata, read_topologies(run)
    return {
        "name": run_name(run),
        "workload": metadata.get("name"),
        "version": metadata.get("version"),
        "finished": bool(metadata.get("finished")),
        "summary": run.summary if metadata.get("finished") else summarise(run),
        "site": topologies and _site(*topologies),
        "alerts": _latest_rows(run.alerts),
        "controls": _latest_rows(run.table(results.CONTROLS_APPLIED)),
        "capped": _capped_hosts(run.table(results.NODES)),
        "rejected": _rejected(run.rejected),
    }


def _site(configured: Topology, calibrated: Topology) -> dict[str, Any]:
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


def _capped_hosts(nodes: pa.Table) -> dict[str, Any]:
    """The hosts under frequency control at the latest sample, by their cap and throttle."""
    names = ["host_name", "cap_watts", "target_throttle_pct", "power_draw", "freq_scale", "cap_saturated"]
    alike: dict[tuple[float, int], list[dict[str, Any]]] = {}
    for node in nodes.filter(nodes["cap_watts"].is_valid()).select(names).to_pylist():
        alike.setdefault((node["cap_watts"], node["target_throttle_pct"]), []).append(node)
    rows = [
        {
            "first_host": hosts[0]["host_name"],
            "hosts": len(hosts),
            "cap_watts": cap_w,
            "throttle_pct": throttle_pct,
            "power_draw": sum(host["power_draw"] for host in hosts) / len(hosts),
            "freq_scale": sum(host["freq_scale"] for host in hosts) / len(hosts),
            "saturated": sum(host["cap_saturated"] for host in hosts),
        }
        for (cap_w, throttle_pct), hosts in sorted(alike.items())[:MAX_ROWS]
    ]
    return {"count": len(alike), "rows": rows}


def _rejected(rejected: pa.Table) -> dict[str, Any]:
    latest = _latest_rows(rejected)
    for row in latest["rows"]:
        if len(row["payload"] or "") > _MAX_PAYLOAD_CHARACTERS:
            row["payload"] = row["payload"][:_MAX_PAYLOAD_CHARACTERS] + "…"
    return latest | {"sources": Counter(rejected["source"].to_pylist())}


def _latest_rows(table: pa.Table) -> dict[str, Any]:
    return {"count": len(table), "rows": table.slice(max(len(table) - MAX_ROWS, 0)).to_pylist()[::-1]}
