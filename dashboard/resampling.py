"""Power and carbon at a chosen interval, by OpenDT's rules."""

import numpy as np

from ..formats.run.reader import Run
from ..models.errors import InputError
from ..models.outputs import results
from ..models.scoring import alerts
from ..models.units import DAY_MS, SECOND_MS
from .columns import Period, Times, Values, bucket_means, read_columns, site_power

MAX_POINTS = 1_000_000


def power_points(run: Run, period: Period, interval_ms: int) -> tuple[Times, dict[str, Values]]:
    """Point values, interpolated over the time that the samples share with the readings, if any."""
    samples_ms, (simulated_w,) = read_columns(run, results.SAMPLES, ["power_draw"], period)
    readings_ms, metered_w = read_columns(
        run, results.COMPARED_READINGS, ["actual_power", "power_unmetered"], period
    )
    if not len(samples_ms):
        return samples_ms, {}
    spans = [times_ms for times_ms in (samples_ms, readings_ms) if len(times_ms)]
    first_ms, last_ms = max(span[0] for span in spans), min(span[-1] for span in spans)
    _check_size(last_ms - first_ms, interval_ms)
    grid_ms = np.arange(first_ms, last_ms + 1, interval_ms)
    return grid_ms, {
        "simulated_power": np.interp(grid_ms, samples_ms, simulated_w),
        "actual_power": _metered(grid_ms, readings_ms, site_power(*metered_w)),
    }


def _metered(grid_ms: Times, readings_ms: Times, actual_w: Values) -> Values:
    """Unknown where the meter was silent, since a line across that would be no measurement."""
    if len(readings_ms) < 2:
        return np.full(len(grid_ms), actual_w[0] if len(actual_w) else np.nan)
    gaps_ms = np.diff(readings_ms, append=readings_ms[-1])
    silent = gaps_ms > max(alerts.SILENT_MS, alerts.SILENT_INTERVALS * float(np.median(gaps_ms[:-1])))
    before = np.searchsorted(readings_ms, grid_ms, side="right") - 1
    unknown = silent[before] & (readings_ms[before] < grid_ms)
    return np.where(unknown, np.nan, np.interp(grid_ms, readings_ms, actual_w))


def carbon_means(run: Run, period: Period, interval_ms: int) -> tuple[Times, dict[str, Values]]:
    """Means over buckets, which count from midnight and are named for their beginning. None is empty."""
    times_ms, (intensity, power_w) = read_columns(
        run, results.SAMPLES, ["carbon_intensity", "power_draw"], period
    )
    if not len(times_ms):
        return times_ms, {}
    buckets_ms = times_ms - (times_ms - times_ms[0] // DAY_MS * DAY_MS) % interval_ms
    firsts = np.flatnonzero(np.diff(buckets_ms, prepend=-1))
    if len(firsts) > MAX_POINTS:
        _check_size(buckets_ms[-1] - buckets_ms[0], interval_ms)
    columns = {
        "carbon_intensity": intensity,
        "power_draw": power_w,
        "carbon_emission": power_w * intensity / 1000,
    }
    edges = np.append(firsts, len(times_ms))
    return buckets_ms[firsts], {name: bucket_means(values, edges) for name, values in columns.items()}


def _check_size(span_ms: int, interval_ms: int) -> None:
    if span_ms // interval_ms >= MAX_POINTS:
        raise InputError(
            f"that is over the limit of {MAX_POINTS:,} points; narrow start_time and end_time, "
            f"or raise interval_seconds to {span_ms // MAX_POINTS // SECOND_MS + 1}"
        )
