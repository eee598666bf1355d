"""`comparison/nodes.parquet` as matrices by hour and node. A year of a large site is never read whole."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from ...formats.run.reader import Run
from ...models.outputs import results
from ...models.units import HOUR_MS
from ..columns import Period, Times, Values, epoch_ms

MAX_NODE_HOURS = 400_000
_LEAST_HOURS = 6


@dataclass(frozen=True)
class NodeHours:
    names: list[str]
    ends_ms: Times
    lengths_ms: Times  # A run's first and last hours may be short.
    metered_w: Values  # NaN where the node sent nothing.
    model_w: Values
    load: Values
    is_cut: bool  # Whether the period that was asked for has earlier hours.

    @classmethod
    def read(cls, run: Run, period: Period, most: int = MAX_NODE_HOURS) -> Self | None:
        """The latest hours that overlap the period, as many as `most` allows. None where there are none."""
        if not (totals := run.document(results.SIMULATOR_TOTALS)):
            return None
        hours = max(most // max(len(run.table(results.NODES, ["host_name"])), 1), _LEAST_HOURS)
        asked_ms = max(period.begin_ms or 0, totals["start_ms"])
        end_ms = totals["end_ms"] if period.end_ms is None else min(period.end_ms, totals["end_ms"])
        end_ms += -end_ms % HOUR_MS
        begin_ms = max(asked_ms, end_ms - hours * HOUR_MS)
        table = run.table(results.COMPARED_NODES, None, begin_ms + 1, end_ms)
        return cls._of(table, totals["start_ms"], begin_ms > asked_ms) if len(table) else None

    @classmethod
    def _of(cls, table: pa.Table, start_ms: int, is_cut: bool) -> Self:
        nodes = table["node"].combine_chunks().dictionary_encode()
        ends_ms, rows = np.unique(epoch_ms(table["timestamp"]), return_inverse=True)
        lengths_ms = ends_ms - np.maximum((ends_ms - 1) // HOUR_MS * HOUR_MS, start_ms)

        def matrix(name: str) -> Values:
            values = np.full((len(ends_ms), len(nodes.dictionary)), np.nan)
            values[rows, nodes.indices.to_numpy()] = table[name].to_numpy()
            return values

        to_watts = 1000 * HOUR_MS / np.maximum(lengths_ms, 1)[:, None]
        metered_w, model_w = (matrix(name) * to_watts for name in ("metered_kwh", "model_kwh"))
        names = nodes.dictionary.to_pylist()
        return cls(names, ends_ms, lengths_ms, metered_w, model_w, matrix("cpu_load"), is_cut)

    def latest(self, most: int) -> Self:
        """As many of the last hours as that number of node-hours allows."""
        first = max(len(self.ends_ms) - max(most // len(self.names), _LEAST_HOURS), 0)
        by_hour = ("ends_ms", "lengths_ms", "metered_w", "model_w", "load")
        cut = {name: getattr(self, name)[first:] for name in by_hour}
        return replace(self, is_cut=self.is_cut or first > 0, **cut)

    @property
    def begins_ms(self) -> Times:
        return self.ends_ms - self.lengths_ms
