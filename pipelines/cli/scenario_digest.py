"""The scenarios' differences as a table for the terminal."""

from typing import Any

from .console import show

Figures = dict[str, Any]


def show_scenarios(scenarios: dict[str, Figures]) -> None:
    rows = [["Scenario", "Energy", "Carbon", "Peak", "Finish", "Mean wait", "Slowdown", "Tasks lost"]]
    for name, figures in scenarios.items():
        rows.append([name, *_cells(figures, figures["difference"])])
        ranges = figures.get("ranges") or {}
        if any(ranges.values()):
            bounds = ({key: each and each[side] for key, each in ranges.items()} for side in range(2))
            rows += [
                [label, *_cells(figures, each)]
                for label, each in zip(["  from", "  to"], bounds, strict=True)
            ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        show("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    show("Each is the difference from the unchanged site, for the same work, with its 90 % range.")


def _cells(figures: Figures, difference: Figures) -> list[str]:
    reference = figures["reference"]
    shares = (
        _signed(100 * difference[key] / reference[key] if reference[key] and figures[key] else None, "%")
        for key in ("energy_kwh", "carbon_kg", "peak_power_w")
    )
    delays = (
        _signed(None if difference[key] is None else difference[key] / 60, "min")
        for key in ("finish_time_s", "wait_mean_s")
    )
    slowdown = _signed(difference["slowdown_mean"], "", digits=2)
    return [*shares, *delays, slowdown, _signed(difference["tasks_terminated"], "", digits=0)]


def _signed(value: float | None, unit: str, digits: int = 1) -> str:
    return "-" if value is None else f"{value:+z,.{digits}f} {unit}".rstrip()
