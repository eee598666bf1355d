"""The site as it is: simulate a block of windows with what was learned before each, then learn."""

from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from ..calibration.curve.learner import CurveLearner
from ..calibration.grid.candidates import changes_schedule, check_grid
from ..calibration.grid.search import PowerGrid, ScheduleGrid
from ..calibration.interface import Block, Calibration, Lesson
from ..calibration.prediction.predictor import Predictor
from ..codec import stored
from ..inputs.tables import rows_between
from ..jit import Array
from ..outputs import results
from ..outputs.results import Sheet
from ..rules import TwinSpec
from ..scenarios.model_period import Leg
from ..simulator.hardware.curves import Curves
from ..simulator.layout import NEVER
from ..simulator.power.integration import Bill, price
from ..simulator.simulation import Simulation
from ..simulator.trace import Trace
from ..site.site import Site, SiteChange
from ..units import DAY_MS, HOUR_MS
from ..windowing.time_grid import Cadence
from ..windowing.windows import Span

_SILENCE_MS = HOUR_MS


@dataclass
class Harvest:
    """What playing one span has given so far."""

    sheet: Sheet = field(default_factory=Sheet)
    readings: list[dict[str, Array]] = field(default_factory=list)
    blocks: list[Leg] = field(default_factory=list)

    def legs(self) -> list[Leg]:
        """One for each stretch with the same hardware: a scenario need not stop where the baseline did."""
        stretches = (list(blocks) for _, blocks in groupby(self.blocks, lambda leg: id(leg.fleet)))
        return [
            replace(blocks[0], curves=Curves.joined([leg.curves for leg in blocks])) for blocks in stretches
        ]


