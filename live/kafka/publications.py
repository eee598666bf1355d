"""What a twin publishes: each window's results on `sim.results`, and its calibrations on `sim.topology`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from ...config.kafka import Role
from ...models.codec import stored
from ...models.outputs import results
from ...models.scoring.comparison import Scores
from ...models.twin.twin import Outcome
from ...models.units import to_iso

OUTPUT_ROLES: tuple[Role, ...] = ("results", "sim_topology")
MAX_WINDOW_ROWS = 10_000  # Of samples, and of readings. More would not fit in a message.


@stored
@dataclass(frozen=True)
class Publications:
    """The messages that one Outcome gives."""

    sequence: int
    snapshot: bool
    windows: dict[str, str]  # By key, which is the window's number.
    topologies: list[str]

    @classmethod
    def of(cls, outcome: Outcome) -> "Publications":
        rows = outcome.rows
        windows = {
            str(window["run_number"]): to_json(window, inf_nan_mode="null").decode()
            for window in _windows(rows.appended.get(results.SAMPLES), outcome.scores)
        }
        changes = _rows(rows.appended.get(results.TOPOLOGIES))
        topologies = [change["topology"] for change in changes if change["source"] == results.CALIBRATOR]
        return cls(rows.sequence, rows.snapshot, windows, topologies)


def _windows(samples: pa.Table | None, scores: Scores) -> Iterator[dict[str, Any]]:
    if not (time_grid := scores.time_grid):
        return
    by_window = defaultdict(list)
    for sample in _rows(samples):
        by_window[sample.pop("run_number")].append(sample)
    times_ms, actual_w, simulated_w = (
        scores.readings[n] for n in ("timestamp", "actual_power", "power_draw")
    )
    for end_ms in time_grid.window_ends(scores.begin_ms, scores.end_ms).tolist():
        number = time_grid.window_of(end_ms)
        inside = slice(*np.searchsorted(times_ms, [time_grid.window_end(number - 1), end_ms], side="right"))
        pairs = list(zip(actual_w[inside].tolist(), simulated_w[inside].tolist(), strict=True))
        scored = (actual_w[inside] > 0) & ~scores.readings["stuck"][inside]
        errors = np.abs(simulated_w[inside][scored] / actual_w[inside][scored] - 1).tolist()
        readings = [
            {"timestamp": to_iso(time_ms), "actual_power": actual, "simulated_power": simulated}
            for time_ms, (actual, simulated) in zip(times_ms[inside].tolist(), pairs, strict=True)
        ]
        yield {
            "run_number": number,
            "timestamp": to_iso(end_ms),
            "mape": 100 * sum(errors) / len(errors) if errors else None,
            "samples": by_window[number][-MAX_WINDOW_ROWS:],
            "readings": readings[-MAX_WINDOW_ROWS:],
            "truncated": max(len(by_window[number]), len(readings)) > MAX_WINDOW_ROWS,
        }


def _rows(table: pa.Table | None) -> list[dict[str, Any]]:
    return [] if table is None else table.to_pylist()
