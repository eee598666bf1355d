"""Power curves over whole arrays of loads, for code that shows or compares them and must not load Numba."""

import numpy as np
from numpy.typing import NDArray

from .topology import PowerModel

POWER_LAWS = {"linear": 1.0, "sqrt": 0.5, "square": 2.0, "cubic": 3.0}


def power_at(model: PowerModel, loads: NDArray[np.float64]) -> NDArray[np.float64]:
    """One host's watts at full frequency, for loads from 0 to 1."""
    idle_w, max_w = model.range_w
    match model.model_type:
        case "interpolated":
            knots, watts = np.array(model.points).T
            return np.interp(loads, knots, watts)
        case "mse":
            rise = 2 * loads - loads**model.calibration_factor
        case "asymptotic":
            scaled = loads**3 if model.dvfs else loads
            rise = (1 + scaled - np.exp(-scaled / max(model.asym_util, 1e-300))) / 2
        case "exponent":
            rise = loads ** (model.alpha_util if model.alpha_util > 0 else 1.0)
        case other:
            rise = loads ** POWER_LAWS.get(other, 1.0)
    return idle_w + (max_w - idle_w) * rise
