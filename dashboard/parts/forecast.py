"""The latest forecast, and what it adds up to."""

from typing import Any

import numpy as np
import pyarrow as pa

from ...formats.run.reader import Run
from ...models.outputs import results
from ...models.units import HOUR_MS
from ..columns import Period, epoch_ms
from ..series import Series

_PAST_POINTS = 300


def latest_forecast(run: Run) -> dict[str, Any] | None:
    """Each step is the mean power up to its time."""
    table = run.table(results.LATEST_FORECAST)
    if not len(table):
        return None
    issued_ms, times_ms = int(epoch_ms(table["issued"])[0]), epoch_ms(table["timestamp"])
    power_w, carbon_g = table["power"].to_numpy(), _whole_sum(table["carbon_emission"])
    return {
        "issued_ms": issued_ms,
        "times_ms": times_ms.tolist(),
        **table.select(["power", "power_low", "power_high"]).to_pydict(),
        "peak_power_w": float(power_w.max()),
        "peak_ms": int(times_ms[power_w.argmax()]),
        "energy_kwh": float(power_w @ np.diff(times_ms, prepend=issued_ms)) / HOUR_MS / 1000,
        "carbon_kg": None if carbon_g is None else carbon_g / 1000,
        "cost": _whole_sum(table["cost"]),
        "contracted_peak_w": run.settings.services.forecaster.contracted_peak_watts,
    }


def forecast_with_past(run: Run) -> dict[str, Any] | None:
    """The same for a chart, with the power of as many hours before it."""
    if not (forecast := latest_forecast(run)):
        return None
    past = Period(2 * forecast["issued_ms"] - forecast["times_ms"][-1])
    return forecast | {"past": Series.of_power(run, past).site.reduced(_PAST_POINTS)}


def _whole_sum(column: pa.ChunkedArray) -> float | None:
    """None unless every step is known, since a part would pass for the whole."""
    total = float(column.to_numpy().sum())
    return None if np.isnan(total) else total
