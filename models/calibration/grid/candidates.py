"""The values of a grid, the topologies that they give, and the choice among them."""

from dataclasses import dataclass

import numpy as np

from ...codec import stored
from ...errors import InputError
from ...jit import Array
from ...metering.block import Block
from ...rules import GridSpec
from ...site.properties import get_property, map_hosts, numeric_properties, require_property, with_properties
from ...site.topology import Host, Topology

_SOURCE = "calibrated_property"


def changes_schedule(grid: GridSpec) -> bool:
    return not grid.calibrated_property.startswith(("cpuPowerModel.", "cpu.coreSpeed"))


def grid_values(grid: GridSpec) -> list[float | None]:
    """None, for the topology as given, and then the grid: rounded as in OpenDT, unless too fine for that."""
    values = np.linspace(grid.min_value, grid.max_value, grid.points)
    coarse = min(grid.min_value, values[1] - values[0]) >= 0.01
    return [None, *(values.round(2) if coarse else values).tolist()]


def check_grid(grid: GridSpec, topology: Topology) -> None:
    """Refuses a property that no host has, and a value that a host cannot take."""
    path = grid.calibrated_property
    hosts = [host for host in topology.hosts() if path in numeric_properties(host)]
    if not hosts:
        require_property(next(topology.hosts()), path, _SOURCE)
    for value in (grid.min_value, grid.max_value):
        source = f"{_SOURCE} {path} at {value:g}"
        map_hosts(
            topology,
            lambda host, value=value, source=source: (
                with_properties(host, {path: value}, source) if host in hosts else host
            ),
            source,
        )


def candidate_host(grid: GridSpec, host: Host, value: float | None) -> Host:
    """A host stays as it is if it lacks the property or, in a later topology, cannot take the value."""
    if value is None or grid.calibrated_property not in numeric_properties(host):
        return host
    try:
        return with_properties(host, {grid.calibrated_property: value}, _SOURCE)
    except InputError:
        return host


def candidate_topology(grid: GridSpec, topology: Topology, value: float | None) -> Topology:
    return map_hosts(topology, lambda host: candidate_host(grid, host, value), _SOURCE)


def value_in(grid: GridSpec, topology: Topology) -> float | None:
    """The property's value, if all hosts that have it agree."""
    path = grid.calibrated_property
    values = {get_property(host, path) for host in topology.hosts() if path in numeric_properties(host)}
    return values.pop() if len(values) == 1 else None


@stored
@dataclass
class Scoreboard:
    """Each candidate's errors on the recent readings, and the candidate in force."""

    mape_window_ms: int
    times_ms: Array
    errors: Array  # By candidate and reading.
    chosen: int = 0

    @classmethod
    def empty(cls, grid: GridSpec, chosen: int = 0) -> "Scoreboard":
        return cls(grid.mape_window_ms, np.zeros(0, np.int64), np.zeros((grid.points + 1, 0)), chosen)

    def choose(self, block: Block, predicted_w: Array) -> list[tuple[int, int, float]]:
        """The end, choice and MAPE of each window with readings. Only a better score unseats a choice."""
        usable = block.power_w > 0
        times_ms = np.concatenate([self.times_ms, block.times_ms[usable]])
        errors = np.hstack([self.errors, np.abs(1 - predicted_w[:, usable] / block.power_w[usable])])
        errors = np.ascontiguousarray(errors)
        choices = []
        for end_ms in block.ends_ms[np.unique(block.window_index(block.times_ms[usable]))].tolist():
            first, last = np.searchsorted(times_ms, [end_ms - self.mape_window_ms, end_ms], side="right")
            if first < last:
                scores = errors[:, first:last].mean(axis=1)
                if scores.min() < scores[self.chosen]:
                    self.chosen = int(scores.argmin())
                choices.append((end_ms, self.chosen, 100 * float(scores[self.chosen])))
        recent = times_ms > block.ends_ms.max(initial=block.begin_ms) - self.mape_window_ms
        self.times_ms, self.errors = times_ms[recent], errors[:, recent]
        return choices
