"""Curves that explain the meter about as well as the calibrated ones. Ranges are made of their answers.

Each is the fit to evidence and a prior that were shaken by their own uncertainty, with fixed random numbers.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ...codec import stored
from ...inputs.tables import table_of
from ...jit import Array
from ...simulator.hardware.curves import Curves
from ...simulator.hardware.fleet import Fleet
from ...site.learned import PLAUSIBLE
from ..inherited import Inherited
from .knots import KNOTS, through_knots
from .model import CurveModel
from .prior import ranges_of, watts_at_knots

MODELS = 100
# However well a curve fits, other jobs will draw otherwise. This is by how much, as a share of the range.
JOB_MIX_SPREAD = 0.02
# Where only a rule tells idle hosts from overhead, hosts may idle this far below and above their rating.
IDLE_SPREADS = 0.15, 0.4
SMOOTH = 0.1  # Smoothing picks one good curve. A true one may bend more, as where it meets a power limit.
_ROUNDS = 12


@stored
@dataclass(frozen=True)
class Plausible:
    types: Array
    deviations_w: Array  # From the curves in force, by model, place in `types` and knot.

    def around(self, curves: Curves) -> Curves:
        """The last of `curves`, and then a row for each model."""
        rows = np.full(1 + len(self.deviations_w), -1)
        table = curves.table[rows]
        knots_w = np.maximum(watts_at_knots(table[0, self.types]) + self.deviations_w, 0)
        through_knots(table[1:], self.types, np.maximum(knots_w, knots_w[:, :, :1]))
        return Curves(curves.from_ms[rows], table, curves.overhead_w[rows])

    def only(self, kept: Array) -> "Plausible":
        return Plausible(self.types[kept], self.deviations_w[:, kept])

    def table(self, fleet: Fleet) -> pa.Table:
        models, types = self.deviations_w.shape[:2]
        groups = fleet.first_groups[self.types]
        return table_of(
            PLAUSIBLE,
            model=np.tile(np.arange(models), types),
            host_group=np.repeat(groups, models),
            of_gpus=np.repeat(fleet.is_gpu_type[self.types], models),
            deviation=self.deviations_w.swapaxes(0, 1).reshape(-1, len(KNOTS)).tolist(),
        )


def from_evidence(model: CurveModel, matrix: Array, vector: Array, best: Array, taught: Array) -> Plausible:
    """`matrix` and `vector` are normal equations without the prior's, and `best` is a settled solution."""
    random, model = np.random.default_rng(0), replace(model, smooth=SMOOTH)
    solutions = _shaken(matrix + model.prior.precision, vector + model.prior.pull, random)
    steps = _mirrored(random)
    factors = np.exp(steps * np.where(steps < 0, *IDLE_SPREADS))
    knots_w = model.watts(model.settled(solutions, np.tile(taught, (MODELS, 1)), factors))[0]
    shapes = np.array([np.ones_like(KNOTS), np.sqrt(KNOTS), 4 * KNOTS * (1 - KNOTS)])
    mixes = _mirrored(random, len(model.learned), len(shapes)) @ shapes
    knots_w += JOB_MIX_SPREAD * ranges_of(model.configured)[:, None] * mixes
    return Plausible(model.learned, np.maximum.accumulate(knots_w, axis=2) - model.watts(best[None])[0])


def without_evidence(fleet: Fleet, inherited: Inherited | None = None) -> Plausible:
    """What the prior allows, or for an inherited curve what the other run's evidence did."""
    model = CurveModel(fleet, 1.0, sums_nodes=True, inherited=inherited, smooth=SMOOTH)
    precision = model.prior.precision
    solutions = _shaken(precision, precision @ model.start, np.random.default_rng(0))
    plausible = Plausible(model.learned, model.watts(solutions)[0] - model.watts(model.start[None])[0])
    known = inherited.deviations_w if inherited else {}
    by_type = [
        np.resize(known.get(index, plausible.deviations_w[:, kind]), (MODELS, len(KNOTS)))
        for kind, index in enumerate(model.learned.tolist())
    ]
    return replace(plausible, deviations_w=np.stack(by_type, axis=1))


def _mirrored(random: np.random.Generator, *shape: int) -> Array:
    """Normal numbers for each model. Half are the others' opposites, so that few give even ranges."""
    half = random.standard_normal((MODELS // 2, *shape))
    return np.concatenate([half, -half])


def _shaken(matrix: Array, vector: Array, random: np.random.Generator) -> Array:
    """By model, the solution that is nowhere negative. All change their sets of zeros at once, in rounds."""
    scales, unit = np.sqrt(np.diag(matrix)), np.eye(len(vector))
    matrix = matrix / np.outer(scales, scales) + 1e-12 * unit
    vectors = vector / scales + _mirrored(random, len(vector)) @ np.linalg.cholesky(matrix).T
    solutions, free, unsettled = np.zeros_like(vectors), np.ones(vectors.shape, bool), np.arange(MODELS)
    for _ in range(_ROUNDS):
        chosen, wanted = free[unsettled], vectors[unsettled]
        matrices = np.where(chosen[:, :, None] & chosen[:, None, :], matrix, unit)
        found = solutions[unsettled] = np.linalg.solve(matrices, (wanted * chosen)[:, :, None])[:, :, 0]
        free[unsettled] = np.where(chosen, found > 0, wanted > found @ matrix)
        unsettled = unsettled[(free[unsettled] != chosen).any(1)]
    return np.maximum(solutions, 0) / scales
