"""How far a true curve is expected to lie from the one that the fit starts from."""

from typing import NamedTuple

import numpy as np

from ...jit import Array, kernel
from ...simulator.hardware.curves import dynamic_power
from .knots import KNOTS, SEGMENTS

# In units of the host's range:
RISE_SPREAD = 2.0  # its rise over a stretch of load, for each square root of that stretch's width,
LEVEL_SPREAD = 0.3  # and its height above idle, over all loads. This brings it back where there is no data.
BEND_SPREAD = 1.5  # Over such a stretch its slope changes by this much more than a smooth curve's.
CONSTANT_SPREAD = 0.25  # The same for idle power and overhead, in units of the power at full load.
# Until the meter says otherwise, the fit keeps this close to the rated range. Plausible models need not.
RATING_SPREAD = 0.08
# What another run learned keeps this share of those spreads, beside those of its plausible models,
LEARNED_SPREAD = 0.03
BARE_LEARNED_SPREAD = 0.3  # or this share if it has none.


class Prior(NamedTuple):
    precision: Array
    pull: Array  # The precision times the mean.
    full_w: float  # The most that the configured hosts draw.
    rated_w: Array  # By learned type, the rise from idle to full load,
    rated_spreads_w: Array  # and how close to it the fit keeps.


def _precisions() -> tuple[Array, Array]:
    widths, heights = np.diff(KNOTS), np.tril(np.ones((SEGMENTS, SEGMENTS)))
    near = np.diag(1 / widths) / RISE_SPREAD**2 + heights.T @ np.diag(widths) @ heights / LEVEL_SPREAD**2
    # Slopes are taken over the root of the load, so a bend at low load counts for less.
    roots = np.sqrt(KNOTS)
    bends = (
        np.diff(np.diag(1 / np.diff(roots)), axis=0) / np.sqrt(np.diff(roots[1:] + roots[:-1]) / 2)[:, None]
    )
    return near, bends.T @ bends / BEND_SPREAD**2


NEARNESS, SMOOTHNESS = _precisions()  # Of the rises of a curve whose range is 1.


def watts_at_knots(curves: Array) -> Array:
    """By CURVE record and knot."""
    heights = np.empty((len(curves), len(KNOTS)))
    _heights_at_knots(np.ascontiguousarray(curves), heights)
    return curves["idle_w"][:, None] + heights


def rises_of(curves: Array) -> Array:
    """By CURVE record and segment, flattened where the curve would fall or overshoot."""
    knots_w = watts_at_knots(curves).clip(curves["idle_w"][:, None], curves["max_w"][:, None])
    knots_w[:, 0] = curves["idle_w"]
    return np.diff(np.maximum.accumulate(knots_w, axis=1))


def smoothed(rises_w: Array) -> Array:
    """The rises of the power of the load, from its root up, with the same ends and the nearest area."""
    range_w = rises_w.sum()
    area = np.trapezoid(np.append(0, rises_w.cumsum()), KNOTS) / range_w if range_w else 0.5
    return range_w * np.diff(KNOTS ** max(1 / area - 1, 0.5))


def ranges_of(curves: Array) -> Array:
    return np.maximum(np.maximum(curves["max_w"] - curves["idle_w"], curves["max_w"] / 2), 0.5)


@kernel
def _heights_at_knots(curves: Array, heights: Array) -> None:
    for index in range(len(curves)):
        for knot in range(len(KNOTS)):
            heights[index, knot] = dynamic_power(curves[index], KNOTS[knot])
