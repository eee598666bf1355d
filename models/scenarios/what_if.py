"""Running a scenario beside the baseline, on the same tasks and the same calibrated curves."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from ..codec import stored
from ..errors import InputError
from ..inputs.refusals import limit_refusals
from ..inputs.scenario import Scenario
from ..inputs.tables import with_column
from ..outputs import results
from ..outputs.results import RowCollector, Rows
from ..simulator.engine.measured_load import in_order
from ..simulator.hardware.curves import Curves
from ..simulator.layout import NEVER
from ..simulator.simulation import Simulation
from ..site.plant import Plant
from ..site.site import Site
from ..windowing.windows import Span
from .alternatives import Alternatives
from .branch import Branch, ScenarioInput, forked
from .inheritance import Inheritance
from .model_period import ModelPeriod
from .orders import timed_orders
from .submissions import Submissions

__all__ = ["Branch", "ScenarioInput", "WhatIf"]

# A tenth of capacity counts as unseen where calibration saw under this share of a type's time under load.
SEEN_SHARE = 0.001


@stored
@dataclass
class WhatIf:
    simulation: Simulation | None = None
    baseline_site: Site | None = None  # What the scenario was last applied to.
    # As the baseline's `loads_seen`, by the type inherited from.
    loads: dict[str, list[float]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    abandoned: str | None = None  # Why its tasks were not run to their end.
    alternatives: Alternatives | None = None  # None if it began in a format that had none.
    submissions: Submissions | None = None  # If it schedules from submission.
    saw_job_events: bool = False
    is_new: bool = False  # Its hardware has changed since it last played.

    def step(self, scenario_input: ScenarioInput) -> Rows:
        branch, span, collector = scenario_input.branch, scenario_input.span, RowCollector()
        is_first = self.simulation is None
        if self.simulation is None:
            self.simulation, self.alternatives = forked(scenario_input), Alternatives()
            self.submissions = Submissions() if branch.fidelity.from_submission else None
        simulation, replaced = self.simulation, {}
        if span.time_grid:
            span = _with_own_controls(span, branch.scenario, simulation.totals.start_ms)
            self.saw_job_events |= span.tasks["event_id"].null_count < len(span.tasks)
            if self.submissions:
                self._follow_site(simulation, branch.scenario, scenario_input.periods[0].fleet.site)
                span = self.submissions.play(span, branch.scenario.spec, simulation.fleet.site, is_first)
            inheritance, curves = self._play(
                simulation, branch.scenario, span, scenario_input.periods, collector
            )
            description = self._description(simulation, inheritance, scenario_input)
            description["refused"] = next(_refusals(branch.scenario, inheritance, curves), None)
            replaced = simulation.latest(curves, _plant(branch.scenario, scenario_input.periods[-1])) | {
                results.CONFIGURED_TOPOLOGY: simulation.fleet.site.topology.as_written(),
                results.SIMULATOR_TOTALS: asdict(simulation.totals) | description,
            }
        return Rows(
            span.sequence,
            span.snapshot,
            collector.tables(),
            replaced,
            [],
            branch.folder,
            branch.first_sequence,
        )

    def _play(
        self,
        simulation: Simulation,
        scenario: Scenario,
        span: Span,
        periods: list[ModelPeriod],
        collector: RowCollector,
    ) -> tuple[Inheritance, Curves]:
        """Past the baseline's last period, the curves that it ended with stay in force."""
        while True:
            period = next(period for period in reversed(periods) if period.from_ms <= simulation.now_ms)
            self._follow_site(simulation, scenario, period.fleet.site)
            until_ms = simulation.block_end(span, *(period.from_ms for period in periods))
            inheritance = Inheritance(scenario, simulation.fleet, period.fleet)
            curves = inheritance.curves(period.curves.between(simulation.now_ms, until_ms))
            orders = timed_orders(scenario.spec, simulation, period.fleet, until_ms, self.is_new)
            if span.orders is not None:
                orders = in_order(np.concatenate([orders, span.orders], dtype=orders.dtype))
            self.is_new = False
            try:
                trace = simulation.schedule(replace(span, orders=orders), until_ms, curves, period.fleet)
            except InputError as error:
                self.abandoned = str(error)  # It would outlast the limits, which must not cost the whole run.
                return inheritance, curves
            peak_w = simulation.totals.peak_w
            samples, series = simulation.record(
                trace, curves, np.zeros(0, np.int64), collector, _plant(scenario, period)
            )
            power_w = samples["power_model"]
            as_given = simulation.spec.calibration == "off" and not period.inherited
            given_w = power_w if as_given else None
            collector.add(
                results.SAMPLES, **samples, power_draw=power_w, power_uncalibrated=given_w, cached=False
            )
            keys = list(period.fleet.types)
            for index, (_, parent) in inheritance.parents.items():
                self.loads[keys[parent]] = (series.busy_s[index] + self.loads.get(keys[parent], 0.0)).tolist()
            played = simulation.has_played(span)
            if self.alternatives:
                peak_ms = (
                    int(samples["timestamp"][power_w.argmax()])
                    if simulation.totals.peak_w != peak_w
                    else None
                )
                self.alternatives.add(simulation, trace, curves, series, peak_ms)
                if period.plausible and (played or any(each.from_ms == until_ms for each in periods)):
                    self.alternatives.evaluate(simulation, inheritance, period.curves, period.plausible)
            if played:
                return inheritance, curves

    def _follow_site(self, simulation: Simulation, scenario: Scenario, baseline: Site) -> None:
        if self.baseline_site and (baseline is self.baseline_site or baseline.same_as(self.baseline_site)):
            return
        self.baseline_site = baseline
        try:
            site = scenario.applied_to(baseline)
        except InputError as error:
            self.warnings = [f"it no longer fits the site, and keeps its earlier hardware ({error})"]
            return
        simulation.change_site(site)
        self.is_new = True
        if self.alternatives:
            self.alternatives.change_site()
        known = set(baseline.topology.warnings())
        self.warnings = [text for text in scenario.warnings(site.topology) if text not in known]

    def _description(
        self, simulation: Simulation, inheritance: Inheritance, scenario_input: ScenarioInput
    ) -> dict[str, object]:
        return {
            "scenario": scenario_input.branch.scenario.spec.model_dump(mode="json", exclude_unset=True),
            "reference": scenario_input.branch.reference,
            "ended": simulation.ended,
            "abandoned": self.abandoned,
            "calibrated": bool(scenario_input.loads_seen),
            "controlled": bool(simulation.simulator.hosts["controlled"].any()),
            "gpus_capped": any(host.gpu_control for host in simulation.fleet.site.topology.hosts())
            or bool(simulation.simulator.hosts["gpu_cap_w"].any()),
            "power_cycles": int(simulation.simulator.tallies["power_cycles"][0]),
            "queueing": simulation.simulator.rules.queueing,
            "submissions": self.submissions and self.submissions.counts,
            "job_events": self.saw_job_events,
            "unseen_load_share": self._unseen_share(scenario_input.loads_seen),
            "own_models": inheritance.own_models,
            "resized": inheritance.resized,
            "warnings": self.warnings,
            "recorded_nodes": simulation.simulator.rules.recorded_nodes,
            "named_hosts": bool(inheritance.baseline.named_hosts),
            "measured_load": simulation.simulator.rules.measured_load,
            "has_tasks": simulation.simulator.first_task_ms < NEVER,
            "hosts_removed": len(
                inheritance.baseline.host_numbers.keys() - simulation.fleet.host_numbers.keys()
            ),
            "alternatives": self.alternatives and self.alternatives.document(),
        }

    def _unseen_share(self, loads_seen: dict[str, list[float]]) -> float:
        """The part of its hosts' time under load that lies at loads which calibration did not see."""
        unseen_s = busy_s = 0.0
        for key, seconds in self.loads.items():
            seen_s = np.array(loads_seen.get(key, [0.0] * len(seconds)))
            unseen_s += float(np.array(seconds)[seen_s <= SEEN_SHARE * seen_s.sum()].sum())
            busy_s += sum(seconds)
        return unseen_s / busy_s if busy_s else 0.0


