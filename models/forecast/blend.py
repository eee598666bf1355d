"""Mixing the methods' forecasts, at each lead by how well each mix would have done."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from ..registry import stored
from ..units import HOUR_MS
from .steps import Floats, Ints, kept_an_hour

_PARTS = 4  # A mix gives each method so many quarters.
_KEPT = kept_an_hour(14)


@cache
def _mixes(methods: int) -> Floats:
    picks = combinations_with_replacement(range(methods), _PARTS)
    return np.array([np.bincount(pick, minlength=methods) for pick in picks]) / _PARTS


@stored
@dataclass
class Blend:
    """Absolute errors judge the mixes, since squares would let a few jumps in load decide."""

    losses: Floats  # By mix and lead.
    counts: Floats  # By lead.

    @classmethod
    def begin(cls, methods: int, steps: int) -> "Blend":
        return cls(np.zeros((len(_mixes(methods)), steps)), np.zeros(steps))

    def add(self, errors: Floats) -> None:
        """Takes an hour's relative errors, by method and lead. They are NaN where no forecast was due."""
        self.losses = _KEPT * self.losses + abs(_mixes(len(errors)) @ np.nan_to_num(errors))
        self.counts = _KEPT * self.counts + ~np.isnan(errors[0])

    def mixed(self, forecasts: Floats, leads_ms: Ints) -> Floats:
        # Errors of forecasts that overlap tell much the same, so a long lead's evidence grows slowly.
        evidence = self.counts / np.maximum(leads_ms / HOUR_MS, 1)
        least = self.losses.min(0)
        weights = np.exp(-evidence * (self.losses - least) / (least + 1e-6))
        return (_mixes(len(forecasts)).T @ (weights / weights.sum(0)) * forecasts).sum(0)
