"""Energy counters that wrap, or that are read more often than they change."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...parsing.findings import Findings, listed
from ...parsing.source_table import Floats, Mask
from .channels import Channel
from .headers import FACTORS
from .outages import runs_of
from .timed_table import Times

RAPL_RANGES_J = (65_532.610987, 262_143.32885)  # `max_energy_range_uj` of AMD's and of Intel's packages.
_NOTES = {
    "wraps": "wraps round, and is read on across that",
    "lags": "changes less often than it is listed, so its rises are spread over the rows between",
}
_WARNINGS = {
    "races": "rises by most of its range between two rows, so whole turns may be lost; read it more often",
    "beats": "rises in a pattern that repeats, as when a query's step is no multiple of the scrape interval; "
    "the energy is right, but single readings are not. Query with such a multiple",
}


class CounterRepairs:
    """Makes counters rise as their energy was used. A fall that remains is a reset."""

    def __init__(self) -> None:
        self._found: dict[str, set[str]] = {}

    def repaired(self, channel: Channel) -> Channel:
        return channel.mapped(partial(self._repair, channel))

    def report(self, channels: Sequence[Channel], source: str, findings: Findings) -> None:
        for texts, said in ((_NOTES, findings.notes), (_WARNINGS, findings.warnings)):
            for kind, text in texts.items():
                if names := [
                    channel.name for channel in channels if channel.name in self._found.get(kind, ())
                ]:
                    said.append(f"{source}: the counter of {listed(names)} {text}")

    def _repair(self, channel: Channel, values: Floats) -> Floats:
        known = ~np.isnan(values)
        times_ms, levels_j, found = channel.times_ms[known], values[known], []
        if range_j := _range_j(channel, levels_j):
            wraps = _wraps(times_ms, levels_j, range_j)
            levels_j = levels_j + range_j * np.concatenate([[0], np.cumsum(wraps)])
            found += ["wraps"] * bool(wraps.any()) + ["races"] * bool(np.diff(levels_j).max() > 0.9 * range_j)
        if (spread_j := _spread(times_ms, levels_j)) is not None:
            levels_j = spread_j
            found.append("lags")
        elif re.search(r"\{|_total$", channel.name) and _beats(np.diff(levels_j)):
            found.append("beats")
        for kind in found:
            self._found.setdefault(kind, set()).add(channel.name)
        values = values.copy()
        values[known] = levels_j
        return values


def _range_j(channel: Channel, levels_j: Floats) -> float | None:
    """Where a counter that falls may have wrapped: at RAPL's range, or a 16- or 32-bit register's."""
    rises_j = np.diff(levels_j)
    if not (rises_j < 0).any() or not (rises_j > 0).any():
        return None
    ranges_j = [2**bits * FACTORS[channel.header.unit or "J"] for bits in (16, 32)]
    is_rapl = channel.header.unit == "uJ" or "rapl" in channel.name.lower()
    above = [
        range_j for range_j in (RAPL_RANGES_J if is_rapl else ranges_j) if range_j * 1.00001 >= levels_j.max()
    ]
    # A rise that is a large part of an unstated range would fit many another range too.
    return above[0] if above and (is_rapl or rises_j.max() < 0.05 * above[0]) else None


def _wraps(times_ms: Times, levels_j: Floats, range_j: float) -> Mask:
    """The falls that give a usual power if the counter went on through its range."""
    rises_j, steps_ms = np.diff(levels_j), np.diff(times_ms)
    usual, wrapped = (rises_j / steps_ms)[rises_j > 0], (rises_j + range_j) / steps_ms
    return (rises_j < 0) & (wrapped >= usual.min() / 2) & (wrapped <= usual.max() * 2) & (levels_j[1:] > 0)


def _spread(times_ms: Times, levels_j: Floats) -> Floats | None:
    """The levels of a counter that stands still for a row or a few and then catches up, had it kept pace."""
    still = np.diff(levels_j) == 0
    pauses, moves = (np.subtract(*runs_of(flags)[::-1]) for flags in (still, ~still))
    if len(pauses) < 4 or still.mean() < 0.02 or min(np.median(pauses), np.median(moves)) > 1:
        return None
    changes = np.flatnonzero(~still) + 1
    changes_ms, step_ms = times_ms[changes].astype(np.float64), np.median(np.diff(times_ms))
    even_ms = np.linspace(changes_ms[0], changes_ms[-1], len(changes))
    if np.ptp(changes_ms - even_ms) <= 2 * step_ms:  # A scrape at a steady pace, seen at the query's steps.
        changes_ms = even_ms + (changes_ms - even_ms).min()
    spread_j = np.interp(times_ms, changes_ms, levels_j[changes])
    for edge, inner, outside in ((0, 1, times_ms < changes_ms[0]), (-1, -2, times_ms > changes_ms[-1])):
        length_ms = changes_ms[edge] - changes_ms[inner]
        rate = max((levels_j[changes[edge]] - levels_j[changes[inner]]) / length_ms, 0)
        reach_ms = 1.5 * abs(length_ms)
        spread_j[outside] += rate * np.clip(times_ms[outside] - changes_ms[edge], -reach_ms, reach_ms)
    for begin, end in zip(*runs_of(still), strict=True):
        if end - begin > 5 * np.median(pauses) + 5:  # It really stood still.
            spread_j[begin + 1 : end + 1] = spread_j[begin]
    return spread_j - min(spread_j.min() - 1, 0)


def _beats(rises_j: Floats) -> bool:
    """Whether rises alternate between n and n + 1 scrapes' worth, at a fixed period."""
    if len(rises_j) < 24 or rises_j.min() <= 0:
        return False
    jumps = [np.abs(np.log(rises_j[lag:] / rises_j[:-lag])).mean() for lag in range(1, 13)]
    return bool(jumps[0] > 0.05 and min(jumps[1:]) < jumps[0] / 3)
