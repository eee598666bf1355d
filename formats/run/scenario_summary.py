"""A scenario beside its reference."""

import numpy as np
import pyarrow as pa

from ...models.outputs import results
from ...models.units import HOUR_MS, JOULES_PER_KWH, to_iso
from . import scenario_caveats
from .figures import SCORES, Figures, figures_of
from .ranges import ranges_of
from .reader import Run
from .recent_waiting import RecentWaiting
from .sentences import sentence_of

_WAITING = ("wait_mean_s", "wait_p95_s", "slowdown_mean", "slowdown_p95")
_FOR_ALL_WORK = ("energy_kwh", "job_energy_kwh", "facility_kwh", "carbon_kg", "cost", *_WAITING)
_COMPARED = (
    *_FOR_ALL_WORK,
    "peak_power_w",
    "tasks_completed",
    "tasks_terminated",
    "unserved_core_hours",
    "power_cycles",
)


_BY_THE_HOUR = {
    "energy_kwh": ("power_draw", 1e-3),
    "facility_kwh": ("facility_power", 1e-3),
    "carbon_kg": ("carbon_per_hour", 1e-3),
    "cost": ("cost_per_hour", 1.0),
}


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
    figures["power_cycles"], unchanged["power_cycles"] = totals.get("power_cycles", 0), 0
    ends_ms = totals["end_ms"], reference_totals["end_ms"]
    refusal = scenario_caveats.refusal(totals)
    if refusal:
        figures |= dict.fromkeys([*_COMPARED, "finish_time"])
    elif totals["abandoned"]:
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
    unchanged |= {"folder": totals["reference"], "recorded_wait_mean_s": _recorded_wait_s(reference_totals)}
    warnings = (
        [refusal]
        if refusal
        else [*totals["warnings"], *scenario_caveats.warnings(totals, figures, unchanged)]
    )
    known, spec = run.metadata.get("warnings", []), totals["scenario"]
    entry = figures | {
        **dict.fromkeys(SCORES),  # No meter measures a scenario.
        "records_rejected": baseline["records_rejected"],
        "scenario": spec,
        "reference": unchanged,
        "difference": difference,
        "ranges": ranges_of(difference, (totals, reference_totals), (figures, unchanged), is_metered),
        "unseen_load_share": totals["unseen_load_share"] if totals["calibrated"] else None,
        "warnings": [text for text in dict.fromkeys(warnings) if f"scenario {name}: {text}" not in known],
    }
    entry["notes"] = [] if refusal else list(scenario_caveats.notes(totals, baseline, unchanged))
    swept = {"sweep": spec["member_of"], "swept": spec["swept"]} if spec.get("member_of") else {}
    return entry | swept | {"sentence": sentence_of(entry, refusal or totals["abandoned"])}


def _recorded_wait_s(totals: Figures) -> float | None:
    counts = totals.get("submissions") or {}
    return counts["recorded_wait_s"] / counts["recorded_jobs"] if counts.get("recorded_wait_s") else None


def _padded(figures: Figures, run: Run, end_ms: int) -> Figures:
    """A run that ended earlier idles until `end_ms`, so that both cover the same time."""
    tail = run.table(results.IDLE_TAIL)
    times_ms = np.minimum(tail["timestamp"].cast(pa.int64()).to_numpy(), end_ms)
    hours = np.diff(times_ms, append=end_ms) / HOUR_MS
    more = {
        key: float(hours @ tail[column].fill_null(0).to_numpy()) * factor
        for key, (column, factor) in _BY_THE_HOUR.items()
    }
    unpriced = {"unpriced_hours": float(hours @ tail["cost_per_hour"].is_null().to_numpy())}
    return _ending_at(figures, end_ms, more | unpriced) | {"padding_kwh": more["energy_kwh"]}


def _cut(figures: Figures, run: Run, reached_ms: int, end_ms: int) -> Figures:
    """In a stream, one of the two may be some windows ahead. Those would pass for a difference."""
    ahead = run.table(results.SAMPLES, ["energy_usage", "carbon_emission", "cost"], end_ms + 1, reached_ms)
    joules, grams, cost = (float(column.fill_null(0).to_numpy().sum()) for column in ahead.columns)
    share = joules / JOULES_PER_KWH / (figures["energy_kwh"] or 1)
    # The samples do not say how much of their energy was the jobs' or the facility's, so these go by share.
    less = {key: -share * (figures[key] or 0) for key in ("energy_kwh", "job_energy_kwh", "facility_kwh")}
    return _ending_at(figures, end_ms, less | {"carbon_kg": -grams / 1000, "cost": -cost})


def _ending_at(figures: Figures, end_ms: int, more: dict[str, float]) -> Figures:
    sums = {key: figures[key] + amount for key, amount in more.items() if figures[key] is not None}
    return figures | sums | {"end": to_iso(end_ms)}
