"""A scenario beside its reference."""

import numpy as np
import pyarrow as pa

from ...models.outputs import results
from ...models.units import HOUR_MS, JOULES_PER_KWH, to_iso
from . import caveats
from .figures import SCORES, Figures, figures_of
from .ranges import ranges_of
from .reader import Run
from .recent_waiting import RecentWaiting

_WAITING = ("wait_mean_s", "wait_p95_s", "slowdown_mean", "slowdown_p95")
_FOR_ALL_WORK = ("energy_kwh", "carbon_kg", *_WAITING)
_COMPARED = (*_FOR_ALL_WORK, "peak_power_w", "tasks_completed", "tasks_terminated", "unserved_core_hours")


def scenario_figures(run: Run, name: str, baseline: Figures, waiting: RecentWaiting) -> Figures | None:
    """None until both the scenario and its reference have played a window."""
    scenario = run.branch(f"scenarios/{name}")
    totals = scenario.document(results.SIMULATOR_TOTALS)
    reference = totals and run.branch(totals["reference"])
    if not (reference and (reference_totals := reference.document(results.SIMULATOR_TOTALS))):
        return None
    figures, unchanged = (
        figures_of(scenario, totals, waiting),
        figures_of(reference, reference_totals, waiting),
    )
    ends_ms = totals["end_ms"], reference_totals["end_ms"]
    if totals["abandoned"]:
        figures |= dict.fromkeys([*_FOR_ALL_WORK, "finish_time"])
    elif totals["ended"] and reference_totals["ended"]:
        figures = _padded(figures, scenario, max(ends_ms))
        unchanged = _padded(unchanged, reference, max(ends_ms))
    elif ends_ms[0] > ends_ms[1]:
        figures = _cut(figures, scenario, ends_ms[0], ends_ms[1])
    elif ends_ms[1] > ends_ms[0]:
        unchanged = _cut(unchanged, reference, ends_ms[1], ends_ms[0])
    difference = {
        key: None if None in (figures[key], unchanged[key]) else figures[key] - unchanged[key]
        for key in _COMPARED
    }
    finished = figures["finish_time"] and unchanged["finish_time"]
    difference["finish_time_s"] = finished and (totals["finish_ms"] - reference_totals["finish_ms"]) / 1000
    is_metered = bool(totals["calibrated"] or baseline["learned_from"])
    return figures | {
        **dict.fromkeys(SCORES),  # No meter measures a scenario.
        "records_rejected": baseline["records_rejected"],
        "scenario": totals["scenario"],
        "reference": unchanged | {"folder": totals["reference"]},
        "difference": difference,
        "ranges": ranges_of(difference, (totals, reference_totals), (figures, unchanged), is_metered),
        "unseen_load_share": totals["unseen_load_share"] if totals["calibrated"] else None,
        "notes": list(caveats.scenario_notes(totals, baseline, unchanged)),
        "warnings": totals["warnings"] + list(caveats.scenario_warnings(totals, figures, unchanged)),
    }


def _padded(figures: Figures, run: Run, end_ms: int) -> Figures:
    """A run that ended earlier idles until `end_ms`, so that both cover the same time."""
    tail = run.table(results.IDLE_TAIL)
    times_ms = np.minimum(tail["timestamp"].cast(pa.int64()).to_numpy(), end_ms)
    hours = np.diff(times_ms, append=end_ms) / HOUR_MS
    padding_kwh = float(hours @ tail["power_draw"].to_numpy()) / 1000
    padding_kg = float(hours @ tail["carbon_per_hour"].fill_null(0).to_numpy()) / 1000
    return _ending_at(figures, end_ms, padding_kwh, padding_kg) | {"padding_kwh": padding_kwh}


def _cut(figures: Figures, run: Run, reached_ms: int, end_ms: int) -> Figures:
    """In a stream, one of the two may be some windows ahead. Those would pass for a difference."""
    ahead = run.table(results.SAMPLES, ["energy_usage", "carbon_emission"], end_ms + 1, reached_ms)
    joules, grams = (float(column.fill_null(0).to_numpy().sum()) for column in ahead.columns)
    return _ending_at(figures, end_ms, -joules / JOULES_PER_KWH, -grams / 1000)


def _ending_at(figures: Figures, end_ms: int, more_kwh: float, more_kg: float) -> Figures:
    return figures | {
        "end": to_iso(end_ms),
        "energy_kwh": figures["energy_kwh"] + more_kwh,
        "carbon_kg": None if figures["carbon_kg"] is None else figures["carbon_kg"] + more_kg,
    }
