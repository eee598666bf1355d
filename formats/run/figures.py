"""The figures of one timeline, the site's or a scenario's."""

from typing import Any

from ...models.units import HOUR_MS, JOULES_PER_KWH, to_iso
from .reader import Run
from .recent_waiting import RecentWaiting

Figures = dict[str, Any]
SCORES = ("mape", "mape_model", "mape_uncalibrated", "mape_persistence")


def figures_of(run: Run, totals: Figures, waiting: RecentWaiting) -> Figures:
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
        **_facility_and_cost(totals, span_ms),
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
        "job_energy_kwh": max(totals["energy_j"] - totals["idle_j"] - totals["overhead_j"], 0)
        / JOULES_PER_KWH,
        "idle_energy_kwh": totals["idle_j"] / JOULES_PER_KWH,
        "overhead_energy_kwh": totals["overhead_j"] / JOULES_PER_KWH,
        "hidden_energy_kwh": totals["hidden_j"] / JOULES_PER_KWH,
        "saturated_host_hours": totals["saturated_host_s"] / 3600,
        "unserved_core_hours": totals["unserved_core_s"] / 3600,
        **waiting.of(run, totals["completed"] + totals["terminated"] + totals["skipped"]),
        "classes": {name: _class_figures(sums) for name, sums in sorted(totals["classes"].items())},
    }


def _facility_and_cost(totals: Figures, span_ms: int) -> Figures:
    facility_ms, priced_ms = totals.get("facility_covered_ms"), totals.get("price_covered_ms")
    return {
        "facility_kwh": (totals["energy_j"] + totals["cooling_j"]) / JOULES_PER_KWH if facility_ms else None,
        "facility_coverage": facility_ms / span_ms if facility_ms else None,
        "cost": totals.get("cost"),
        "currency": totals.get("currency"),
        "price_coverage": priced_ms / span_ms if span_ms and priced_ms is not None else None,
        "unpriced_hours": None if priced_ms is None else (span_ms - priced_ms) / HOUR_MS,
    }


def _class_figures(sums: Figures) -> Figures:
    completed = sums["completed"]
    return {
        "submitted": sums["submitted"],
        "completed": completed,
        "completion_mean_s": sums["completion_s"] / completed if completed else None,
        "completion_max_s": sums["longest_s"] if completed else None,
    }
