"""The whole site minute by minute: by its meters where it has them, and otherwise by the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..site.plant import Floats
from ..units import JOULES_PER_KWH, MINUTE_MS, SECOND_MS
from .layout import BEST, HOSTS, METERED
from .meter_log import Levels
from .rates import COOLED, ENERGY, FACILITY, OF_FACILITY, charges_of
from .stretch import Booked

_LEAST_SHARE = 1e-6


def site_minutes(booked: Sequence[Booked], begin_ms: int, site: Levels, facility: Levels) -> dict[str, Any]:
    """The columns of SITE_MINUTES, for consecutive stretches of one fleet."""
    marks_ms, cluster_j, overhead_j, rates = map(np.concatenate, list(zip(*booked, strict=True))[1:])
    seconds = np.diff(marks_ms, prepend=begin_ms) / SECOND_MS
    site_j, facility_j = (
        levels.watts[levels.rows_at(marks_ms), 0] * seconds if levels.watts.size else seconds * np.nan
        for levels in (site, facility)
    )
    best_j = cluster_j[..., BEST] + overhead_j
    # A model that has learned to draw nothing cannot say which cluster drew what the meter read.
    best_j[(site_j > 0) & (best_j.sum(1) < _LEAST_SHARE * site_j)] = 1.0
    best_j *= _ratio(site_j, best_j.sum(1))[:, None]
    sums, hosts = (np.einsum("mc,mcr->mr", joules, rates) for joules in (best_j, cluster_j[..., HOSTS]))
    sums[:, OF_FACILITY] *= _ratio(facility_j / JOULES_PER_KWH, sums[:, FACILITY])[:, None]
    sums[:, COOLED] += sums[:, ENERGY] * (facility_j > 0)
    # Where no meter reports any more, rounding may leave a trace of the running sum.
    metered_j = np.where(site_j > 0, site_j, cluster_j[..., METERED].sum(1).round(6))
    firsts = np.flatnonzero(np.diff((marks_ms - 1) // MINUTE_MS, prepend=-1))
    ends_ms = marks_ms[np.append(firsts[1:], len(marks_ms)) - 1]
    return {
        "timestamp": ends_ms,
        "start": np.append(begin_ms, ends_ms[:-1]),
        **charges_of(np.add.reduceat(sums, firsts)),
        **charges_of(np.add.reduceat(hosts, firsts), "hosts_"),
        "metered_kwh": np.add.reduceat(metered_j, firsts) / JOULES_PER_KWH,
    }


def _ratio(metered: Floats, modelled: Floats) -> Floats:
    return np.divide(metered, modelled, out=np.ones(len(metered)), where=(metered > 0) & (modelled > 0))
