"""The methods of calibration, by the name that the settings give them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..codec import stored
from ..rules import Calibration, TwinSpec
from ..simulator.hardware.curves import Curves
from ..simulator.layout import NEVER
from ..simulator.simulation import Simulation
from ..site.site import Site
from ..windowing.windows import Span
from .curve.learner import CurveLearner
from .custom import CustomMethod
from .grid.search import begin_grid
from .interface import Block, CalibrationResult, Method, PlayedBlock


@stored
@dataclass(frozen=True)
class Uncalibrated:
    def block_end(self, simulation: Simulation, span: Span) -> int:
        return NEVER

    def play(self, simulation: Simulation, span: Span, until_ms: int) -> Iterator[PlayedBlock]:
        curves = simulation.fleet.curves
        trace = simulation.schedule(span, until_ms, curves)
        block = Block.of(span.readings, simulation.time_grid, trace.begin_ms, trace.end_ms)
        yield PlayedBlock(trace, block, CalibrationResult(curves), None)

    def change_site(self, simulation: Simulation, site: Site) -> Method:
        simulation.change_site(site)
        return self

    def in_force(self, simulation: Simulation) -> Curves:
        return simulation.fleet.curves

    def topology(self) -> None:
        return None


METHODS: dict[Calibration, Callable[[TwinSpec, Simulation], Method]] = {
    "off": lambda spec, simulation: Uncalibrated(),
    "curve": lambda spec, simulation: CurveLearner.begin(
        simulation.fleet, spec.idle_factor, simulation.now_ms
    ),
    "grid": begin_grid,
    "custom": CustomMethod.begin,
}
