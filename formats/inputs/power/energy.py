"""Whether values are power, energy in each interval or a counter, and energy as power."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from ....config.inputs import PowerKind
from ....models.errors import InputError
from ....models.units import SECOND_MS
from ...parsing.source_table import Floats, Mask
from .channels import Channel
from .gaps import usual_step_ms
from .hosts import PowerRange
from .timed_table import Times

KINDS = {"power": "power", "interval": "the amount in each interval", "counter": "an energy counter"}
_SURE_RISES = 12  # The energy of an interval hardly rises so often in a row.
_MOST_CHANNELS_TRIED = 100


def kind_of(
    channels: Sequence[Channel],
    given: PowerKind | None,
    in_periods: bool,
    site: PowerRange | None,
    source: str,
) -> PowerKind:
    """`in_periods` says that each row is for a range of times."""
    header = channels[0].header
    if given == ("counter" if header.quantity == "power" else "power"):
        raise InputError(
            f"{source}: {header.name!r} is in {header.unit}, which does not go with "
            f"--power-kind {given}; correct that or give --power-unit"
        )
    if given or header.quantity == "power":
        return given or ("interval" if in_periods else "power")
    tried = channels[:: max(1, len(channels) // _MOST_CHANNELS_TRIED)]
    series = [values[values >= 0] for values in (channel.read() for channel in tried)]
    steps = np.concatenate([np.diff(values) for values in series])
    wraps = 2 * sum(map(_may_wrap, series)) >= len(series)
    falls = len(steps) > 1 and ((steps < 0).mean() > 1 / 3 or not steps.any())  # A counter only if it wraps.
    if falls and (not wraps or (site and site.holds(_as_intervals_w(channels)))):
        return "interval"
    if _are_counters(channels, series, site):
        return "counter"
    counter = "a counter that wraps round" if wraps else "a counter that keeps rising"
    raise InputError(
        f"{source}: {header.name!r} is energy. Is it {counter}, "
        "or the energy of each interval, as in OpenDT? Give --power-kind counter or --power-kind interval"
    )


def _are_counters(channels: Sequence[Channel], series: Sequence[Floats], site: PowerRange | None) -> bool:
    """OpenMetrics marks a counter with `_total`. Otherwise the topology tells, or else the values alone."""
    if all(re.search(r"_total\b", channel.name) for channel in channels):
        return True
    if site and site.holds(_as_intervals_w(channels)):
        return False
    if site and site.holds(_as_counters_w(channels)):
        return True
    rises = np.concatenate([np.diff(values) for values in series])
    return (rises > 0).sum() >= _SURE_RISES * len(series) * (1 + (rises < 0).sum() / len(series) / 2)


def _may_wrap(values: Floats) -> bool:
    """Hosts draw much of their power when idle, while a counter that wraps passes through its whole range."""
    steps, positive = np.diff(values), values[values > 0]
    if not (steps < 0).any() or not (steps > 0).any():
        return False
    turn = np.median(steps[steps > 0]) - np.median(steps[steps < 0])
    return bool(
        np.quantile(positive, 0.05) < 0.15 * values.max() or (turn > values.max() > 2 * positive.min())
    )


def _as_intervals_w(channels: Sequence[Channel]) -> Floats:
    return _summed_quantiles(
        channel.read() * SECOND_MS / max(usual_step_ms(channel.times_ms), 1) for channel in channels
    )


def _as_counters_w(channels: Sequence[Channel]) -> Floats:
    return _summed_quantiles(counter_power(channel.times_ms, channel.read())[0] for channel in channels)


def _summed_quantiles(series: Iterable[Floats]) -> Floats:
    levels = np.linspace(0, 1, 101)
    quantiles = (np.nanquantile(watts, levels) for watts in series if not np.isnan(watts).all())
    return sum(quantiles, np.zeros(len(levels)))


def counter_power(times_ms: Times, levels_j: Floats) -> tuple[Floats, Mask]:
    """The mean power since the previous row, and the rows at which the counter was reset."""
    rises_j = np.diff(levels_j, prepend=np.nan)[: len(levels_j)]
    reset = rises_j < 0
    # A counter that reads 0 for one row and then goes on was never reset.
    reset[2:] |= (levels_j[1:-1] == 0) & (levels_j[:-2] > 0) & (levels_j[2:] >= levels_j[:-2])
    return np.where(reset, np.nan, rises_j * SECOND_MS / np.diff(times_ms, prepend=np.nan)), reset


def interval_edges(times_ms: Times, at_start: bool) -> Times:
    """The interval at the edge of the file is taken to have the usual length."""
    step_ms = usual_step_ms(times_ms)
    return np.concatenate(
        [times_ms, times_ms[-1:] + step_ms] if at_start else [times_ms[:1] - step_ms, times_ms]
    )


def interval_power(edges_ms: Times, amounts: Floats, is_energy: bool) -> tuple[Floats, Mask]:
    """The mean power up to each edge, and the intervals that lost rows make unknown."""
    lengths_ms = np.diff(edges_ms)
    watts = amounts * SECOND_MS / lengths_ms if is_energy else amounts
    doubtful = _after_lost_rows(amounts, lengths_ms / usual_step_ms(edges_ms), is_energy)
    return np.concatenate([[np.nan], np.where(doubtful, np.nan, watts)]), doubtful


def _after_lost_rows(amounts: Floats, steps: Floats, is_energy: bool) -> Mask:
    """Long intervals whose amount is nearer to that of one usual interval than to that of their length."""
    long = (steps >= 1.9) & ~np.isnan(amounts)
    usual = amounts[~long & ~np.isnan(amounts)]
    return long & (amounts < np.median(usual) * np.sqrt(steps)) if is_energy and len(usual) else long


def sampled_power(channel: Channel, kind: PowerKind, at_ms: Times) -> Floats:
    """Roughly the channel's watts at these times, to compare channels by. NaN where it has none nearby."""
    values, times_ms = channel.read(), channel.times_ms
    step_ms = usual_step_ms(times_ms)
    if kind == "counter":
        values = counter_power(times_ms, values)[0]
    elif channel.header.quantity == "energy":
        values = values * SECOND_MS / max(step_ms, 1)
    rows = np.minimum(np.searchsorted(times_ms, at_ms - step_ms // 2), len(times_ms) - 1)
    return np.where(np.abs(times_ms[rows] - at_ms) <= step_ms, values[rows], np.nan)
