"""`summary.json`: a run's totals and scores, and each scenario beside its reference."""

from ...models.outputs import results
from . import caveats, cost_caveats, meter_caveats
from .figures import SCORES, Figures, figures_of
from .reader import Run
from .recent_waiting import RecentWaiting
from .scenario_summary import scenario_figures
from .sweeps import sweeps_of

_NO_TOTALS = (
    *("start", "end", "energy_kwh", "carbon_kg", "carbon_coverage", "peak_power_w", "finish_time"),
    *("job_energy_kwh", "metered_energy_kwh", "facility_kwh", "cost", "currency", "price_coverage"),
)
_NO_COUNTS = ("tasks_completed", "tasks_terminated", "tasks_skipped", "records_rejected")


def summarise(run: Run, waiting: RecentWaiting | None = None) -> Figures:
    """The summary of all that the run has written so far."""
    waiting = waiting or RecentWaiting()
    metadata, totals = run.metadata, run.document(results.SIMULATOR_TOTALS)
    summary = dict.fromkeys(_NO_TOTALS) | dict.fromkeys(_NO_COUNTS, 0) | dict.fromkeys(SCORES)
    summary |= {"calibration": run.settings.calibration, **metadata.get("facts", {})}
    summary |= run.document(results.COMPARISON_TOTALS) or {}
    summary |= {
        "learned_from": run.settings.inputs.learned_from,
        "evidence": (totals or {}).get("evidence", {}),
        "forecast": (totals or {}).get("forecast"),
    }
    notes, warnings = metadata.get("notes", []), metadata.get("warnings", [])
    if totals:
        summary |= figures_of(run, totals, waiting) | totals["counts"] | _of_the_books(totals)
        caps_w = run.table(results.NODES, ["cap_watts"])["cap_watts"]
        notes += caveats.site_notes(summary, controlled=caps_w.null_count < len(caps_w))
        warnings += totals["warnings"] + caveats.site_warnings(summary) + meter_caveats.warnings(summary)
        warnings += cost_caveats.warnings(summary)
        notes += [*meter_caveats.notes(summary, run.settings), *cost_caveats.notes(summary)]
    for key in ("first_alerts", "meter_warnings"):  # The warnings have them.
        summary.pop(key, None)
    scenarios = {name: scenario_figures(run, name, summary, waiting) for name in run.scenario_names}
    return summary | {
        "notes": notes,
        "warnings": list(dict.fromkeys(warnings)),
        "scenarios": (answered := {name: figures for name, figures in scenarios.items() if figures}),
        "sweeps": sweeps_of(answered),
    }


def _of_the_books(totals: Figures) -> Figures:
    ledger = totals.get("ledger") or {}
    metered_kwh = ledger.get("metered_kwh") or None
    return {
        "metered_energy_kwh": metered_kwh,
        "metered_share": metered_kwh and min(metered_kwh / ledger["energy_kwh"], 1.0),
        "billed_energy_kwh": ledger.get("energy_kwh"),
        "idle_gpu_kwh": ledger.get("idle_gpu_kwh"),
        "jobs_by_basis": ledger.get("bases"),
        **{key: totals.get(key) for key in ("facility", "gpus", "jobs_measured")},
    }
