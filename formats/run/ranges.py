"""The range of a scenario's difference from its reference, over the models that explain the meter alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...models.units import HOUR_MS, JOULES_PER_KWH

Figures = dict[str, Any]
Values = NDArray[np.float64]

QUANTILES = 0.05, 0.95
AT_LIMIT_SHARE = 0.05
_DELAYED = (
    "wait_mean_s",
    "wait_p95_s",
    "slowdown_mean",
    "slowdown_p95",
    "finish_time_s",
    "unserved_core_hours",
)


def ranges_of(
    difference: Figures, totals: tuple[Figures, Figures], figures: tuple[Figures, Figures], is_metered: bool
) -> Figures:
    """For each key, [low, high] or None. Both pairs are the scenario's and then its reference's."""
    if not all(each.get("alternatives") for each in totals):
        return dict.fromkeys(difference)
    end_ms = max(each["end_ms"] for each in totals) if all(each["ended"] for each in totals) else 0
    kwh = [_energy_kwh(each, end_ms) for each in totals]
    jobs_kwh = [_job_energy_kwh(*each) for each in zip(totals, figures, strict=True)]
    if is_metered:  # The models agree on the site as it is: what one takes from the hosts is its overhead.
        kwh = [kwh[0] - kwh[1], np.zeros_like(kwh[1])]
    changes = {
        **{key: _in_step(kwh, figures, key) for key in ("energy_kwh", "facility_kwh", "carbon_kg", "cost")},
        "job_energy_kwh": jobs_kwh[0] - jobs_kwh[1],
        "peak_power_w": _peak_w(totals, figures[0], is_metered),
        **_delays(difference, totals, figures[0]),
    }
    return {key: _range(value, changes.get(key, np.zeros(2))) for key, value in difference.items()}


def _changes(totals: Figures, measure: str) -> Values:
    return np.array(totals["alternatives"]["changes"][measure])


def _peak_w(totals: tuple[Figures, Figures], figures: Figures, is_metered: bool) -> Values:
    """A peak that a site limit sets is the same under any curves, as is one that a meter has seen."""
    own, other = (_changes(each, "peak_w") for each in totals)
    limit = totals[0]["scenario"].get("site_limit")
    if limit and abs((figures["peak_power_w"] or 0) / limit["watts"] - 1) < AT_LIMIT_SHARE:
        return -other * (not is_metered)
    return own - other


def _in_step(kwh: list[Values], figures: tuple[Figures, Figures], key: str) -> Values:
    """The change in a figure that grows with the energy."""
    own, other = (
        more * (each[key] or 0) / (each["energy_kwh"] or 1) for more, each in zip(kwh, figures, strict=True)
    )
    return own - other


def _job_energy_kwh(totals: Figures, figures: Figures) -> Values:
    """All that changes, less the idle hosts' part."""
    idle_hours = figures["idle_energy_kwh"] * 1000 / (totals["alternatives"].get("idle_w") or np.inf)
    return _changes(totals, "energy_j") / JOULES_PER_KWH - _changes(totals, "idle_w") / 1000 * idle_hours


def _energy_kwh(totals: Figures, end_ms: int) -> Values:
    idle_hours = max(end_ms - totals["end_ms"], 0) / HOUR_MS
    return _changes(totals, "energy_j") / JOULES_PER_KWH + _changes(totals, "idle_w") / 1000 * idle_hours


def _delays(difference: Figures, totals: tuple[Figures, Figures], figures: Figures) -> dict[str, Values]:
    """Only a cap makes time depend on the curves. These are taken to grow with the time that it adds."""
    busy_s = totals[0]["alternatives"]["busy_s"] or 1.0
    stretch = abs(totals[0]["alternatives"]["delay_s"] - totals[1]["alternatives"]["delay_s"]) / busy_s
    more = (_changes(totals[0], "delay_s") - _changes(totals[1], "delay_s")) / busy_s
    task_s = max((each["completion_mean_s"] or 0 for each in figures["classes"].values()), default=0)
    least = {"slowdown_mean": 1.0, "slowdown_p95": 1.0, "finish_time_s": task_s}
    return {
        key: more * max(abs(difference[key] or 0) / max(stretch, 0.01), least.get(key, 0.0))
        for key in _DELAYED
    }


def _range(value: float | None, changes: Values) -> list[float] | None:
    """The first change is what the latest curves make of it. The others are taken around both."""
    if value is None:
        return None
    bounds = np.quantile(changes[1:], QUANTILES)
    bounds = value + np.concatenate([[0], bounds, bounds - changes[0]])
    return [float(bounds.min()), float(bounds.max())]
