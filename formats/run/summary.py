"""`summary.json`: a run's totals and scores, and each scenario beside its reference."""

from typing import Any

import numpy as np
import pyarrow as pa

from ...models.outputs import results
from ...models.units import HOUR_MS, JOULES_PER_KWH, to_iso
from . import caveats, meter_caveats
from .ranges import ranges_of
from .reader import Run
from .recent_waiting import RecentWaiting

Figures = dict[str, Any]

_SCORES = ("mape", "mape_model", "mape_uncalibrated", "mape_persistence")
_NO_TOTALS = ("start", "end", "energy_kwh", "carbon_kg", "carbon_coverage", "peak_power_w", "finish_time")
_NO_COUNTS = ("tasks_completed", "tasks_terminated", "tasks_skipped", "records_rejected")
_WAITING = ("wait_mean_s", "wait_p95_s", "slowdown_mean", "slowdown_p95")
_FOR_ALL_WORK = ("energy_kwh", "carbon_kg", *_WAITING)
_COMPARED = (*_FOR_ALL_WORK, "peak_power_w", "tasks_completed", "tasks_terminated", "unserved_core_hours")


def summarise(run: Run, waiting: RecentWaiting | None = None) -> Figures:
    """The summary of all that the run has written so far."""
    waiting = waiting or RecentWaiting()
    metadata, totals = run.metadata, run.document(results.SIMULATOR_TOTALS)
    summary = dict.fromkeys(_NO_TOTALS) | dict.fromkeys(_NO_COUNTS, 0) | dict.fromkeys(_SCORES)
    summary |= {"calibration": run.settings.calibration, **metadata.get("facts", {})}
    summary |= run.document(results.COMPARISON_TOTALS) or {}
    summary |= {
        "learned_from": run.settings.inputs.learned_from,
        "evidence": (totals or {}).get("evidence", {}),
    }
    notes, warnings = metadata.get("notes", []), metadata.get("warnings", [])
    if totals:
        summary |= _figures(run, totals, waiting) | totals["counts"]
        caps_w = run.table(results.NODES, ["cap_watts"])["cap_watts"]
        notes += caveats.site_notes(summary, controlled=caps_w.null_count < len(caps_w))
        warnings += totals["warnings"] + caveats.site_warnings(summary) + meter_caveats.warnings(summary)
        notes += meter_caveats.notes(summary, run.settings)
    for key in ("first_alerts", "meter_warnings"):  # The warnings have them.
        summary.pop(key, None)
    scenarios = {name: _scenario(run, name, summary, waiting) for name in run.scenario_names}
    return summary | {
        "notes": notes,
        "warnings": list(dict.fromkeys(warnings)),
        "scenarios": {name: figures for name, figures in scenarios.items() if figures},
    }


def _figures(run: Run, totals: Figures, waiting: RecentWaiting) -> Figures:
    span_ms, carbon_g, finish_ms = (
        totals["end_ms"] - totals["start_ms"],
        totals["carbon_g"],
        totals["finish_ms"],
    )
    set_aside: dict[str, dict[str, int]] = {"SKIPPED": {}, "TERMINATED": {}}
    for key, count in totals["reasons"].items():
        state, _, reason = key.partition(": ")
        set_aside[state][reason] = count
    return {
        "start": to_iso(totals["start_ms"]),
        "end": to_iso(totals["end_ms"]),
        "energy_kwh": totals["energy_j"] / JOULES_PER_KWH,
        "carbon_kg": None if carbon_g is None else carbon_g / 1000,
        "carbon_coverage": totals["carbon_covered_ms"] / span_ms if span_ms else None,
        "peak_power_w": totals["peak_w"],
        "finish_time": finish_ms and to_iso(finish_ms),
        "tasks_completed": totals["completed"] - totals.get("still_running", 0),
        "tasks_still_running": totals.get("still_running", 0),
        "tasks_cut_off": totals.get("cut_off", 0),
        "tasks_terminated": totals["terminated"],
        "tasks_skipped": totals["skipped"],
        "tasks_started_late": totals["started_late"],
        "skipped_reasons": set_aside["SKIPPED"],
        "terminated_reasons": set_aside["TERMINATED"],
        "padding_kwh": 0.0,
        "idle_energy_kwh": totals["idle_j"] / JOULES_PER_KWH,
        "overhead_energy_kwh": totals["overhead_j"] / JOULES_PER_KWH,
        "hidden_energy_kwh": totals["hidden_j"] / JOULES_PER_KWH,
        "saturated_host_hours": totals["saturated_host_s"] / 3600,
        "unserved_core_hours": totals["unserved_core_s"] / 3600,
        **waiting.of(run, totals["completed"] + totals["terminated"] + totals["skipped"]),
        "classes": {name: _class_figures(sums) for name, sums in sorted(totals["classes"].items())},
    }


def _class_figures(sums: Figures) -> Figures:
    completed = sums["completed"]
    return {
        "submitted": sums["submitted"],
        "completed": completed,
        "completion_mean_s": sums["completion_s"] / completed if completed else None,
        "completion_max_s": sums["longest_s"] if completed else None,
    }


def _scenario(run: Run, name: str, baseline: Figures, waiting: RecentWaiting) -> Figures | None:
    """None until both the scenario and its reference have played a window."""
    scenario = run.branch(f"scenarios/{name}")
    totals = scenario.document(results.SIMULATOR_TOTALS)
    reference = totals and run.branch(totals["reference"])
    if not (reference and (reference_totals := reference.document(results.SIMULATOR_TOTALS))):
        return None
    figures, unchanged = _figures(scenario, totals, waiting), _figures(reference, reference_totals, waiting)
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
        **dict.fromkeys(_SCORES),  # No meter measures a scenario.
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
