"""Seeded clusters whose true curve is known. Their meters are worked out here, without the simulator."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from shadowatt.models import Topology
from shadowatt.models.inputs.by_node import node_columns
from shadowatt.models.inputs.tables import LOADS, READINGS, table_of, tasks_table
from shadowatt.models.twin.synthetic import START_MS
from shadowatt.models.units import DAY_MS, MINUTE_MS

CORES, CORE_MHZ, STEP_MS = 32, 2000, 5 * MINUTE_MS
APPLICATION_SPREAD = 0.15  # Of a job's watts above idle, which is 7 to 10 % of a busy node's.
NOISE = 0.01  # Of a node's reading.


@dataclass(frozen=True)
class Curve:
    idle_w: float
    max_w: float
    exponent: float
    saturation: float  # How early it flattens, as where the cores share a power limit.

    def __call__(self, load: Any) -> Any:
        rise = np.expm1(-self.saturation * load**self.exponent) / np.expm1(-self.saturation)
        return self.idle_w + (self.max_w - self.idle_w) * rise


@dataclass(frozen=True)
class KnownSite:
    """Matrices are by step of five minutes and node."""

    curve: Curve
    rated_w: tuple[float, float]  # The straight line that the topology gives.
    tasks: pa.Table
    load: np.ndarray
    application: np.ndarray
    noise: np.ndarray

    @classmethod
    def drawn(cls, seed: int, nodes: int = 48, days: float = 1, mix: int = 0) -> "KnownSite":
        """The seed fixes the hardware, and each `mix` gives it other jobs."""
        random = np.random.default_rng(seed)
        idle_w = random.uniform(80, 300)
        curve = Curve(idle_w, idle_w * random.uniform(2, 4), random.uniform(0.7, 1.4), random.uniform(0.1, 5))
        rated_w = idle_w * random.uniform(0.7, 1.2), curve.max_w * random.uniform(0.85, 1.15)
        random = np.random.default_rng([seed, mix])
        tasks, load, application = _jobs(random, nodes, round(days * DAY_MS) // STEP_MS)
        return cls(curve, rated_w, tasks, load, application, random.normal(1, NOISE, load.shape))

    @property
    def names(self) -> list[str]:
        return [f"c{number}" for number in range(self.load.shape[1])]

    @property
    def times_ms(self) -> np.ndarray:
        """The middle of each step."""
        return START_MS + STEP_MS * np.arange(len(self.load)) + STEP_MS // 2

    def topology(self, named: bool = True) -> Topology:
        host = {
            "name": "node",
            "cpu": {"coreCount": CORES, "coreSpeed": CORE_MHZ},
            "memory": {"memorySize": "128 GiB"},
            "cpuPowerModel": {
                "modelType": "linear",
                "idlePower": self.rated_w[0],
                "maxPower": self.rated_w[1],
            },
        } | ({"names": self.names} if named else {"count": len(self.names)})
        return Topology.model_validate({"clusters": [{"name": "site", "hosts": [host]}]})

    def node_w(self, speed: float = 1) -> np.ndarray:
        return self.curve.idle_w + (self.curve(self.load / speed) - self.curve.idle_w) * self.application

    def node_meters(self, watts: np.ndarray | None = None) -> pa.Table:
        nodes, node_w = node_columns(self.names, self.node_w() * self.noise if watts is None else watts)
        return table_of(READINGS, time_ms=self.times_ms, averaged=False, nodes=nodes, node_w=node_w)

    def total_meter(self, overhead_w: float = 0) -> pa.Table:
        power_w = (self.node_w() * self.noise).sum(1) + overhead_w
        return table_of(READINGS, time_ms=self.times_ms, power_w=power_w, averaged=False)

    def loads(self) -> pa.Table:
        nodes, cpu_load = node_columns(self.names, self.load)
        return table_of(LOADS, time_ms=self.times_ms + STEP_MS // 2, nodes=nodes, cpu_load=cpu_load)

    def nameless(self) -> "KnownSite":
        column = self.tasks.schema.get_field_index("node")
        return replace(
            self, tasks=self.tasks.set_column(column, "node", pa.nulls(len(self.tasks), pa.string()))
        )

    def saving(self, speed: float) -> float:
        """The true change of energy with faster cores, as a share."""
        return float(self.node_w(speed).sum() / self.node_w().sum() - 1)


def _jobs(random: np.random.Generator, nodes: int, steps: int) -> tuple[pa.Table, np.ndarray, np.ndarray]:
    """Jobs of up to eight nodes, which they need not fill, under a daily rhythm."""
    load, application, free_at = np.zeros((steps, nodes)), np.ones((steps, nodes)), np.zeros(nodes, int)
    busy, shares, use = random.uniform(0.5, 0.8), random.dirichlet([1, 1, 1, 2]), random.uniform(1.5, 6)
    rows = []
    for step in range(steps):
        wanted = nodes * (busy + 0.18 * np.sin(2 * np.pi * step * STEP_MS / DAY_MS))
        while (free_at > step).sum() < wanted:
            taken = random.permutation(np.flatnonzero(free_at <= step))[: random.choice([1, 1, 1, 2, 4, 8])]
            length = min(int(random.lognormal(3, 0.8)) + 1, steps - step)
            cores = int(random.choice([4, 8, 16, 32], p=shares))
            used = max(round(cores * random.beta(use, 1), 1), 0.1)
            free_at[taken], load[step : step + length, taken] = step + length, used / CORES
            application[step : step + length, taken] = random.normal(1, APPLICATION_SPREAD)
            rows += [(step, length, cores, used, node) for node in taken.tolist()]
    starts, lengths, cores, used, hosts = map(np.array, zip(*rows, strict=True))
    tasks = tasks_table(
        task_id=np.arange(len(rows)).astype(str),
        submission_ms=START_MS + STEP_MS * starts,
        cpu_count=cores.astype(float),
        fragment_counts=np.ones(len(rows), int),
        durations_ms=STEP_MS * lengths,
        usages_mhz=used * CORE_MHZ,
        node=np.char.add("c", hosts.astype(str)),
    )
    return tasks, load, application
