"""Rows of READINGS or LOADS that share a time, and how those that are set aside are recorded."""

import math
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from ..inputs.by_node import node_columns_from_records
from ..inputs.tables import REJECTED, table_of
from ..units import to_iso

Row = dict[str, Any]


def has_values(table: pa.Table) -> Any:
    """False for a row that only starts an interval."""
    columns = [name for name in ("power_w", "nodes") if name in table.column_names]
    return np.any([table[name].is_valid().to_numpy() for name in columns], axis=0)


def one_row_a_time(table: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Joins the rows of one time that tell of different meters. Also gives those that repeat a meter."""
    times_ms = table["time_ms"].to_numpy()
    follows = np.diff(times_ms, prepend=0) == 0
    if not follows.any():
        return table, table.slice(0, 0)
    shared, column = follows | np.append(follows[1:], False), _node_column(table)
    joined, repeats = [], []
    numbered = zip(np.flatnonzero(shared).tolist(), table.filter(shared).to_pylist(), strict=True)
    for _, ((_, first), *others) in groupby(numbered, lambda entry: entry[1]["time_ms"]):
        nodes = _by_node(first, column)
        for number, row in others:
            more = _by_node(row, column)
            if _adds_to(first, row) and nodes.keys().isdisjoint(more):
                nodes |= more
                first |= {"power_w": row["power_w"]} if row.get("power_w") is not None else {}
            else:
                repeats.append(number)
        joined.append(first | {column: nodes})
    columns: dict[str, Any] = {name: [row[name] for row in joined] for name in table.column_names}
    columns["nodes"], columns[column] = node_columns_from_records(columns[column])
    whole = pa.concat_tables([table.filter(~shared), table_of(table.schema, **columns)])
    return whole.sort_by("time_ms"), table.take(np.array(repeats, np.int64))


def _adds_to(first: Row, row: Row) -> bool:
    sites = sum(each.get("power_w") is not None for each in (first, row))
    return bool(first["nodes"] or row["nodes"]) and sites < 2 and first.get("averaged") == row.get("averaged")


def _node_column(table: pa.Table) -> str:
    return table.column_names[-1]


def _by_node(row: Row, column: str) -> dict[str, float]:
    values = zip(row["nodes"].split("\n"), row[column], strict=True) if row["nodes"] else ()
    return {name: value for name, value in values if not math.isnan(value)}


def rejected_rows(table: pa.Table, reason: str) -> pa.Table:
    rows, column = table.to_pylist(), _node_column(table)
    return table_of(
        REJECTED,
        source={"node_w": "power", "cpu_load": "load", "gpu_w": "gpu_power"}.get(column, column),
        position=[to_iso(row["time_ms"]) for row in rows],
        reason=reason,
        payload=[_payload(row, column) for row in rows],
    )


def _payload(row: Row, column: str) -> str:
    site = [f"{row['power_w']} W"] if row.get("power_w") is not None else []
    return ", ".join(site + [f"{name}={value:g}" for name, value in _by_node(row, column).items()])
