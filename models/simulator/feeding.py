"""Handing a span's inputs to the simulator."""

import numpy as np

from ..inputs.tables import rows_between
from ..windowing.time_grid import TimeGrid
from ..windowing.windows import Span
from .engine.measured_load import NO_LOADS, load_changes
from .hardware.curves import Curves
from .hardware.fleet import Fleet
from .layout import NEVER
from .simulator import Simulator
from .trace import Trace


def advance(
    simulator: Simulator,
    span: Span,
    time_grid: TimeGrid,
    until_ms: int,
    curves: Curves,
    measured_on: Fleet | None = None,
) -> Trace:
    """Plays a span's inputs up to the edge of a window."""
    begin_ms, fleet, changes = simulator.now_ms, simulator.fleet, NO_LOADS
    tasks = rows_between(span.tasks, "release_ms", begin_ms, until_ms)
    controls = rows_between(span.controls, "time_ms", begin_ms, until_ms)
    loads = rows_between(span.loads, "time_ms", begin_ms + 1, until_ms + 1)
    counts = simulator.rules.measured_load or simulator.first_task_ms == NEVER
    if counts and (len(loads) or simulator.hosts["stale_ms"].any()):
        edges_ms = np.append(begin_ms, time_grid.window_ends(begin_ms, until_ms))
        demand_mhz = fleet.by_host(loads, "cpu_load").clip(0, 1) * fleet.capacities_in(measured_on or fleet)
        changes = load_changes(simulator.hosts, edges_ms, np.array(loads["time_ms"]), demand_mhz)
    return simulator.advance(until_ms, tasks, controls, curves, changes)