def _plant(scenario: Scenario, period: ModelPeriod) -> Plant | None:
    return None if scenario.spec.pue else period.plant


def _refusals(scenario: Scenario, inheritance: Inheritance, curves: Curves) -> Iterator[str]:
    """What was possible on the configured curves need not be on the calibrated ones."""
    fleet, idle_w = inheritance.fleet, curves.table["idle_w"][-1]
    groups = {group.host.name: number for number, group in enumerate(fleet.groups)}
    for cap in scenario.caps(fleet.site.topology, inheritance.baseline.site.topology):
        group = groups[cap.host.name]
        gpu_w = idle_w[fleet.group_gpu_types[group]]
        host_w = idle_w[fleet.group_types[group]] + fleet.group_gpus[group] * gpu_w
        if reason := cap.refusal(gpu_w if cap.of_gpus else host_w, "calibrated "):
            yield reason
    yield from limit_refusals(
        scenario.spec, idle_w @ fleet.type_counts, curves.overhead_w[-1].sum(), "calibrated "
    )


def _with_own_controls(span: Span, scenario: Scenario, start_ms: int) -> Span:
    """Controls from before the scenario began take effect at its start."""
    if scenario.controls is None:
        return span
    times_ms = np.maximum(scenario.controls["time_ms"].fill_null(0).to_numpy(), start_ms)
    return replace(span, controls=with_column(scenario.controls, "time_ms", times_ms).sort_by("time_ms"))
