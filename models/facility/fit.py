"""The facility's watts as a line in IT watts, whose offset and slope bend with the outside temperature."""

from dataclasses import dataclass, field

import numpy as np

from ..codec import stored
from ..site.plant import Floats
from ..units import DAY_MS

KNOTS_C = np.arange(-15.0, 45.0, 5.0)
MILD_C = 15.0  # Stands in where there is no weather.
HALF_LIFE_MS = 30 * DAY_MS
_SHAPES = 1 + len(KNOTS_C)
FEATURES = 2 * _SHAPES
_NOISE = 0.01  # Of a reading, as a share of its value.
_OUTLIER = 0.1  # A reading that is further than this from its prediction counts for less.


def shapes(outside_c: Floats) -> Floats:
    """By row: 1, and then how far the temperature is above each knot, in tens of degrees and 0 when mild."""
    bends = np.maximum(outside_c[:, None] - KNOTS_C, 0) - np.maximum(MILD_C - KNOTS_C, 0)
    return np.column_stack([np.ones(len(outside_c)), bends / 10])


def features(outside_c: Floats, one: Floats | float, it: Floats) -> Floats:
    """For watts, `one` is 1. For joules it is their seconds."""
    bent = shapes(outside_c)
    return np.hstack([bent * np.reshape(one, (-1, 1)), bent * it[:, None]])


@stored
@dataclass
class PlantFit:
    """Least squares that forget. Until readings show otherwise, the facility is a multiple of IT power."""

    scale_w: float = 0.0  # The first IT power, to which the prior is sized.
    time_ms: int = 0
    gram: Floats = field(default_factory=lambda: np.zeros((FEATURES, FEATURES)))
    moments: Floats = field(default_factory=lambda: np.zeros(FEATURES))
    coefficients: Floats = field(default_factory=lambda: np.full(FEATURES, np.nan))

    def learn(self, time_ms: int, rows: Floats, facility_w: Floats) -> None:
        self.scale_w = self.scale_w or float(rows[0, _SHAPES])
        units = np.repeat([self.scale_w, 1.0], _SHAPES)
        expected_w = rows @ self.coefficients
        errors = np.abs(facility_w / expected_w - 1)
        # A spike hardly counts, and a lasting change soon does.
        trust = np.fmin(1, _OUTLIER / np.maximum(errors, 1e-9)) ** 2
        weighted = rows * units / (_NOISE * np.where(expected_w > 0, expected_w, facility_w)[:, None])
        targets = facility_w / (_NOISE * np.where(expected_w > 0, expected_w, facility_w))
        kept, self.time_ms = 0.5 ** ((time_ms - self.time_ms) / HALF_LIFE_MS), time_ms
        self.gram = kept * self.gram + (weighted.T * trust) @ weighted
        self.moments = kept * self.moments + (weighted.T * trust) @ targets
        spreads = np.full(FEATURES, 0.02)
        spreads[[0, _SHAPES]] = 0.1, 100
        self.coefficients = (
            np.linalg.solve(self.gram + np.diag(spreads**-2.0), self.moments).astype(float) * units
        )


def line_at(coefficients: Floats, outside_c: Floats) -> tuple[Floats, Floats]:
    """By row, the fixed watts and the factor on IT watts."""
    fixed_w, factor = np.einsum("rks,rs->kr", coefficients.reshape(-1, 2, _SHAPES), shapes(outside_c))
    return fixed_w, factor
