"""A scenario's site limit, and its caps at certain hours, as orders to the engine."""

import numpy as np
from numpy.typing import NDArray

from ..inputs.hours import switches
from ..inputs.scenario_spec import ScenarioSpec
from ..simulator.controlling import Order, written_caps
from ..simulator.hardware.fleet import Fleet
from ..simulator.layout import CONTROL, NONE, RESET, SET_CAP, SET_GPU_CAP, SET_SITE_LIMIT
from ..simulator.simulation import Simulation


def timed_orders(
    spec: ScenarioSpec, simulation: Simulation, baseline: Fleet, until_ms: int, is_new: bool
) -> NDArray[np.void]:
    """CONTROL records up to a time. With hardware that `is_new`, they begin with what holds at once."""
    now_ms, limit = simulation.now_ms, spec.site_limit
    times_ms, inside = np.array([now_ms] * is_new), np.array([True] * is_new)
    if spec.during:
        times_ms, inside = switches(spec.during, simulation.spec.timezone, now_ms, until_ms, is_new)
    orders: list[Order] = []
    for time_ms, holds in zip(times_ms.tolist(), inside.tolist(), strict=True):
        orders += [(time_ms, NONE, SET_SITE_LIMIT, limit.watts * holds)] if limit else []
        if spec.during and spec.changes_caps:
            orders += _caps(simulation.fleet, baseline, time_ms, holds)
    return np.array(orders, CONTROL)


def _caps(fleet: Fleet, baseline: Fleet, time_ms: int, holds: bool) -> list[Order]:
    """Outside the hours, each host that the scenario caps otherwise has the baseline's caps."""
    own, theirs = (
        {
            (each.host_names[number], kind): value
            for _, number, kind, value in written_caps(each, list(range(each.size)), time_ms, True)
        }
        for each in (fleet, baseline)
    )
    return [
        (
            time_ms,
            fleet.host_numbers[name],
            SET_CAP if kind == RESET else SET_GPU_CAP,
            value if holds else usual,
        )
        for (name, kind), value in own.items()
        if value != (usual := theirs.get((name, kind), value))
    ]
