"""What a site goes on drawing once its work is done."""

import numpy as np
import pyarrow as pa

from ..inputs.tables import table_of
from ..outputs.results import IDLE_TAIL, SCHEMAS
from ..site.plant import Plant
from .hardware.curves import Curves
from .hardware.node import FLOOR_W, governors_of
from .layout import NEVER
from .power.facility import rate_changes
from .simulator import Simulator


def idle_tail(simulator: Simulator, curves: Curves, from_ms: int, plant: Plant) -> pa.Table:
    """What the empty site would draw, emit and cost from a time on, as a step function."""
    fleet, hosts = simulator.fleet, simulator.hosts
    idle_w = curves.table["idle_w"][-1][hosts["type"]]
    clip_w = hosts["cap_w"] + governors_of(simulator.frequency_controls())["headroom_w"][hosts["group"]]
    idle_w = np.where(hosts["controlled"], np.minimum(np.maximum(idle_w, FLOOR_W), clip_w), idle_w)
    cluster_w = np.bincount(fleet.group_clusters[hosts["group"]], idle_w * ~hosts["retired"])
    cluster_w += curves.overhead_w[-1]
    times_ms = np.union1d([from_ms], rate_changes(fleet, plant, from_ms, NEVER))
    site_w = np.full(len(times_ms), cluster_w.sum())
    facility_w = plant.draws(times_ms + 1, site_w)
    pue = np.divide(facility_w, site_w, out=np.ones(len(site_w)), where=(facility_w > 0) & (site_w > 0))
    price = fleet.site.price
    rates = [
        pue * watts / 1000 * fleet.carbon[name].just_before(times_ms + 1)
        for name, watts in zip(fleet.clusters, cluster_w, strict=True)
        if name in fleet.carbon
    ]
    return table_of(
        SCHEMAS[IDLE_TAIL],
        timestamp=times_ms,
        power_draw=site_w,
        facility_power=facility_w,
        cost_per_hour=price and pue * site_w / 1000 * price.just_before(times_ms + 1),
        carbon_per_hour=np.sum(rates, axis=0) if rates else None,
    )
