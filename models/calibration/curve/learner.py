"""Calibration that learns each host type's whole load-to-power curve."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...codec import stored
from ...jit import Array
from ...simulator.hardware.curves import Curves
from ...simulator.hardware.fleet import Fleet
from ...simulator.power.playback import Accumulator
from ...simulator.trace import Trace
from ..interface import Block, Calibration, CalibrationResult
from ..power_method import PowerMethod
from .features import SEGMENTS, channel_count, features_of
from .fitting import Fit
from .model import CurveModel

PROPERTY = "cpuPowerModel.points"


@stored
@dataclass
class CurveLearner(PowerMethod):
    fleet: Fleet
    idle_factor: float
    fit: Fit
    meter: Accumulator
    fitted: bool = False  # Until then, the configured models are in force as they are.

    def __post_init__(self) -> None:
        self._model = CurveModel(self.fleet, self.idle_factor)

    @classmethod
    def begin(cls, fleet: Fleet, idle_factor: float, now_ms: int) -> Self:
        model = CurveModel(fleet, idle_factor)
        meter = Accumulator(now_ms, np.zeros(channel_count(len(model.learned))))
        return cls(fleet, idle_factor, Fit.starting_at(model.prior), meter)

    def curves(self) -> Curves:
        return (
            self._model.curves(np.zeros(1, np.int64), self.fit.solution[None])
            if self.fitted
            else self.fleet.curves
        )

    def topology(self) -> str | None:
        return self._model.topologies(self.fit.solution[None])[0] if self.fitted else None

    def learn(self, trace: Trace, block: Block) -> CalibrationResult:
        model, before = self._model, self.curves()
        features, known_w = features_of(trace, block, before.table[0], model.learned, self.meter)
        known_w += self.fleet.curves.overhead_w.sum()
        solutions, refits, residuals = self.fit.learn(
            block, features, known_w, model.prior, model.precision, model.full_w
        )
        refitted = refits["readings"] > 0
        self.fitted |= bool(refitted.any())
        ends_ms, solutions = block.ends_ms[refitted], solutions[refitted]
        calibrations = [
            Calibration(end_ms, PROPERTY, None, mape, topology)
            for end_ms, mape, topology in zip(
                ends_ms.tolist(), refits["mape"][refitted].tolist(), model.topologies(solutions), strict=True
            )
        ]
        return CalibrationResult(
            Curves.joined([before, model.curves(ends_ms, solutions)]), calibrations, residuals
        )

    def adopt(self, fleet: Fleet, now_ms: int) -> Self:
        """A learner for new hardware. Types that remain keep their evidence; the constant starts anew."""
        learner = self.begin(fleet, self.idle_factor, now_ms)
        old, new = self._model, learner._model
        shared = [key for key in new.keys if key in old.keys]
        if not self.fitted or not shared:
            return learner
        old_types, new_types = ([model.keys.index(key) for key in shared] for model in (old, new))
        sources, targets = _unknowns(old_types), _unknowns(new_types)
        gram, moment = self._without_constant(sources)
        learner.fit.gram[np.ix_(targets, targets)], learner.fit.moment[targets] = gram, moment
        learner.fit.solution[targets] = self.fit.solution[sources]

        (old_idle_w,), (overhead_w,) = old.split_constant(self.fit.solution[:1])
        idle_w = new.configured["idle_w"].copy()
        idle_w[new_types] = old_idle_w[old_types]
        undeclared = np.isnan(fleet.declared_overhead_w).any()
        learner.fit.solution[0] = (new.counts * idle_w).sum() + overhead_w.sum() * undeclared
        learner.fit.noise, learner.fit.tenure, learner.fitted = self.fit.noise, self.fit.tenure, True
        return learner

    def _without_constant(self, kept: Array) -> tuple[Array, Array]:
        """The evidence on the `kept` unknowns, with the others as fitted and the constant left open."""
        others = self.fit.solution.copy()
        others[0] = others[kept] = 0
        gram, moment = self.fit.gram, self.fit.moment - (self.fit.gram * others).sum(1)
        leverage = gram[kept, 0] / (gram[0, 0] or 1.0)
        kept_gram = gram[np.ix_(kept, kept)] - np.outer(leverage, gram[0, kept])
        return kept_gram, moment[kept] - leverage * moment[0]


def _unknowns(types: list[int]) -> Array:
    return (1 + np.array(types)[:, None] * SEGMENTS + np.arange(SEGMENTS)).ravel()
