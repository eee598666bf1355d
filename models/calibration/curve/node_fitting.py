"""The evidence of the nodes' own meters: normal equations in each learned type's idle watts and rises."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...codec import stored
from ...jit import Array, record_type, step
from ...simulator.hardware.curves import segment_of
from ..curve_model.knots import KNOTS, unknown_of
from .evidence import EVIDENCE_MS, FIRST_NOISE_EVIDENCE, HALF_LIFE_MS, OUTLYING

FIRST_NOISE = 0.05  # A node's error, as a share of its configured maximum, until it is measured.
OUTLYING_ERRORS = 4.0  # A reading is outlying beyond this many typical errors, and OUTLYING of the model.

_SIZE = len(KNOTS)
# The watts of one host or GPU of a type, whose `active` part is at `load` and whose rest is idle. They may
# be those of a host `with_gpus`.
SAMPLE = record_type(
    time_ms="i8",
    kind="i8",
    watts="f8",
    weight="f8",
    load="f8",
    active="f8",
    with_gpus="?",
    active_gpus="f8",
    gpu_load="f8",
)


@stored
@dataclass
class NodeFit:
    """By type. Each holds decayed sums of products of the features and, in the last place, the watts.

    At a site with GPUs there are twice as many features: the type's own, and then those of its GPUs.
    """

    products: Array

    @classmethod
    def empty(cls, types: int, with_gpus: bool = False) -> "NodeFit":
        size = _SIZE * (1 + with_gpus) + 1
        return cls(np.zeros((types, size, size)))

    def taught(self, partners: Array) -> Array:
        """By type, whether nodes' meters have shown its curve, on their own or within its hosts'."""
        taught = np.zeros(len(partners), bool)
        mark_taught(self.products, partners, taught)
        return taught

    def take_over(self, old: "NodeFit", old_types: list[int], new_types: list[int]) -> None:
        """Where a site gains or loses all its GPUs, the types that remain have none."""
        places = np.array([*range(min(self.products.shape[1], old.products.shape[1]) - 1), -1])
        new, kept = (np.ix_(np.array(types, int), places, places) for types in (new_types, old_types))
        self.products[new] = old.products[kept]


class NodeTypes(NamedTuple):
    products: Array
    counts: Array  # Its hosts or GPUs, and at least 1.
    max_w: Array
    partners: Array  # The type of its hosts' GPUs, or -1.
    gpus: Array  # In one of its hosts.


class NodeRows(NamedTuple):
    """Matrices are by reading and host, and have no columns where there are no node meters."""

    types: NodeTypes
    kinds: Array  # By host: its learned type, or -1.
    power_w: Array  # NaN where there is nothing to learn.
    load: Array
    covered_ms: Array
    active_gpus: Array
    gpu_load: Array
    # Single measurements that belong to no row, as SAMPLE records, and where each window's begin.
    samples: Array
    sample_bounds: Array
    # Scratch, by type: a window's products in terms of the watts at the knots, those watts, and the limit
    # of an error that is not outlying. Then one reading's features, and their places.
    added: Array
    knots_w: Array
    limits_w: Array
    factors: Array
    places: Array


@step
def mark_taught(products: Array, partners: Array, taught: Array) -> None:
    for kind in range(len(taught)):
        taught[kind] = products[kind, 0, 0] > 0
    for kind in range(len(taught)):
        if partners[kind] >= 0 and products[kind, _SIZE, _SIZE] > 0:
            taught[partners[kind]] = True


@step
def add_node_readings(nodes: NodeRows, solution: Array, window: int, first_row: int, end_row: int) -> bool:
    """Whether the window had any."""
    for kind in range(len(nodes.types.counts)):
        _begin_window(nodes, solution, kind)
    for row in range(first_row, end_row):
        for host in range(nodes.power_w.shape[1]):
            kind, watts = nodes.kinds[host], nodes.power_w[row, host]
            if watts > 0 and kind >= 0:
                terms = _set_terms(nodes, 0, 0, nodes.load[row, host], 1.0)
                if nodes.types.partners[kind] >= 0:
                    terms = _set_gpu_terms(
                        nodes, kind, nodes.active_gpus[row, host], nodes.gpu_load[row, host]
                    )
                _add_reading(nodes, kind, terms, watts, min(nodes.covered_ms[row, host] / EVIDENCE_MS, 1.0))
    for index in range(nodes.sample_bounds[window], nodes.sample_bounds[window + 1]):
        sample = nodes.samples[index]
        terms = _set_terms(nodes, 0, 0, sample.load, sample.active)
        if sample.with_gpus:
            terms = _set_gpu_terms(nodes, sample.kind, sample.active_gpus, sample.gpu_load)
        elif sample.active < 1:
            terms = _set_terms(nodes, terms, 0, 0.0, 1 - sample.active)
        _add_reading(nodes, sample.kind, terms, sample.watts, sample.weight)
    any_added = False
    for kind in range(len(nodes.types.counts)):
        any_added |= _end_window(nodes, kind)
    return any_added


@step
def node_variance(types: NodeTypes, solution: Array, kind: int) -> float:
    """Of a node's reading around its type's curve, in square watts."""
    sums, squares = types.products[kind], 0.0
    for i in range(len(sums)):
        row_w = 0.0
        for j in range(len(sums)):
            row_w += sums[i, j] * _coefficient(types, solution, kind, j)
        squares += row_w * _coefficient(types, solution, kind, i)
    first = FIRST_NOISE_EVIDENCE * (FIRST_NOISE * _full_w(types, kind)) ** 2
    return (max(squares, 0.0) + first) / (sums[0, 0] + FIRST_NOISE_EVIDENCE)


@step
def add_node_equations(types: NodeTypes, kind: int, variance: float, matrix: Array, vector: Array) -> None:
    sums, size = types.products[kind], _SIZE * (1 + (types.partners[kind] >= 0))
    for i in range(size):
        row, divisor = _unknown(types, kind, i)
        weight = 1 / variance / divisor
        vector[row] += weight * sums[i, len(sums) - 1]
        for j in range(size):
            column, divisor = _unknown(types, kind, j)
            matrix[row, column] += weight * sums[i, j] / divisor


@step
def _full_w(types: NodeTypes, kind: int) -> float:
    return types.max_w[kind] + types.gpus[kind] * types.max_w[types.partners[kind]]


@step
def _unknown(types: NodeTypes, kind: int, place: int) -> tuple[int, float]:
    """The unknown that a feature goes with, and what it is divided by: idle watts are summed over a type."""
    owner, knot = (kind, place) if place < _SIZE else (types.partners[kind], place - _SIZE)
    return unknown_of(len(types.counts), owner, knot), 1.0 if knot else types.counts[owner]


@step
def _coefficient(types: NodeTypes, solution: Array, kind: int, place: int) -> float:
    """Of one host's features, and last of its watts, in its error."""
    if place == types.products.shape[1] - 1:
        return -1.0
    if place >= _SIZE and types.partners[kind] < 0:
        return 0.0
    unknown, divisor = _unknown(types, kind, place)
    return solution[unknown] / divisor


