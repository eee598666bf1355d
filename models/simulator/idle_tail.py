"""What a site goes on drawing once its work is done."""

import numpy as np
import pyarrow as pa

from ..inputs.tables import table_of
from ..outputs.results import IDLE_TAIL, SCHEMAS
from .hardware.curves import Curves
from .hardware.node import FLOOR_W, governors_of
from .layout import NEVER
from .simulator import Simulator


def idle_tail(simulator: Simulator, curves: Curves, from_ms: int) -> pa.Table:
    """What the empty site would draw and emit from a time on, as a step function."""
    fleet, hosts = simulator.fleet, simulator.hosts
    idle_w = curves.table["idle_w"][-1][hosts["type"]]
    clip_w = hosts["cap_w"] + governors_of(simulator.frequency_controls())["headroom_w"][hosts["group"]]
    idle_w = np.where(hosts["controlled"], np.minimum(np.maximum(idle_w, FLOOR_W), clip_w), idle_w)
    cluster_w = np.bincount(fleet.group_clusters[hosts["group"]], idle_w * ~hosts["retired"])
    cluster_w += curves.overhead_w[-1]
    times_ms = np.unique(
        np.concatenate([[from_ms], *(t.changes(from_ms, NEVER) for t in fleet.carbon.values())])
    )
    rates = [
        watts / 1000 * fleet.carbon[name].just_before(times_ms + 1)
        for name, watts in zip(fleet.clusters, cluster_w, strict=True)
        if name in fleet.carbon
    ]
    return table_of(
        SCHEMAS[IDLE_TAIL],
        timestamp=times_ms,
        power_draw=float(cluster_w.sum()),
        carbon_per_hour=np.sum(rates, axis=0) if rates else None,
    )
