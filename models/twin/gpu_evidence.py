"""What the GPUs' load and power rest on, for the summary."""

from typing import Any

from ..simulator.simulator import Simulator


def gpu_evidence(simulator: Simulator, read_ms: int) -> dict[str, Any] | None:
    """None at a site without GPUs. `read_ms` is the latest reading of their meters."""
    fleet, (tally,) = simulator.fleet, simulator.tallies
    if not fleet.group_gpus.any():
        return None
    return {
        "count": int(fleet.counts @ fleet.group_gpus),
        "metered": bool(read_ms),
        "load_measured": bool(simulator.hosts["gpu_measured_ms"].any()),
        "learned_load": float(tally["gpu_load"]) or None,
        "tasks_taken_as_busy": int(tally["tasks_taken_as_busy"]),
        "tasks_at_learned_load": int(tally["tasks_at_learned_load"]),
    }
