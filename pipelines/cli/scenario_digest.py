"""The scenarios' differences as a table for the terminal."""

from typing import Any

from .console import show, show_table

Figures = dict[str, Any]
_SHARES = {
    "energy_kwh": "Energy",
    "job_energy_kwh": "Of jobs",
    "facility_kwh": "Facility",
    "carbon_kg": "Carbon",
    "cost": "Cost",
    "peak_power_w": "Peak",
}
_OPTIONAL = ("job_energy_kwh", "facility_kwh", "cost")


def show_scenarios(scenarios: dict[str, Figures]) -> None:
    keys = [
        key for key in _SHARES if key not in _OPTIONAL or any(each.get(key) for each in scenarios.values())
    ]
    rows = [["Scenario", *(_SHARES[key] for key in keys), "Finish", "Mean wait", "Slowdown", "Tasks lost"]]
    for name, figures in scenarios.items():
        rows.append(
            [name + " *" * figures.get("unbeaten", False), *_cells(figures, figures["difference"], keys)]
        )
        ranges = figures.get("ranges") or {}
        if any(ranges.values()):
            bounds = ({key: each and each[side] for key, each in ranges.items()} for side in range(2))
            rows += [
                [label, *_cells(figures, each, keys)]
                for label, each in zip(["  from", "  to"], bounds, strict=True)
            ]
    show_table(rows)
    show("Each is the difference from the unchanged site, for the same work, with its 90 % range.")
    if any(figures.get("unbeaten") for figures in scenarios.values()):
        show("* No other scenario of its sweep saves more with less waiting.")
    show()
    for name, figures in scenarios.items():
        if figures.get("sentence") and figures.get("unbeaten", True):
            show(f"{name}: {figures['sentence']}")


def _cells(figures: Figures, difference: Figures, keys: list[str]) -> list[str]:
    reference = figures["reference"]
    shares = (
        _signed(
            100 * difference[key] / abs(reference[key]) if reference.get(key) and figures[key] else None, "%"
        )
        for key in keys
    )
    delays = (
        _signed(None if difference[key] is None else difference[key] / 60, "min")
        for key in ("finish_time_s", "wait_mean_s")
    )
    slowdown = _signed(difference["slowdown_mean"], "", digits=2)
    return [*shares, *delays, slowdown, _signed(difference["tasks_terminated"], "", digits=0)]


def _signed(value: float | None, unit: str, digits: int = 1) -> str:
    return "-" if value is None else f"{value:+z,.{digits}f} {unit}".rstrip()
