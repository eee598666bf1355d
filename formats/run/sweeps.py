"""The scenarios of a sweep as a curve of saving against waiting."""

from .figures import Figures


def sweeps_of(scenarios: dict[str, Figures]) -> dict[str, list[Figures]]:
    """By name, its points in order of waiting. It also marks each member's entry as `unbeaten` or not."""
    members: dict[str, dict[str, Figures]] = {}
    for name, entry in scenarios.items():
        if sweep := entry.get("sweep"):
            members.setdefault(sweep, {})[name] = entry
    return {sweep: _curve(entries) for sweep, entries in members.items()}


def _curve(entries: dict[str, Figures]) -> list[Figures]:
    scores = {name: score for name, entry in entries.items() if (score := _score(entry))}
    points = []
    for name, entry in entries.items():
        own, difference = scores.get(name), entry["difference"]
        entry["unbeaten"] = bool(own) and not any(_beats(other, own) for other in scores.values())
        savings = {"saving_kwh": "energy_kwh", "saving_kg": "carbon_kg", "saving_cost": "cost"}
        points.append(
            {
                "scenario": name,
                "values": entry["swept"],
                **{key: difference[own] and -difference[own] for key, own in savings.items()},
                **{key: entry[key] for key in ("wait_mean_s", "slowdown_mean", "unbeaten")},
            }
        )
    return sorted(points, key=lambda point: (point["wait_mean_s"] or 0, point["slowdown_mean"] or 0))


def _score(entry: Figures) -> tuple[float, ...] | None:
    """Lower is better. A deferral saves what it follows. A scenario that loses work has no score."""
    difference, deferral = entry["difference"], entry["scenario"].get("defer")
    saved = "energy_kwh" if not deferral else "cost" if deferral.get("follow") == "price" else "carbon_kg"
    if difference[saved] is None or difference["tasks_terminated"] > 0:
        return None
    return (
        round(difference[saved], 9),
        round(entry["wait_mean_s"] or 0, 6),
        round(entry["slowdown_mean"] or 0, 9),
    )


def _beats(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    """By saving and waiting. Where both wait alike, as under caps on an empty site, slowdown stands in."""
    delay = 2 if one[1] == other[1] else 1
    pairs = [(one[place], other[place]) for place in (0, delay)]
    return all(mine <= theirs for mine, theirs in pairs) and any(mine < theirs for mine, theirs in pairs)
