"""The sum of channels as the site's watts."""

from collections.abc import Iterable

import numpy as np

from ....config.inputs import PowerKind
from ....models import limits
from ....models.errors import InputError
from ....models.units import to_iso
from ...parsing.series import marks_starts
from ...parsing.source_table import Floats, Mask
from .energy import counter_power, interval_edges, interval_power
from .gaps import Grid
from .outages import Outages
from .timed_table import TimedTable, Times


def site_power(
    grid: Grid, whole: Mask, kind: PowerKind, table: TimedTable, negatives_ms: Iterable[Times] = ()
) -> tuple[Times, Floats]:
    """Times and watts. `whole` marks the grid's times at which every channel has a value."""
    lost_ms = grid.times_ms[~whole]
    negative = np.isin(lost_ms, np.concatenate([lost_ms[:0], *negatives_ms]))
    table.set_aside(lost_ms[negative], "a value is negative, so there is no reading")
    table.set_aside(lost_ms[~negative], "a value is missing, so there is no reading")
    times_ms = grid.times_ms[whole]
    total, reset = np.zeros(len(times_ms)), np.zeros(len(times_ms), bool)
    outages = Outages(times_ms[1:] if kind == "counter" else times_ms)
    for channel in grid.channels:
        values = grid.values(channel)[whole]
        if kind == "counter":
            values, own_reset = counter_power(times_ms, values)
            reset |= own_reset
        total += values
        if len(grid.channels) > 1:
            outages.watch(channel.name, (values[1:] if kind == "counter" else values) == 0, "reads 0 W")
    effect = "if that meter failed, the sum lacks its power. Mend the file, or give --start and --end"
    outages.report(table.source, effect, table.findings)
    if kind == "counter":
        table.set_aside(times_ms[reset], "the counter was reset or wrapped, so this interval has no reading")
    if kind != "interval":
        return times_ms, _within_limit(times_ms, total, table)
    if len(grid.times_ms) < 2:
        table.set_aside(grid.times_ms, "one row does not tell how long its interval is")
        return times_ms[:0], total[:0]
    amounts = np.full(len(whole), np.nan)
    amounts[whole] = total
    edges_ms = interval_edges(grid.times_ms, marks_starts(table.when))
    watts, doubtful = interval_power(edges_ms, amounts, grid.channels[0].header.quantity == "energy")
    table.set_aside(grid.times_ms[doubtful], "rows are missing next to this one, so its interval is unknown")
    return edges_ms, _within_limit(edges_ms, watts, table)


def _within_limit(times_ms: Times, watts: Floats, table: TimedTable) -> Floats:
    absurd = np.abs(watts) > limits.MAX_SITE_POWER_W
    reason = f"the power is over the limit of {limits.MAX_SITE_POWER_W:,.0f} W"
    if absurd.sum() > (~np.isnan(watts)).sum() / 2:
        raise InputError(
            f"{table.source}: at {to_iso(times_ms[absurd.argmax()])} {reason}; check --power-unit"
        )
    places = [to_iso(time_ms) for time_ms in times_ms[absurd]]
    table.findings.set_aside(table.source, reason, places, [f"{power_w:g} W" for power_w in watts[absurd]])
    return np.where(absurd, np.nan, watts)
