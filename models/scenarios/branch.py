"""A scenario's branch of a run: what it is handed, and how it leaves the baseline."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ..codec import decode, stored
from ..inputs.hours import minutes_of
from ..inputs.scenario import Scenario
from ..inputs.scenario_spec import PowerDown
from ..inputs.tables import with_column
from ..simulator.controlling import NO_ORDERS
from ..simulator.simulation import Simulation
from ..simulator.totals import Totals
from ..units import MINUTE_MS, SECOND_MS
from ..windowing.windows import Span
from .fidelity import Fidelity
from .model_period import ModelPeriod


@stored
@dataclass(frozen=True)
class Branch:
    scenario: Scenario
    folder: str  # Within the run folder.
    first_sequence: int
    reference: str | None = None  # The folder of the unchanged scenario that it is compared with.
    fidelity: Fidelity = field(default_factory=Fidelity)


@stored
@dataclass(frozen=True)
class ScenarioInput:
    """One span for one scenario."""

    branch: Branch
    span: Span
    periods: list[ModelPeriod]
    loads_seen: dict[str, list[float]]
    fork: bytes | None  # With its first span: the baseline's Simulation, encoded.

    @property
    def sequence(self) -> int:
        return self.span.sequence

    @property
    def snapshot(self) -> bool:
        return self.span.snapshot

    @property
    def first_sequence(self) -> int:
        return self.branch.first_sequence


def forked(scenario_input: ScenarioInput) -> Simulation:
    simulation: Simulation = decode(scenario_input.fork or b"")
    spec, rules = scenario_input.branch.scenario.spec, simulation.spec.rules
    simulation.simulator.rules = replace(
        rules,
        policy=spec.policy or rules.policy,
        contention=spec.contention or simulation.spec.scenario_contention,
        clip=False,
        recorded_starts=False,
        queueing=spec.queueing or rules.queueing,
        limit_by=spec.site_limit and spec.site_limit.by,
        limit_lifts=bool(spec.during) and not minutes_of(spec.during).all(),
        **_sleep_rules(spec.power_down),
        **asdict(scenario_input.branch.fidelity),
    )
    simulator, simulation.stop_ms = simulation.simulator, None
    simulator.hosts["idle_ms"], simulator.gpu_estimates = simulation.now_ms, NO_ORDERS
    if simulator.rules.from_submission:  # Tasks of format 1 have no `queued_ms`.
        backlog = simulator.backlog
        queued_ms = backlog.labels["queued_ms"].to_numpy()
        backlog.labels = with_column(
            backlog.labels, "queued_ms", np.fmin(queued_ms, backlog.tasks["release_ms"])
        )
    simulation.totals = Totals(simulation.now_ms, simulation.now_ms)
    simulation.totals.add_submitted(simulation.simulator.backlog.labels["scheduling_class"])
    return simulation


def _sleep_rules(power_down: PowerDown | None) -> dict[str, Any]:
    if power_down is None:
        return {}
    return {
        "sleep_after_ms": round(power_down.idle_minutes * MINUTE_MS),
        "sleep_w": power_down.sleep_watts,
        "wake_ms": round(power_down.wake_seconds * SECOND_MS),
    }
