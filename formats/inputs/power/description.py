"""What was made of the tables of measurements, as lines of `check`."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from ....models.inputs.by_node import node_matrices
from ....models.units import SECOND_MS, to_iso
from ...parsing.findings import counted
from .gaps import usual_step_ms

Line = tuple[str, str]


def describe_columns(tables: Mapping[str, Mapping[str, Sequence[str]]]) -> Iterator[Line]:
    """Every column under its whole name."""
    for number, (table, by_use) in enumerate(tables.items()):
        yield "" if number else "Columns", f"of {table}"
        for use, names in by_use.items():
            yield "", f"  {use}: {', '.join(map(repr, names))}"


def describe_nodes(label: str, table: pa.Table, column: str, unit: str) -> Iterator[Line]:
    for rows, names, values in node_matrices(table, column):
        times_ms = table["time_ms"].to_numpy()[rows]
        every = f", every {step_ms / SECOND_MS:,.10g} s" if (step_ms := usual_step_ms(times_ms)) else ""
        span = f"from {to_iso(times_ms[0])} to {to_iso(times_ms[-1])}"
        yield label, f"{counted(len(names), 'node')} at {counted(len(rows), 'time')}{every}, {span}"
        lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        yield "", f"{lowest:,.4g} to {highest:,.4g}{unit} for one node"
