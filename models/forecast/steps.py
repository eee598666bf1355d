"""The steps of a forecast, and how fast what it has learned fades."""

import numpy as np
from numpy.typing import NDArray

from ..units import DAY_MS, HOUR_MS, MINUTE_MS

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

STEP_MS = 15 * MINUTE_MS
STEPS_AN_HOUR = HOUR_MS // STEP_MS


def leads_of(horizon_ms: int) -> Ints:
    """How far ahead each step ends. The last one covers the horizon."""
    return np.arange(STEP_MS, horizon_ms + STEP_MS, STEP_MS, dtype=np.int64)


def kept_an_hour(half_life_days: float) -> float:
    return 0.5 ** (HOUR_MS / (half_life_days * DAY_MS))
