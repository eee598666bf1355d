"""The unknowns of a fleet's learned curves: their prior, and what a solution means in watts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic_core import to_json

from ...jit import Array, kernel
from ...limits import MAX_LEARNED_HOST_TYPES
from ...simulator.hardware.curves import INTERPOLATED, Curves, dynamic_power
from ...simulator.hardware.fleet import Fleet
from .features import KNOTS, SEGMENTS

# How far the true curve is expected to lie from the configured one, in units of the host's range:
RISE_SPREAD = 2.0  # its rise over a stretch of load, for each square root of that stretch's width,
LEVEL_SPREAD = 0.3  # and its height above idle, over all loads. This brings it back where there is no data.
CONSTANT_SPREAD = 0.25  # The same for the site's constant, in units of its power at full load.


@dataclass(frozen=True)
class CurveModel:
    fleet: Fleet
    idle_factor: float

    @cached_property
    def _type_counts(self) -> Array:
        return np.bincount(self.fleet.group_types, self.fleet.counts)

    @cached_property
    def learned(self) -> Array:
        """The types whose curves are learned: those with the most power in service."""
        ranked = np.argsort(-self._type_counts * (self.fleet.curves.table["max_w"][0] + 1), kind="stable")
        return np.sort(ranked[:MAX_LEARNED_HOST_TYPES])

    @cached_property
    def keys(self) -> list[str]:
        keys = list(self.fleet.types)
        return [keys[index] for index in self.learned]

    @cached_property
    def counts(self) -> Array:
        return self._type_counts[self.learned]

    @cached_property
    def configured(self) -> Array:
        return self.fleet.curves.table[0][self.learned]

    @cached_property
    def full_w(self) -> float:
        return float((self.counts * np.maximum(self.configured["max_w"], 1.0)).sum())

    @cached_property
    def prior(self) -> Array:
        """The configured curves, flattened where they would fall or overshoot."""
        heights = np.empty((len(self.learned), len(KNOTS)))
        _heights_at_knots(self.configured, heights)
        heights = heights.clip(0, (self.configured["max_w"] - self.configured["idle_w"])[:, None])
        heights[:, 0] = 0
        rises = np.diff(np.maximum.accumulate(heights, axis=1))
        return np.concatenate([[(self.counts * self.configured["idle_w"]).sum()], rises.ravel()])

    @cached_property
    def precision(self) -> Array:
        """The inverse covariance of the prior."""
        widths = np.diff(KNOTS)
        heights = np.tril(np.ones((SEGMENTS, SEGMENTS)))
        one_type = (
            np.diag(1 / widths) / RISE_SPREAD**2 + heights.T @ np.diag(widths) @ heights / LEVEL_SPREAD**2
        )
        max_w = np.maximum(self.configured["max_w"], 1.0)
        ranges_w = np.maximum(max_w - self.configured["idle_w"], max_w / 2)
        precision = np.zeros((len(self.prior), len(self.prior)))
        precision[0, 0] = 1 / (CONSTANT_SPREAD * self.full_w) ** 2
        precision[1:, 1:] = np.kron(np.diag(1 / ranges_w**2), one_type)
        return precision

    def split_constant(self, constants_w: Array) -> tuple[Array, Array]:
        """Idle watts by learned type, and fitted overhead by cluster, for each of the constants.

        No data can tell the two apart. Hosts take up to `idle_factor` times their configured idle power, and
        clusters that declare no overhead share the rest by their hosts. If all declare one, hosts take all.
        """
        fleet, configured_w = self.fleet, self.configured["idle_w"]
        shares = np.bincount(fleet.group_clusters, fleet.counts) * np.isnan(fleet.declared_overhead_w)
        hosts_w = np.minimum(constants_w, self.idle_factor * self.prior[0]) if shares.any() else constants_w
        weights = configured_w if self.prior[0] > 0 else np.ones_like(configured_w)
        idle_w = hosts_w[:, None] * weights / (self.counts * weights).sum()
        return idle_w, (constants_w - hosts_w)[:, None] * shares / max(shares.sum(), 1)

    def watts(self, solutions: Array) -> tuple[Array, Array]:
        """Watts by solution, learned type and knot; and the whole overhead by solution and cluster."""
        idle_w, overhead_w = self.split_constant(solutions[:, 0])
        rises_w = solutions[:, 1:].reshape(len(solutions), len(self.learned), SEGMENTS)
        knots_w = np.cumsum(np.concatenate([idle_w[:, :, None], rises_w], axis=2), axis=2)
        return knots_w, overhead_w + self.fleet.curves.overhead_w

    def curves(self, from_ms: Array, solutions: Array) -> Curves:
        knots_w, overhead_w = self.watts(solutions)
        table = np.repeat(self.fleet.curves.table, len(solutions), axis=0)
        idle_w, max_w, learned = knots_w[:, :, :1], knots_w[:, :, -1:], self.learned
        table["kind"][:, learned] = INTERPOLATED
        table["idle_w"][:, learned], table["max_w"][:, learned] = idle_w[:, :, 0], max_w[:, :, 0]
        table["loads"][:, learned, : len(KNOTS)] = KNOTS
        table["rises"][:, learned, : len(KNOTS)] = (knots_w - idle_w) / np.where(
            max_w > idle_w, max_w - idle_w, 1
        )
        return Curves(from_ms, table, overhead_w)

    def topologies(self, solutions: Array) -> list[str]:
        """Each solution as the JSON of an ordinary topology."""
        written = self.fleet.site.topology.as_written()
        models = {index: {"modelType": "interpolated", "points": []} for index in self.learned.tolist()}
        hosts = (host for cluster in written["clusters"] for host in cluster["hosts"])
        for host, index in zip(hosts, self.fleet.group_types.tolist(), strict=False):
            if index in models:
                host["cpuPowerModel"] = models[index]
        knots_w, overhead_w = self.watts(solutions)
        loads, texts = KNOTS.tolist(), []
        for curves_w, overheads_w in zip(knots_w.tolist(), overhead_w.tolist(), strict=True):
            for model, curve_w in zip(models.values(), curves_w, strict=True):
                model["points"] = list(zip(loads, curve_w, strict=True))
            clusters = [
                cluster | {"powerSource": (cluster.get("powerSource") or {}) | {"overheadWatts": watts}}
                if watts
                else cluster
                for cluster, watts in zip(written["clusters"], overheads_w, strict=False)
            ]
            texts.append(to_json(written | {"clusters": clusters}).decode())
        return texts


@kernel
def _heights_at_knots(curves: Array, heights: Array) -> None:
    for index in range(len(curves)):
        for knot in range(len(KNOTS)):
            heights[index, knot] = dynamic_power(curves[index], KNOTS[knot])