@stored
@dataclass
class Baseline:
    site: Site  # As configured.
    simulation: Simulation
    calibrator: CurveLearner | PowerGrid | ScheduleGrid | None
    predictor: Predictor
    # Host-seconds under load while the meter was read, by tenth of capacity. Calibration saw no other loads.
    loads_seen: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def begin(cls, spec: TwinSpec, cadence: Cadence, site: Site) -> "Baseline":
        simulation, start_ms = Simulation.begin(spec, cadence, site), cadence.start_ms
        calibrator = None
        if spec.calibration == "curve":
            calibrator = CurveLearner.begin(simulation.fleet, spec.idle_factor, start_ms)
        elif spec.calibration == "grid":
            check_grid(spec.grid, site.topology)
            if changes_schedule(spec.grid):
                calibrator = ScheduleGrid.begin(spec, site, start_ms)
            else:
                calibrator = PowerGrid.begin(spec.grid, simulation.fleet, start_ms)
        return cls(site, simulation, calibrator, Predictor.begin(start_ms, calibrator is not None))

    def change_site(self, change: SiteChange, sheet: Sheet) -> None:
        simulation, self.site = self.simulation, change.site
        if isinstance(self.calibrator, ScheduleGrid):
            self.calibrator = self.calibrator.adopt(change.site)
            simulation.change_site(self.calibrator.sites[self.calibrator.board.chosen])
        else:
            simulation.change_site(change.site)
            self.calibrator = self.calibrator and self.calibrator.adopt(simulation.fleet, simulation.now_ms)
        self._add_topologies(
            sheet, [simulation.now_ms], [to_json(change.site.topology.as_written())], change.source
        )

    def play_block(self, span: Span, harvest: Harvest) -> None:
        simulation, cadence = self.simulation, self.simulation.cadence
        until_ms = simulation.block_end(
            span, self._feedback_edge(span), self._silence_edge(span), *(c.from_ms or 0 for c in span.sites)
        )
        if isinstance(self.calibrator, ScheduleGrid):
            self._follow_grid(self.calibrator, span, until_ms, harvest)
            return
        trace = simulation.schedule(span, until_ms, self.curves())
        block = Block.of(span.readings, cadence, trace.begin_ms, trace.end_ms)
        lesson = self.calibrator.learn(trace, block) if self.calibrator else Lesson(simulation.fleet.curves)
        uncalibrated = None
        if self.calibrator:
            times_ms = np.concatenate([block.times_ms, cadence.samples(trace.begin_ms, trace.end_ms)])
            uncalibrated = price(trace, simulation.fleet.curves, times_ms)
        self._record(trace, block, lesson, uncalibrated, harvest)

    def curves(self) -> Curves:
        """The curves now in force."""
        if isinstance(self.calibrator, CurveLearner | PowerGrid):
            return self.calibrator.in_force()
        return self.simulation.fleet.curves

    def latest(self) -> dict[str, Any]:
        calibrated = self.calibrator and self.calibrator.topology()
        configured = self.site.topology.as_written()
        return self.simulation.latest(self.curves()) | {
            results.CONFIGURED_TOPOLOGY: configured,
            results.CALIBRATED_TOPOLOGY: from_json(calibrated) if calibrated else configured,
        }

    def _feedback_edge(self, span: Span) -> int:
        """Where curves affect the schedule or the fit, a block must end as soon as they can change."""
        simulator = self.simulation.simulator
        hosts = simulator.hosts
        if not isinstance(self.calibrator, CurveLearner | PowerGrid):
            return NEVER
        from_ms = simulator.now_ms
        stretched = isinstance(self.calibrator, PowerGrid) and simulator.rules.contention == "stretch"
        if not (stretched or hosts["controlled"].any() or hosts["running"][hosts["retired"]].any()):
            controls = rows_between(span.controls, "time_ms", from_ms, NEVER)
            if not len(controls):
                return NEVER
            control_edge_ms = self.simulation.cadence.edge_at_or_before(controls["time_ms"][0].as_py())
            if control_edge_ms > from_ms:
                return control_edge_ms
        readings = rows_between(span.readings, "time_ms", from_ms + 1, NEVER)
        return (
            self.simulation.cadence.edge_at_or_after(readings["time_ms"][0].as_py())
            if len(readings)
            else NEVER
        )

    def _silence_edge(self, span: Span) -> int:
        """A block ends where a long silence of the meter begins or ends, so `loads_seen` leaves that out."""
        now_ms, cadence = self.simulation.now_ms, self.simulation.cadence
        if not self.calibrator:
            return NEVER
        ahead = Block.of(span.readings, cadence, now_ms, now_ms + 2 * DAY_MS)
        is_gap = np.diff(ahead.times_ms, prepend=now_ms) > _SILENCE_MS + cadence.window_ms
        is_gap &= ~ahead.averaged | np.isnan(ahead.power_w)  # A mean covers the time before it.
        heard = np.append(is_gap, True).argmax()
        if heard:
            return cadence.edge_at_or_after(int(ahead.times_ms[heard - 1]))
        return cadence.edge_at_or_before(int(ahead.times_ms[0]) - 1) if len(is_gap) else NEVER

    def _follow_grid(self, grid: ScheduleGrid, span: Span, until_ms: int, harvest: Harvest) -> None:
        """The twin keeps one schedule, and takes on each winning candidate's hardware as a new topology."""
        simulation, cadence = self.simulation, self.simulation.cadence
        whole = Block.of(span.readings, cadence, simulation.now_ms, until_ms)
        plan = grid.plan(span, whole, cadence.samples(simulation.now_ms, until_ms))
        ends_ms = [*(from_ms for from_ms, _ in plan.sites[1:]), until_ms]
        for (_, site), end_ms in zip(plan.sites, ends_ms, strict=True):
            if simulation.ended:
                return
            if not site.same_as(simulation.fleet.site):
                simulation.change_site(site)
            if end_ms > simulation.now_ms:
                trace = simulation.schedule(span, end_ms, simulation.fleet.curves)
                calibrations = [
                    entry for entry in plan.calibrations if trace.begin_ms < entry.end_ms <= end_ms
                ]
                lesson = Lesson(
                    simulation.fleet.curves,
                    [replace(c, end_ms=min(c.end_ms, trace.end_ms)) for c in calibrations],
                )
                block = Block.of(span.readings, cadence, trace.begin_ms, trace.end_ms)
                self._record(
                    trace, block, lesson, plan.uncalibrated.between(trace.begin_ms, trace.end_ms), harvest
                )

    def _record(
        self, trace: Trace, block: Block, lesson: Lesson, uncalibrated: Bill | None, harvest: Harvest
    ) -> None:
        tasks_before = self.simulation.tasks_seen[0]
        samples, bill = self.simulation.record(trace, lesson.curves, block.times_ms, harvest.sheet)
        powers, readings = self.predictor.predict(
            block, samples["timestamp"], bill, uncalibrated or bill, lesson.residuals
        )
        harvest.sheet.add(results.SAMPLES, **samples | powers, cached=False)
        harvest.readings.append(readings)
        harvest.blocks.append(
            Leg(trace.begin_ms, trace.fleet, lesson.curves.between(trace.begin_ms, trace.end_ms))
        )
        if self.calibrator and len(block.times_ms):
            for key, seconds in zip(trace.fleet.types, bill.busy_s, strict=True):
                self.loads_seen[key] = (seconds + self.loads_seen.get(key, 0.0)).tolist()
        if lesson.calibrations:
            released_ms = trace.tasks["release_ms"][
                ~trace.tasks["empty"] & (trace.tasks["release_ms"] >= trace.begin_ms)
            ]
            self._add_calibrations(harvest.sheet, lesson.calibrations, tasks_before, released_ms)

    def _add_calibrations(
        self, sheet: Sheet, entries: list[Calibration], tasks_before: int, released_ms: Array
    ) -> None:
        ends_ms = np.array([entry.end_ms for entry in entries])
        sheet.add(
            results.CALIBRATIONS,
            timestamp=ends_ms,
            run_number=self.simulation.cadence.window_of(ends_ms),
            calibrated_property=entries[0].calibrated_property,
            best_value=[entry.best_value for entry in entries],
            best_mape=[entry.best_mape for entry in entries],
            topology_changed=[entry.topology is not None for entry in entries],
            task_count=tasks_before + np.searchsorted(released_ms, ends_ms),
        )
        changes = [entry for entry in entries if entry.topology]
        self._add_topologies(
            sheet, [c.end_ms for c in changes], [c.topology for c in changes], results.CALIBRATOR
        )

    def _add_topologies(self, sheet: Sheet, times_ms: list[int], topologies: list[Any], source: str) -> None:
        from_ms = np.array(times_ms, np.int64)
        windows = self.simulation.cadence.window_of(from_ms)
        sheet.add(
            results.TOPOLOGIES, timestamp=from_ms, run_number=windows, topology=topologies, source=source
        )
