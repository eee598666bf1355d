"""The methods of calibration, by the name that the settings give them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ..codec import stored
from ..metering.meters import Meters
from ..rules import Calibration
from ..simulator.hardware.curves import Curves
from ..simulator.hardware.fleet import Fleet
from ..simulator.layout import NEVER
from ..simulator.simulation import Simulation
from ..site.learned import Learned
from ..site.site import Site
from ..windowing.windows import Span
from .curve.learner import CurveLearner
from .curve_model.plausible import Plausible, without_evidence
from .custom import CustomMethod
from .grid.search import begin_grid
from .inherited import Inherited
from .interface import CalibrationResult, Method, PlayedBlock
from .power_method import as_configured


@stored
@dataclass(frozen=True)
class Uncalibrated:
    """The configured curves, or another run's, as they are."""

    learned: Learned | None = None
    fleet: Fleet | None = None  # What `learned` is applied to.

    @cached_property
    def _inherited(self) -> Inherited | None:
        return Inherited(self.learned, self.fleet) if self.learned and self.fleet else None

    def block_end(self, simulation: Simulation, span: Span) -> int:
        return NEVER

    def play(
        self, simulation: Simulation, span: Span, until_ms: int, meters: Meters
    ) -> Iterator[PlayedBlock]:
        curves = self.in_force(simulation)
        trace = simulation.schedule(span, until_ms, curves)
        configured = as_configured(simulation, span, trace) if self.learned else None
        block = meters.read(span, simulation.time_grid, trace, curves, configured)
        yield PlayedBlock(trace, block, CalibrationResult(curves), configured)

    def change_site(self, simulation: Simulation, site: Site) -> Method:
        simulation.change_site(site)
        return Uncalibrated(self.learned, self.fleet and simulation.fleet)

    def in_force(self, simulation: Simulation) -> Curves:
        return (self._inherited or simulation.fleet).curves

    def plausible(self, simulation: Simulation) -> Plausible:
        return without_evidence(simulation.fleet, self._inherited)

    def topology(self) -> str | None:
        return self._inherited.topology() if self._inherited else None


# Each takes the simulation that it will drive, and what another run learned.
METHODS: dict[Calibration, Callable[[Simulation, Learned | None], Method]] = {
    "off": lambda simulation, learned: Uncalibrated(learned, learned and simulation.fleet),
    "curve": lambda simulation, learned: CurveLearner.begin(
        simulation.fleet, simulation.spec.idle_factor, simulation.now_ms, learned
    ),
    "grid": lambda simulation, _: begin_grid(simulation.spec, simulation),
    "custom": lambda simulation, _: CustomMethod.begin(simulation.spec, simulation),
}
