"""Channels brought onto one set of times, and what is done where some of them have no value."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....models import limits
from ....models.errors import InputError
from ...parsing.findings import Findings, counted, listed
from ...parsing.source_table import Floats, Mask
from .channels import Channel

_MOST_ROWS_LOST = 0.2


@dataclass(frozen=True)
class Grid:
    names: list[str]
    times_ms: NDArray[np.int64]
    values: Floats  # By channel and time.

    def only(self, channels: Mask) -> "Grid":
        names = [name for name, kept in zip(self.names, channels, strict=True) if kept]
        return Grid(names, self.times_ms, self.values[channels])


def usual_step_ms(times_ms: NDArray[np.int64]) -> int:
    steps = np.sort(np.diff(times_ms))
    return int(steps[(len(steps) - 1) // 2]) if len(steps) else 0


def on_one_grid(channels: list[Channel], counter: bool, source: str, findings: Findings) -> Grid:
    longest = max((channel.times_ms for channel in channels), key=len)
    others = [channel.times_ms for channel in channels if not np.array_equal(channel.times_ms, longest)]
    times_ms = np.unique(np.concatenate([longest, *others]))
    staggered = len(times_ms) > 1.5 * len(longest) and usual_step_ms(times_ms) < usual_step_ms(longest)
    if staggered:
        # Before every node has been polled once, and after the first has been polled last, there is no sum.
        step_ms = usual_step_ms(longest)
        first = max(c.times_ms[0] for c in channels if c.times_ms[0] < times_ms[0] + step_ms)
        last = min(c.times_ms[-1] for c in channels if c.times_ms[-1] > times_ms[-1] - step_ms)
        shared = longest[(longest >= first) & (longest <= last)]
        times_ms = shared if len(shared) else longest
        findings.notes.append(f"{source}: the nodes share no times, so they are interpolated to those of one")
    if len(times_ms) * len(channels) > limits.MAX_METER_VALUES:
        raise InputError(
            f"{source}: its rows times its columns are over the limit of {limits.MAX_METER_VALUES:,} values"
        )
    values = np.full((len(channels), len(times_ms)), np.nan)
    for row, channel in zip(values, channels, strict=True):
        if staggered:
            row[:] = _interpolated(channel, times_ms, counter)
        else:
            row[np.searchsorted(times_ms, channel.times_ms)] = channel.values
    if len(channels) > 1:
        values[values < 0] = np.nan  # Management controllers report -1 when they have no value.
    return Grid([channel.header.name for channel in channels], times_ms, values)


def _interpolated(channel: Channel, times_ms: NDArray[np.int64], counter: bool) -> Floats:
    """NaN outside the channel, across a gap in it, and across a counter's reset."""
    own = channel.times_ms
    after = np.minimum(np.searchsorted(own, times_ms), len(own) - 1)
    before = np.maximum(np.searchsorted(own, times_ms, side="right") - 1, 0)
    broken = own[after] - own[before] > 1.5 * usual_step_ms(own)
    broken |= counter & (channel.values[after] < channel.values[before])
    return np.where(broken, np.nan, np.interp(times_ms, own, channel.values, left=np.nan, right=np.nan))


def settle_gaps(grid: Grid, policy: str | None, counter: bool, source: str, findings: Findings) -> Grid:
    """Applies `--power-missing`. The rows that still lack a value are dropped by the caller."""
    missing = np.isnan(grid.values)
    if missing.all():
        raise InputError(f"{source}: no row has a value in {listed(grid.names)}")
    missing = missing[:, ~missing.all(axis=0)]  # A row without any value is lost under every policy.
    if policy == "exclude-columns" and missing.any():
        return _without(grid, _worst_channels(missing), source, findings)
    if policy == "fill" and missing.any():
        return _filled(
            _without(grid, np.asarray(missing.all(axis=1)), source, findings), counter, source, findings
        )
    lost = missing.any(axis=0).mean()
    if lost == 1 or (policy is None and lost > _MOST_ROWS_LOST):
        shares = missing.mean(axis=1)
        worst = [index for index in np.argsort(-shares, kind="stable")[:5] if shares[index]]
        raise InputError(
            f"{source}: {lost:.0%} of the rows lack a value in some column, worst of all "
            f"{', '.join(f'{grid.names[index]!r} ({shares[index]:.0%})' for index in worst)}. Give "
            "--power-missing drop (lose those rows), fill (keep a column's last value) or exclude-columns"
        )
    return grid


def _worst_channels(missing: Mask) -> Mask:
    """Every channel with a gap; or, where that is most of them, just enough to keep most rows."""
    worst = np.asarray(missing.any(axis=1))
    if worst.mean() <= 0.5:
        return worst
    best_first = np.argsort(missing.sum(axis=1), kind="stable")
    lost = np.logical_or.accumulate(missing[best_first], axis=0).mean(axis=1)
    worst[best_first[: np.clip((lost <= _MOST_ROWS_LOST).sum(), 1, len(worst) - 1)]] = False
    return worst


def _without(grid: Grid, channels: Mask, source: str, findings: Findings) -> Grid:
    if channels.any():
        findings.warnings.append(
            f"{source}: {channels.sum():,} of {len(channels):,} columns are left out for their gaps, so the "
            f"readings lack their power: {listed(grid.only(channels).names)}"
        )
    return grid.only(~channels)


def _filled(grid: Grid, counter: bool, source: str, findings: Findings) -> Grid:
    gaps = np.isnan(grid.values)
    gaps &= ~gaps.all(axis=0)
    for values, gap in zip(grid.values, gaps, strict=True):
        known = np.flatnonzero(~np.isnan(values))
        if counter:  # A counter that kept its last value would read as no power, and then as double.
            at_ms, known_ms = grid.times_ms[gap], grid.times_ms[known]
            values[gap] = np.interp(at_ms, known_ms, values[known], left=np.nan, right=np.nan)
        else:
            values[gap] = values[known[np.maximum(np.searchsorted(known, np.flatnonzero(gap)) - 1, 0)]]
    findings.notes.append(f"{source}: filled {counted(gaps.sum(), 'missing value')} ({gaps.mean():.1%})")
    return grid
