"""A sample of the values of channels that are about to be summed, and what the site can draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....config.inputs import PowerKind
from ...parsing.findings import listed
from ...parsing.source_table import Floats, Mask
from .channels import Channel
from .energy import sampled_power
from .families import families_of, owner_key
from .headers import Header
from .hosts import PowerRange
from .timed_table import Times

_MOST_FAMILIES = 12  # Of which pairs are compared.


@dataclass(frozen=True)
class Evidence:
    headers: list[Header]
    watts: Floats  # By channel, at some times that they share. Never NaN.
    site: PowerRange | None

    def only(self, kept: Mask) -> "Evidence":
        return Evidence(
            [self.headers[number] for number in np.flatnonzero(kept)], self.watts[kept], self.site
        )

    def mask(self, numbers: Sequence[int]) -> Mask:
        return np.isin(np.arange(len(self.headers)), numbers)

    def sum(self, kept: Mask) -> Floats:
        return self.watts[kept].sum(axis=0)

    def fits(self, kept: Mask) -> bool:
        return self.site is not None and self.site.holds(self.sum(kept))

    @property
    def all_fit(self) -> bool:
        return self.fits(~self.mask([]))

    def names(self, some: Mask) -> str:
        return listed([self.headers[number].name for number in np.flatnonzero(some)])

    @cached_property
    def families(self) -> list[list[int]]:
        return families_of(self.headers)

    @cached_property
    def groups(self) -> list[Mask]:
        """The largest families, and those with the most power."""
        by_power = sorted(self.families, key=lambda family: -self.watts[family].sum())
        chosen = dict.fromkeys(map(tuple, self.families[: _MOST_FAMILIES // 2] + by_power))
        return [self.mask(family) for family in list(chosen)[:_MOST_FAMILIES]]

    @cached_property
    def shares_nodes(self) -> bool:
        """Whether some node has several of the channels."""
        label = owner_key(self.headers)
        owners = [
            owner for header in self.headers if (owner := header.host or header.labels.get(label or "\n"))
        ]
        return len(set(owners)) < len(owners)

    @cached_property
    def is_one_a_host(self) -> bool:
        levels_w = np.median(self.watts, axis=1)
        return (
            len(levels_w) > 2
            and not self.shares_nodes
            and bool(self.site and self.site.is_one_a_host(levels_w))
        )


def sample_times(times_ms: Times, kind: PowerKind, channels: int) -> Times:
    """Enough of a table's times to compare its channels at. A counter has no power at its first."""
    distinct_ms = np.unique(times_ms)
    distinct_ms = distinct_ms[1:] if kind == "counter" and len(distinct_ms) > 1 else distinct_ms
    return distinct_ms[:: max(1, len(distinct_ms) // min(500, 2_000_000 // channels))]


def evidence_of(
    headers: list[Header], channels: Sequence[Channel], kind: PowerKind, at_ms: Times, site: PowerRange | None
) -> Evidence:
    """A gap takes the channel's values on either side of it."""
    watts = np.zeros((len(channels), len(at_ms)))
    for row, channel in zip(watts, channels, strict=True):
        sampled = sampled_power(channel, kind, at_ms)
        if (known := ~np.isnan(sampled)).any():
            row[:] = np.interp(at_ms, at_ms[known], sampled[known])
    return Evidence(headers, watts, site)
