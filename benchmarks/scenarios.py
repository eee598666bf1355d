"""What 16 scenarios add to a whole backfill."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from shadowatt.formats.inputs.site import read_topology
from shadowatt.models import Topology

from .measure import backfill_command, median_costs, show_costs, show_target


def sixteen(workload: str, scratch: str, repeats: int) -> None:
    topology = read_topology(Path(workload, "topology.json"))
    commands = {"The baseline alone": backfill_command(workload, scratch)}
    for name, scenarios in {"16 mixed scenarios": _mixed(topology), "16 caps": _caps(topology, 16)}.items():
        path = Path(scratch, f"{name}.yaml")
        path.write_text(yaml.safe_dump({"scenarios": scenarios}))
        commands[name] = backfill_command(workload, scratch, "--scenarios", str(path))
    costs = median_costs(commands, repeats)
    show_costs(costs)
    baseline, *others = costs
    for name in others:
        show_target(f"{name}, times the baseline's time", costs[name].wall_s / costs[baseline].wall_s, most=4)


def _caps(topology: Topology, count: int) -> list[dict[str, Any]]:
    """The dearest kind of scenario: caps from 60 to 90 % of full power, which bind on most busy hosts."""
    full_w = min(host.cpu_power_model.range_w[1] for host in topology.hosts())
    caps_w = (full_w * np.linspace(0.6, 0.9, count)).round().tolist()
    return [{"name": f"cap-{cap_w:g}", "set": {"frequencyControl.capWatts": cap_w}} for cap_w in caps_w]


def _mixed(topology: Topology) -> list[dict[str, Any]]:
    throttle = {"timestamp": "2000-01-01T00:00:00Z", "action": "dvfs.set_throttle_pct"}
    return [
        *_caps(topology, 4),
        *({"name": f"throttle-{pct}", "controls": [throttle | {"throttlePct": pct}]} for pct in (10, 30)),
        *({"name": f"hosts-{factor}", "scale": {"count": factor}} for factor in (0.5, 0.7, 0.9)),
        *({"name": f"speed-{factor}", "scale": {"cpu.coreSpeed": factor}} for factor in (0.8, 1.3)),
        *({"name": policy, "policy": policy} for policy in ("MemInv", "ActiveServers")),
        {"name": "lower-idle", "scale": {"cpuPowerModel.idlePower": 0.8}},
        {"name": "cleaner-grid", "carbon": 56},
        {"name": "unchanged"},
    ]
