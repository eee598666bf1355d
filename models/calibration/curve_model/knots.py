"""The loads at which a learned curve may bend, and the unknowns that describe such curves.

The unknowns are the overhead, then the rise over each segment of each learned type, and last each type's
idle watts, summed over its hosts. None is negative, so no curve falls.
"""

import numpy as np

from ...jit import Array, hot_step
from ...simulator.hardware.curves import INTERPOLATED

# Real curves bend most at low load, so the knots are dense there.
KNOTS = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1])
SEGMENTS = len(KNOTS) - 1


@hot_step
def unknown_of(types: int, kind: int, knot: int) -> int:
    """The place of a type's idle watts, for knot 0, or else of its rise up to a knot."""
    return kind * SEGMENTS + knot if knot else types * SEGMENTS + kind + 1


def through_knots(table: Array, types: Array, knots_w: Array) -> Array:
    """Sets these types of a table of CURVE records to the watts by row, type and knot."""
    idle_w, max_w = knots_w[:, :, :1], knots_w.max(2, keepdims=True)
    table["kind"][:, types] = INTERPOLATED
    table["idle_w"][:, types], table["max_w"][:, types] = idle_w[:, :, 0], max_w[:, :, 0]
    table["loads"][:, types, : len(KNOTS)] = KNOTS
    table["rises"][:, types, : len(KNOTS)] = (knots_w - idle_w) / np.where(max_w > idle_w, max_w - idle_w, 1)
    return table