@step
def _begin_window(nodes: NodeRows, solution: Array, kind: int) -> None:
    types, added, watts = nodes.types, nodes.added[kind], 0.0
    for i in range(len(added)):
        for j in range(len(added)):
            added[i, j] = 0.0
    for place in range(len(added) - 1):
        watts = _coefficient(types, solution, kind, place) + (watts if place % _SIZE else 0.0)
        nodes.knots_w[kind, place] = watts
    nodes.limits_w[kind] = _full_w(types, kind)  # The configured curve may be far off.
    if types.products[kind, 0, 0] > 0:
        nodes.limits_w[kind] = OUTLYING_ERRORS * node_variance(types, solution, kind) ** 0.5


@step
def _set_terms(nodes: NodeRows, term: int, first_place: int, load: float, amount: float) -> int:
    """Shares an amount between the knots on either side of a load. Gives the number of terms so far."""
    low = segment_of(KNOTS, load)
    upper = (load - KNOTS[low]) / (KNOTS[low + 1] - KNOTS[low])
    nodes.places[term], nodes.places[term + 1] = first_place + low, first_place + low + 1
    nodes.factors[term], nodes.factors[term + 1] = amount * (1 - upper), amount * upper
    return term + 2


@step
def _set_gpu_terms(nodes: NodeRows, kind: int, active: float, load: float) -> int:
    return _set_terms(
        nodes, _set_terms(nodes, 2, _SIZE, load, active), _SIZE, 0.0, nodes.types.gpus[kind] - active
    )


@step
def _add_reading(nodes: NodeRows, kind: int, terms: int, watts: float, evidence: float) -> None:
    added, last, model_w = nodes.added[kind], nodes.added.shape[1] - 1, 0.0
    for term in range(terms):
        model_w += nodes.factors[term] * nodes.knots_w[kind, nodes.places[term]]
    excess = abs(watts - model_w) / max(nodes.limits_w[kind], OUTLYING * model_w)
    weight = evidence / max(excess * excess, 1.0)
    for term in range(terms):
        place, weighted = nodes.places[term], weight * nodes.factors[term]
        added[place, last] += weighted * watts
        for other in range(terms):
            added[place, nodes.places[other]] += weighted * nodes.factors[other]
    added[last, last] += weight * watts * watts


@step
def _end_window(nodes: NodeRows, kind: int) -> bool:
    """A rise counts for every knot at or beyond its upper end, so sums are taken from the last knot down."""
    added, products, last = nodes.added[kind], nodes.types.products[kind], nodes.added.shape[1] - 1
    if added[last, last] == 0:
        return False
    for i in range(last):
        added[last, i] = added[i, last]
    for i in range(last + 1):
        for j in range(last - 2, -1, -1):
            added[i, j] += added[i, j + 1] if (j + 1) % _SIZE else 0.0
    for i in range(last - 2, -1, -1):
        for j in range(last + 1 if (i + 1) % _SIZE else 0):
            added[i, j] += added[i + 1, j]
    kept = 0.5 ** (added[0, 0] / nodes.types.counts[kind] * EVIDENCE_MS / HALF_LIFE_MS)
    for i in range(last + 1):
        for j in range(last + 1):
            products[i, j] = kept * products[i, j] + added[i, j]
    return True
