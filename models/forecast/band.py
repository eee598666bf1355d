"""The band that is to hold 90 % of the readings, from the forecast's own errors at each lead."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..registry import stored
from ..units import HOUR_MS
from .steps import Floats, Ints

_HOURS = 14 * 24
_RELATED_HOURS = 8  # Errors that lie further apart are taken to be independent at any lead.
_OUTSIDE = 0.1
_LEAST = 1e-3  # Of the power.


@stored
@dataclass
class Band:
    errors_w: Floats  # The power less its forecast, by hour and lead. NaN where there is none yet.
    hours: int = 0

    @classmethod
    def begin(cls, steps: int) -> "Band":
        return cls(np.full((_HOURS, steps), np.nan))

    def add(self, errors_w: Floats) -> None:
        self.errors_w[self.hours % _HOURS] = errors_w
        self.hours += 1

    def around(self, power_w: Floats, leads_ms: Ints) -> tuple[Floats, Floats]:
        errors_w, lead_hours = self.errors_w[: max(self.hours, 1)], np.maximum(leads_ms / HOUR_MS, 1)
        counts = (~np.isnan(errors_w)).sum(0)
        evidence = counts / np.minimum(lead_hours, _RELATED_HOURS)  # About so many of them are independent.
        signed, sizes = np.sort(errors_w, axis=0), np.sort(abs(errors_w), axis=0)
        # It takes more errors to tell how far each side reaches than both together.
        even_w, sided = _quantile(sizes, counts, 1 - _OUTSIDE), evidence / (evidence + 10)
        sides_w = np.stack(
            [-_quantile(signed, counts, _OUTSIDE / 2), _quantile(signed, counts, 1 - _OUTSIDE / 2)]
        )
        shares = _nearness(len(counts)) * (counts[:, None] + 1e-9)
        seen_w = (even_w + sided * (sides_w - even_w)) @ shares / shares.sum(0) * (1 + 2 / (1 + evidence))
        wide_w, doubt = power_w * np.minimum(0.25 * lead_hours**0.5, 0.6), 1 / (1 + evidence) ** 2
        below_w, above_w = np.maximum(seen_w, _LEAST * power_w) ** (1 - doubt) * wide_w**doubt
        return (power_w - below_w).clip(0), power_w + above_w


@cache
def _nearness(steps: int) -> Floats:
    """By lead and lead. Like leads have like errors, so each borrows from those around it."""
    leads = np.arange(1, steps + 1)[:, None]
    return (1 - 2 * abs(np.log(leads / leads.T))).clip(0) / leads


def _quantile(ordered: Floats, counts: Ints, share: float) -> Floats:
    """Of each column, whose NaNs come last. 0 for one without values."""
    rows = np.rint(share * (counts + 1) - 1).clip(0, np.maximum(counts - 1, 0)).astype(int)
    return np.nan_to_num(ordered[rows, np.arange(len(counts))])
