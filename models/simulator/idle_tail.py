"""What a site goes on drawing once its work is done."""

import numpy as np
import pyarrow as pa

from ..inputs.tables import table_of
from ..outputs.results import IDLE_TAIL, SCHEMAS
from ..site.plant import Floats, Plant
from .hardware.curves import Curves
from .hardware.node import FLOOR_W
from .layout import MILLICORES, NEVER
from .power.facility import rate_changes
from .simulator import Simulator


def idle_tail(simulator: Simulator, curves: Curves, from_ms: int, plant: Plant) -> pa.Table:
    """What the empty site would draw, emit and cost from a time on, as a step function."""
    fleet, hosts, rules = simulator.fleet, simulator.hosts, simulator.rules
    sleep_ms = np.full(len(hosts), NEVER)
    if rules.sleep_after_ms is not None:
        sleep_ms = np.where(
            hosts["asleep"], from_ms, np.maximum(hosts["idle_ms"] + rules.sleep_after_ms, from_ms)
        )
    times_ms = np.union1d(
        np.append(sleep_ms[sleep_ms < NEVER], from_ms), rate_changes(fleet, plant, from_ms, NEVER)
    )
    idle_w, on = _idle_w(simulator, curves), ~hosts["retired"]
    clusters = fleet.group_clusters[hosts["group"]]
    steps_w = np.zeros((len(times_ms) + 1, len(fleet.clusters)))
    np.add.at(steps_w, (0, clusters), idle_w * on)
    np.add.at(steps_w, (np.searchsorted(times_ms, sleep_ms), clusters), (rules.sleep_w - idle_w) * on)
    cluster_w = steps_w[:-1].cumsum(0) + curves.overhead_w[-1]
    site_w = cluster_w.sum(1)
    facility_w = plant.draws(times_ms + 1, site_w)
    pue = np.divide(facility_w, site_w, out=np.ones(len(site_w)), where=(facility_w > 0) & (site_w > 0))
    price = fleet.site.price
    rates = [
        pue * watts / 1000 * fleet.carbon[name].just_before(times_ms + 1)
        for name, watts in zip(fleet.clusters, cluster_w.T, strict=True)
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


def _idle_w(simulator: Simulator, curves: Curves) -> Floats:
    """By host, while it is awake."""
    hosts, idle_w = simulator.hosts, curves.table["idle_w"][-1]
    caps_w = np.where(hosts["gpu_cap_w"] > 0, hosts["gpu_cap_w"], np.inf)
    gpu_w = hosts["gpus"] / MILLICORES * np.minimum(idle_w[hosts["gpu_type"]], caps_w)
    clip_w = np.where(
        hosts["gpus"] > 0, np.inf, hosts["cap_w"] + simulator.governors()["headroom_w"][hosts["group"]]
    )
    own_w = idle_w[hosts["type"]]
    return gpu_w + np.where(hosts["controlled"], np.minimum(np.maximum(own_w, FLOOR_W), clip_w), own_w)
