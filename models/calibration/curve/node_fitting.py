"""The evidence of the nodes' own meters: normal equations in each learned type's idle watts and rises."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...codec import stored
from ...jit import Array, step
from ...simulator.hardware.curves import segment_of
from ..curve_model.knots import KNOTS, unknown_of
from .evidence import EVIDENCE_MS, FIRST_NOISE_EVIDENCE, HALF_LIFE_MS, OUTLYING

FIRST_NOISE = 0.05  # A node's error, as a share of its configured maximum, until it is measured.
OUTLYING_ERRORS = 4.0  # A reading is outlying beyond this many typical errors, and OUTLYING of the model.

_SIZE = len(KNOTS)


@stored
@dataclass
class NodeFit:
    """By type. Each holds decayed sums of products of the features and, in the last place, the watts."""

    products: Array

    @classmethod
    def empty(cls, types: int) -> "NodeFit":
        return cls(np.zeros((types, _SIZE + 1, _SIZE + 1)))

    @property
    def taught(self) -> Array:
        return self.products[:, 0, 0] > 0


class NodeRows(NamedTuple):
    """Matrices are by reading and host, and have no columns where there are no node meters."""

    products: Array
    counts: Array  # By type: its hosts, and at least 1.
    max_w: Array
    kinds: Array  # By host: its learned type, or -1.
    power_w: Array  # NaN where there is nothing to learn.
    load: Array
    covered_ms: Array
    # Scratch, by type: a window's products in terms of the watts at the knots, those watts, and the limit
    # of an error that is not outlying.
    added: Array
    knots_w: Array
    limits_w: Array


@step
def add_node_readings(nodes: NodeRows, solution: Array, first_row: int, end_row: int) -> bool:
    """Whether these rows had any."""
    for kind in range(len(nodes.counts)):
        _begin_window(nodes, solution, kind)
    for row in range(first_row, end_row):
        for host in range(nodes.power_w.shape[1]):
            if nodes.power_w[row, host] > 0 and nodes.kinds[host] >= 0:
                _add_reading(nodes, row, host)
    any_added = False
    for kind in range(len(nodes.counts)):
        any_added |= _end_window(nodes, kind)
    return any_added


@step
def node_variance(products: Array, counts: Array, max_w: Array, solution: Array, kind: int) -> float:
    """Of a node's reading around its type's curve, in square watts."""
    sums, squares = products[kind], 0.0
    for i in range(_SIZE + 1):
        row_w = 0.0
        for j in range(_SIZE + 1):
            row_w += sums[i, j] * _coefficient(counts, solution, kind, j)
        squares += row_w * _coefficient(counts, solution, kind, i)
    first = FIRST_NOISE_EVIDENCE * (FIRST_NOISE * max_w[kind]) ** 2
    return (max(squares, 0.0) + first) / (sums[0, 0] + FIRST_NOISE_EVIDENCE)


@step
def add_node_equations(
    products: Array, counts: Array, kind: int, variance: float, matrix: Array, vector: Array
) -> None:
    for i in range(_SIZE):
        row, weight = unknown_of(len(counts), kind, i), 1 / variance / (1 if i else counts[kind])
        vector[row] += weight * products[kind, i, _SIZE]
        for j in range(_SIZE):
            matrix[row, unknown_of(len(counts), kind, j)] += (
                weight * products[kind, i, j] / (1 if j else counts[kind])
            )


@step
def _coefficient(counts: Array, solution: Array, kind: int, place: int) -> float:
    """Of one host's features, and last of its watts, in its error."""
    if place == _SIZE:
        return -1.0
    return solution[unknown_of(len(counts), kind, place)] / (1 if place else counts[kind])


@step
def _begin_window(nodes: NodeRows, solution: Array, kind: int) -> None:
    watts = 0.0
    for i in range(_SIZE + 1):
        for j in range(_SIZE + 1):
            nodes.added[kind, i, j] = 0.0
    for knot in range(_SIZE):
        watts += _coefficient(nodes.counts, solution, kind, knot)
        nodes.knots_w[kind, knot] = watts
    nodes.limits_w[kind] = nodes.max_w[kind]  # The configured curve may be far off.
    if nodes.products[kind, 0, 0] > 0:
        variance = node_variance(nodes.products, nodes.counts, nodes.max_w, solution, kind)
        nodes.limits_w[kind] = OUTLYING_ERRORS * variance**0.5


@step
def _add_reading(nodes: NodeRows, row: int, host: int) -> None:
    kind, watts, load = nodes.kinds[host], nodes.power_w[row, host], nodes.load[row, host]
    low, added, knots_w = segment_of(KNOTS, load), nodes.added[kind], nodes.knots_w[kind]
    upper = (load - KNOTS[low]) / (KNOTS[low + 1] - KNOTS[low])
    lower, model_w = 1 - upper, knots_w[low] + upper * (knots_w[low + 1] - knots_w[low])
    excess = abs(watts - model_w) / max(nodes.limits_w[kind], OUTLYING * model_w)
    weight = min(nodes.covered_ms[row, host] / EVIDENCE_MS, 1.0) / max(excess * excess, 1.0)
    added[low, low] += weight * lower * lower
    added[low, low + 1] += weight * lower * upper
    added[low + 1, low + 1] += weight * upper * upper
    added[low, _SIZE] += weight * lower * watts
    added[low + 1, _SIZE] += weight * upper * watts
    added[_SIZE, _SIZE] += weight * watts * watts


@step
def _end_window(nodes: NodeRows, kind: int) -> bool:
    """A rise counts for every knot at or beyond its upper end, so sums are taken from the last knot down."""
    added = nodes.added[kind]
    if added[_SIZE, _SIZE] == 0:
        return False
    for i in range(_SIZE + 1):
        for j in range(i):
            added[i, j] = added[j, i]
    for i in range(_SIZE + 1):
        for j in range(_SIZE - 2, -1, -1):
            added[i, j] += added[i, j + 1]
    for i in range(_SIZE - 2, -1, -1):
        for j in range(_SIZE + 1):
            added[i, j] += added[i + 1, j]
    kept = 0.5 ** (added[0, 0] / nodes.counts[kind] * EVIDENCE_MS / HALF_LIFE_MS)
    for i in range(_SIZE + 1):
        for j in range(_SIZE + 1):
            nodes.products[kind, i, j] = kept * nodes.products[kind, i, j] + added[i, j]
    return True
