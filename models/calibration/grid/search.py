"""OpenDT's calibration, made causal: one host property, chosen from a grid by its recent MAPE."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic_core import to_json

from ...codec import stored
from ...inputs.tables import rows_between
from ...jit import Array
from ...rules import GridSpec, TwinSpec
from ...simulator.hardware.curves import Curves, curves_of
from ...simulator.hardware.fleet import Fleet
from ...simulator.power.integration import Bill, price
from ...simulator.power.playback import Accumulator
from ...simulator.simulator import Simulator
from ...simulator.trace import Trace
from ...site.site import Site
from ...windowing.windows import Span
from ..interface import Block, Calibration, Lesson
from .candidates import Scoreboard, candidate_host, candidate_topology, grid_values, value_in


@dataclass
class _Grid:
    grid: GridSpec
    site: Site  # As configured.
    board: Scoreboard
    meters: list[Accumulator]

    @cached_property
    def sites(self) -> list[Site]:
        topologies = (
            candidate_topology(self.grid, self.site.topology, value) for value in grid_values(self.grid)
        )
        return [replace(self.site, topology=topology) for topology in topologies]

    def topology(self) -> str | None:
        return self._json(self.board.chosen) if self.board.chosen else None

    def _json(self, candidate: int) -> str:
        return to_json(self.sites[candidate].topology.as_written()).decode()

    def _choose(self, block: Block, bills: list[Bill]) -> tuple[list[tuple[int, int]], list[Calibration]]:
        """When which candidate comes into force, from the block's beginning on, and the calibrations."""
        predicted_w = np.array(
            [block.metered(meter, bill) for meter, bill in zip(self.meters, bills, strict=True)]
        )
        reigns, calibrations = [(block.begin_ms, self.board.chosen)], []
        values = [value_in(self.grid, site.topology) for site in self.sites]
        for end_ms, chosen, mape in self.board.choose(block, predicted_w):
            topology = self._json(chosen) if chosen != reigns[-1][1] else None
            calibrations.append(
                Calibration(end_ms, self.grid.calibrated_property, values[chosen], mape, topology)
            )
            if topology:
                reigns.append((end_ms, chosen))
        return reigns, calibrations


def _meters(grid: GridSpec, now_ms: int) -> list[Accumulator]:
    return [Accumulator(now_ms, np.zeros(1)) for _ in range(grid.points + 1)]


@stored
@dataclass
class PowerGrid(_Grid):
    """For power parameters and core speed: each candidate prices the one recorded schedule again."""

    fleet: Fleet

    @classmethod
    def begin(cls, grid: GridSpec, fleet: Fleet, now_ms: int, chosen: int = 0) -> "PowerGrid":
        return cls(grid, fleet.site, Scoreboard.empty(grid, chosen), _meters(grid, now_ms), fleet)

    @cached_property
    def _curves(self) -> list[Curves]:
        types = self.fleet.types.values()
        tables = (
            curves_of([candidate_host(self.grid, host, value) for host in types])
            for value in grid_values(self.grid)
        )
        return [replace(self.fleet.curves, table=table[None]) for table in tables]

    def in_force(self) -> Curves:
        return self._curves[self.board.chosen]

    def learn(self, trace: Trace, block: Block) -> Lesson:
        with ThreadPoolExecutor(self.grid.workers) as pool:
            bills = list(pool.map(lambda curves: price(trace, curves, block.times_ms), self._curves))
        reigns, calibrations = self._choose(block, bills)
        parts = [replace(self._curves[chosen], from_ms=np.array([from_ms])) for from_ms, chosen in reigns]
        return Lesson(Curves.joined(parts), calibrations)

    def adopt(self, fleet: Fleet, now_ms: int) -> "PowerGrid":
        return PowerGrid.begin(self.grid, fleet, now_ms, self.board.chosen)


@dataclass(frozen=True)
class Plan:
    sites: list[tuple[int, Site]]  # The candidate in force, and from when.
    calibrations: list[Calibration]
    uncalibrated: Bill


@stored
@dataclass
class ScheduleGrid(_Grid):
    """For a property that changes the schedule: each candidate carries a simulator of its own."""

    background_load_nodes: int
    simulators: list[Simulator]

    @classmethod
    def begin(cls, spec: TwinSpec, site: Site, now_ms: int) -> "ScheduleGrid":
        grid, spared = spec.grid, spec.background_load_nodes
        calibrator = cls(grid, site, Scoreboard.empty(grid), _meters(grid, now_ms), spared, [])
        calibrator.simulators = [
            Simulator.empty(Fleet.of(each, spared), spec.rules, now_ms) for each in calibrator.sites
        ]
        return calibrator

    def plan(self, span: Span, block: Block, samples_ms: Array) -> Plan:
        """Runs the candidates through a block. Their scores do not depend on the twin's own schedule."""
        until_ms = int(block.ends_ms[-1])
        tasks = rows_between(span.tasks, "release_ms", block.begin_ms, until_ms)
        controls = rows_between(span.controls, "time_ms", block.begin_ms, until_ms)

        def simulate(simulator: Simulator) -> Bill:
            trace = simulator.advance(until_ms, tasks, controls, simulator.fleet.curves)
            return price(
                trace, simulator.fleet.curves, np.concatenate([block.times_ms, block.ends_ms, samples_ms])
            )

        with ThreadPoolExecutor(self.grid.workers) as pool:
            bills = list(pool.map(simulate, self.simulators))
        reigns, calibrations = self._choose(block, bills)
        return Plan([(from_ms, self.sites[chosen]) for from_ms, chosen in reigns], calibrations, bills[0])

    def adopt(self, site: Site) -> "ScheduleGrid":
        calibrator = replace(self, site=site, board=Scoreboard.empty(self.grid, self.board.chosen))
        for simulator, candidate in zip(self.simulators, calibrator.sites, strict=True):
            simulator.change_site(candidate, self.background_load_nodes)
        return calibrator
