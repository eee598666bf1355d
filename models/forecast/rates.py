"""The carbon intensity and the price of the coming steps.

Where a trace has no value, it is that of the same time on the latest day that has one, up to a week before.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..simulator.hardware.fleet import Fleet
from ..site.carbon import CarbonTrace
from ..units import DAY_MS, MINUTE_MS
from .steps import STEP_MS, Floats, Ints

_DAYS_BACK = 7
_MINUTES_MS = np.arange(0, STEP_MS, MINUTE_MS)


def price_per_kwh(fleet: Fleet, ends_ms: Ints) -> Floats:
    """The mean of each step, or NaN."""
    if not fleet.site.price:
        return np.full(len(ends_ms), np.nan)
    return _continued(fleet.site.price.just_before, ends_ms[:, None] - _MINUTES_MS).mean(1)


def grams_per_kwh(fleet: Fleet, ends_ms: Ints) -> Floats:
    """Clusters count by their configured power at half load. One without a trace emits nothing."""
    if not fleet.carbon:
        return np.full(len(ends_ms), np.nan)
    curves, times_ms = fleet.curves.table[0], ends_ms[:, None] - _MINUTES_MS
    groups_w = fleet.counts * (curves["idle_w"] + curves["max_w"])[fleet.group_types] / 2
    clusters_w = np.bincount(fleet.group_clusters, groups_w) + fleet.curves.overhead_w[0] + 1e-9
    grams = np.zeros(len(ends_ms))
    for name, share in zip(fleet.clusters, clusters_w / clusters_w.sum(), strict=True):
        if trace := fleet.carbon.get(name):
            coming = _continued(partial(_within, trace), times_ms)
            grams += share * np.where(np.isnan(coming), trace.just_before(times_ms), coming).mean(1)
    return grams


def _within(trace: CarbonTrace, times_ms: Ints) -> Floats:
    first_ms, last_ms = int(trace.times_ms[0]), int(times_ms.max())
    known = (first_ms < times_ms) & (times_ms <= first_ms + trace.spanned_ms(first_ms, last_ms))
    for begin_ms, end_ms in trace.holes(int(times_ms.min()) - 1, last_ms):
        known &= (times_ms <= begin_ms) | (end_ms < times_ms)
    return np.where(known, trace.just_before(times_ms), np.nan)


def _continued(just_before: Callable[[Ints], Floats], times_ms: Ints) -> Floats:
    values = just_before(times_ms.ravel())
    for days in range(1, _DAYS_BACK + 1):
        if (lacking := np.isnan(values)).any():
            values[lacking] = just_before(times_ms.ravel()[lacking] - days * DAY_MS)
    return values.reshape(times_ms.shape)
