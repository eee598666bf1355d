"""What a reader of the summary must know before trusting its figures."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from ..parsing.findings import counted

Figures = dict[str, Any]

LATE_SHARE = 0.01  # Of tasks with a recorded start.
HIDDEN_SHARE = 0.001  # Of all energy.
SATURATED_SHARE = 0.01  # Host-hours for each hour of the run,
SATURATED_HOST_HOURS = 1.0  # or in all.
UNCOVERED_SHARE = 0.01  # Of the time that the reference's carbon trace covers.
DROPPED_CORE_HOURS = 0.005  # The least that shows in two decimals.
PADDING_SHARE = 0.25  # Of the reference's energy.
UNSEEN_SHARE = 0.05  # Of a scenario's host-time under load.
OTHER_ENERGY_SHARE = 0.03  # Between a reference and the baseline.

_ASSUMED = "the response of power and speed to frequency is assumed, not calibrated"


def site_notes(summary: Figures, controlled: bool) -> list[str]:
    notes = [_ASSUMED] if controlled else []
    for key, noun, text in [
        ("tasks_outside", "task", "left out for lying outside the run's start and end"),
        ("readings_outside", "reading", "left out for lying outside the run's start and end"),
        ("loads_outside", "load reading", "left out for lying outside the run's start and end"),
        ("readings_ignored", "reading", "not scored for being 0 W or less"),
    ]:
        if summary.get(key):
            notes.append(f"{counted(summary[key], noun)} {text}")
    if (dropped := summary["unserved_core_hours"]) >= DROPPED_CORE_HOURS:
        notes.append(
            f"{dropped:,.2f} core-hours of demand exceeded their hosts and were dropped, "
            "as in OpenDC; with `contention: stretch` they lengthen their tasks instead"
        )
    return notes


def site_warnings(summary: Figures) -> list[str]:
    warnings = list(_saturation(summary))
    if summary["tasks_cut_off"]:
        warnings.append(
            f"{counted(summary['tasks_cut_off'], 'task')} had waited or been slowed, and had not finished "
            f"when the run ended at {summary['end']}; the totals leave out the rest of their work"
        )
    late, ran = summary["tasks_started_late"], summary["tasks_completed"] + summary["tasks_still_running"]
    if summary.get("recorded_starts") and late > LATE_SHARE * ran:
        warnings.append(
            f"{late:,} of {ran:,} tasks started later than recorded; check that the topology has all hosts, "
            "cores and memory of the partitions in the log"
        )
    return warnings


def scenario_notes(totals: Figures, baseline: Figures, reference: Figures) -> Iterator[str]:
    if not (totals["ended"] or totals["abandoned"]):
        yield "until the input ends, the comparison is for the same time and not yet for the same work"
    if totals["controlled"]:
        yield _ASSUMED
    if not (totals["calibrated"] or baseline["learned_from"]):
        yield "no meter has calibrated the power model"
    yield from _narrower(totals, baseline)
    yield from _other_rules(totals, baseline, reference)
    if resized := ", ".join(totals["resized"]):
        yield f"the CPU capacity of {resized} changes, but not the watts at each load (see cpuPowerModel)"


def _narrower(totals: Figures, baseline: Figures) -> Iterator[str]:
    """Which input would narrow the ranges."""
    evidence = baseline["evidence"]
    if not totals.get("alternatives"):
        yield "it began before runs kept what a range needs; ask again under a new name to get one"
    elif baseline["learned_from"] and not totals["calibrated"]:
        yield f"the ranges are those that the meters of {baseline['learned_from']} allow"
    elif not totals["calibrated"] or baseline["calibration"] != "curve":
        yield (
            "the ranges rest on no meter, so they are wide; calibration curve with --power, or "
            "--learned-from a run that had both, would narrow them"
        )
    elif evidence.get("guessed"):
        yield (
            "the ranges are wide because each host's load is the twin's guess; `names` in the topology with "
            "NodeList in the log, or --load, would narrow them, and each node's own meter still more"
        )
    elif not evidence.get("metered_nodes"):
        yield "the ranges rest on the site's total alone; each node's own meter in --power would narrow them"


def _other_rules(totals: Figures, baseline: Figures, reference: Figures) -> Iterator[str]:
    if not totals.get("recorded_nodes", True):
        yield "the change does not allow the recorded nodes, so it and its reference place the jobs anew"
    if totals["ended"] and reference["start"] == baseline["start"] and reference["end"] == baseline["end"]:
        share = reference["energy_kwh"] / (baseline["energy_kwh"] or 1) - 1
        if abs(share) > OTHER_ENERGY_SHARE:
            yield (
                f"its reference, which plays the log's tasks under the scenario's rules, uses "
                f"{abs(share):.0%} {'more' if share > 0 else 'less'} energy than the run itself, so the "
                "answer is that much less sure"
            )


def scenario_warnings(totals: Figures, figures: Figures, reference: Figures) -> Iterator[str]:
    if totals["abandoned"]:
        yield f"it was not run to its end, so it cannot be compared: {totals['abandoned']}"
        return
    yield from _saturation(figures)
    yield from _other_work(figures, reference)
    if totals.get("hosts_removed") and not totals["has_tasks"]:
        yield (
            f"without a workload, the load of {counted(totals['hosts_removed'], 'removed host')} "
            "cannot move to others, so this is not the same work"
        )
    if reference["padding_kwh"] > PADDING_SHARE * reference["energy_kwh"]:
        share = reference["padding_kwh"] / reference["energy_kwh"]
        yield (
            f"{share:.0%} of the reference's energy is idle power while it waits for this scenario to end; "
            "a site with other work to do would not save that"
        )
    if totals["calibrated"] and totals["own_models"]:
        yield (
            f"no meter has calibrated the power model of {', '.join(totals['own_models'])}, unlike the "
            "reference's, so part of the difference may be that model's error"
        )
    if totals["calibrated"] and totals["unseen_load_share"] > UNSEEN_SHARE:
        yield (
            f"hosts spend {totals['unseen_load_share']:.0%} of their busy time at loads outside those that "
            "calibration saw"
        )
    expected = 1.0 if reference["carbon_kg"] is None else reference["carbon_coverage"]
    if figures["carbon_kg"] is not None and figures["carbon_coverage"] < (1 - UNCOVERED_SHARE) * expected:
        yield (
            f"the carbon trace covers {figures['carbon_coverage']:.0%} of the scenario; its nearest value "
            "stands in for the rest"
        )


def _other_work(figures: Figures, reference: Figures) -> Iterator[str]:
    lost = figures["tasks_terminated"] - reference["tasks_terminated"]
    if lost > 0:
        yield (
            f"{lost:,} of the reference's tasks fit no host and never ran, so this is not the same work and "
            "its energy is no saving"
        )
    elif lost < 0:
        yield f"it also runs {-lost:,} of the tasks that fit no host in the reference, so this is more work"
    dropped = figures["unserved_core_hours"] - reference["unserved_core_hours"]
    if dropped >= DROPPED_CORE_HOURS:
        yield f"{dropped:,.2f} more core-hours of demand were dropped, so this is not the same work"


def _saturation(figures: Figures) -> Iterator[str]:
    hours, hidden_kwh = figures["saturated_host_hours"], figures["hidden_energy_kwh"]
    run = datetime.fromisoformat(figures["end"]) - datetime.fromisoformat(figures["start"])
    lasting = hours > min(SATURATED_HOST_HOURS, SATURATED_SHARE * run.total_seconds() / 3600)
    if lasting or hidden_kwh > HIDDEN_SHARE * figures["energy_kwh"]:
        clip = f", and the clip hides {hidden_kwh:,.3f} kWh that they would draw" if hidden_kwh > 0 else ""
        yield (
            f"hosts were saturated for {hours:,.2f} host-hours: even the lowest frequency left them above "
            f"their cap{clip}"
        )
