"""What each kind of input makes of a real day whose nodes' curves are known, as in docs/accuracy.md."""

import json
import logging
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from shadowatt.models import Topology
from shadowatt.models.site.power_curves import power_at
from shadowatt.pipelines import backfill

from .ranges import KINDS, SPEED, answer_of


def table(folder: str, scratch: str) -> None:
    """`folder` has sacct.txt, topology.json, and power.csv with a column for each node."""
    logging.getLogger("shadowatt").setLevel(logging.ERROR)
    nodes = pyarrow.csv.read_csv(f"{folder}/power.csv")
    total = pa.table({"time": nodes[0], "power_w": sum(column.to_numpy() for column in nodes.columns[1:])})
    with open(f"{folder}/topology.json") as file:
        named = Topology.model_validate(json.load(file))
    nameless = named.as_written()
    for host, group in zip(nameless["clusters"][0]["hosts"], named.hosts(), strict=True):
        host["count"] = group.count
        del host["names"]
    print("| Input | MAPE | Idle, half and full load, W | Overhead, kW | Faster cores, % | Frozen MAPE |")
    print("|---" * 6 + "|")
    for kind, power, topology in zip(KINDS, [nodes, total, total], [named, named, nameless], strict=True):
        cells = _cells(f"{folder}/sacct.txt", scratch, nodes[0][len(nodes) // 2].as_py(), power, topology)
        print(f"| {' | '.join([kind, *cells])} |")


def _cells(log: str, scratch: str, middle: Any, power: pa.Table, topology: Any) -> list[str]:
    def run(name: str, **options: Any) -> Any:
        return backfill(log, f"{scratch}/{name}", overwrite=True, power=power, topology=topology, **options)

    whole = run("whole", scenarios=[{"name": "faster", "scale": {"cpu.coreSpeed": SPEED}}])
    learned = Topology.model_validate(whole.document("calibrator/topology.json"))
    watts = power_at(next(learned.hosts()).cpu_power_model, np.array([0, 0.5, 1]))
    frozen = [
        run(
            "frozen", learned_from=run("half", **{one: middle}).folder, calibration="off", **{other: middle}
        ).summary["mape"]
        for one, other in [("end", "start"), ("start", "end")]
    ]
    return [
        f"{whole.summary['mape']:.2f}",
        ", ".join(f"{each:.0f}" for each in watts),
        f"{(learned.clusters[0].overhead_w or 0) / 1000:.1f}",
        "{:+.1f} ({:+.1f} to {:+.1f})".format(*answer_of(whole)),
        ", ".join(f"{mape:.1f}" for mape in frozen),
    ]
