"""A run's summary in a few lines for the terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .console import show, show_findings
from .scenario_digest import show_scenarios

if TYPE_CHECKING:
    from ...formats.run.reader import Run

Figures = dict[str, Any]


def show_summary(run: "Run") -> None:
    summary = run.summary
    show()
    for label, text in _lines(summary):
        show(f"{label:<10}{text}")
    if summary["scenarios"]:
        show()
        show_scenarios(summary["scenarios"])
    notes, warnings = _findings(summary, "notes"), _findings(summary, "warnings")
    if notes or warnings:
        show()
        show_findings(notes, warnings)
    show()
    show(f"{'Results':<10}{run.folder}")
    if run.storage.exists(f"{run.folder}/report.html"):
        show(f"{'Report':<10}{run.folder}/report.html")


def _lines(summary: Figures) -> Iterator[tuple[str, str]]:
    if summary["start"] is None:
        yield "Span", "no window has closed yet"
        return
    yield "Span", f"{summary['start']} to {summary['end']}"
    yield "Energy", f"{_amount(summary['energy_kwh'])} kWh"
    if metered_kwh := summary.get("metered_energy_kwh"):
        yield (
            "",
            f"{_amount(metered_kwh)} kWh by the meters, which cover {summary['metered_share']:.1%} of it",
        )
    if idle_kwh := summary.get("idle_gpu_kwh"):
        yield "", f"{_amount(idle_kwh)} kWh on GPUs that jobs held but left idle (see `bill --by user`)"
    if facility_kwh := summary.get("facility_kwh"):
        yield "Facility", f"{_amount(facility_kwh)} kWh, a PUE of {facility_kwh / summary['energy_kwh']:.2f}"
    yield "Carbon", _carbon(summary)
    if summary.get("price_coverage") is not None:
        yield "Cost", _cost(summary)
    yield "Peak", f"{_amount((summary['peak_power_w'] or 0) / 1000)} kW"
    yield "MAPE", _scores(summary)
    if summary.get("mape_model") is not None and summary["calibration"] != "off":
        yield "", f"{summary['mape_model']:.2f} % for the model alone, on which what-if answers rest"
    if (scores := summary.get("facility")) and scores["mape"] is not None:
        yield "", f"{scores['mape']:.2f} % for the facility (persistence {scores['mape_persistence']:.2f} %)"
    if forecast := _forecast(summary.get("forecast") or {}):
        yield "Forecast", forecast
    counts = (f"{summary[f'tasks_{state}']:,} {state}" for state in ("completed", "terminated", "skipped"))
    unfinished = {state: summary.get(f"tasks_{state}") for state in ("still_running", "cut_off")}
    more = (f"{count:,} {state.replace('_', ' ')}" for state, count in unfinished.items() if count)
    yield "Tasks", ", ".join([*counts, *more])
    for state in ("terminated", "skipped"):
        for reason, count in summary[f"{state}_reasons"].items():
            yield "", f"{count:,} {state}: {reason}"
    if summary.get("recorded_starts"):
        yield "", f"{summary['tasks_started_late']:,} started later than recorded"
    if summary["records_rejected"]:
        yield "Rejected", f"{summary['records_rejected']:,} (see rejected.parquet)"


def _forecast(scores: Figures) -> str:
    """At the nearest and the furthest horizon that have a score."""
    scored = sorted((int(hours), each) for hours, each in scores.items() if each["mape"] is not None)
    texts = [
        f"{each['mape']:.1f} % at {hours} h (persistence {each['mape_persistence']:.1f} %)"
        for hours, each in dict(scored[:1] + scored[-1:]).items()
    ]
    texts += ["from its first two days"] * any(each["warming_up"] for _, each in scored[:1])
    return ", ".join(
        texts + ["against the model"] * any(each["against"] == "model" for _, each in scored[:1])
    )


def _amount(value: float) -> str:
    return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3g}"


def _carbon(summary: Figures) -> str:
    if summary["carbon_kg"] is None:
        return "unknown without a carbon trace (--carbon)"
    coverage = summary["carbon_coverage"] or 0
    caveat = f" (the trace covers {coverage:.1%} of the run)" if coverage < 0.999 else ""
    return f"{_amount(summary['carbon_kg'])} kg{caveat}"


def _cost(summary: Figures) -> str:
    if summary["cost"] is None:
        return "unknown, since no hour of the run has a price"
    caveat = (
        f" (the prices cover {summary['price_coverage']:.1%} of the run)" if summary["unpriced_hours"] else ""
    )
    return f"{summary['cost']:,.2f} {summary['currency'] or ''}".rstrip() + caveat


def _scores(summary: Figures) -> str:
    if summary["mape"] is None:
        return "unknown without meter readings (--power)"
    baselines = {"uncalibrated": summary["mape_uncalibrated"], "persistence": summary["mape_persistence"]}
    beside = ", ".join(f"{name} {mape:.2f} %" for name, mape in baselines.items() if mape is not None)
    frozen = summary["calibration"] == "off" and summary.get("learned_from")
    method = f"the frozen curves of {frozen}" if frozen else f"calibration {summary['calibration']}"
    return f"{summary['mape']:.2f} % with {method} ({beside})"


def _findings(summary: Figures, kind: str) -> list[str]:
    """The run's own, and then each of the scenarios' once, with the names that it concerns."""
    names_by_text: dict[str, list[str]] = {}
    for name, figures in summary["scenarios"].items():
        for text in figures[kind]:
            names_by_text.setdefault(text, []).append(name)
    return summary[kind] + [f"{', '.join(names)}: {text}" for text, names in names_by_text.items()]
