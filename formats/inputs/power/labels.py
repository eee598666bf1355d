"""In a table with a row for each node and time, the columns that say whose row it is."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ....models.errors import InputError
from ....models.site.hostlist import NodeIndex
from ...parsing.numbers import NO_VALUE, looks_numeric
from ...parsing.series import time_columns
from ...parsing.source_table import Column, SourceTable, key, pc, to_numpy
from .headers import NODE_WORD, read_headers

_LABEL = re.compile(
    rf"({NODE_WORD}|pdu|ups|outlet|device|sensor|meter|item|entity|circuit|phase|channel|metric)"
    r"(name|(?P<number>id|nr|no))?|name|series|label|field|measurement|units?"
)
MOST_REPEATS = 0.2  # More than a change of the clocks or an overlap of two exports explains.

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Labelling:
    columns: list[Column]
    labels: list[tuple[str, ...]]  # Each with a text for each of the columns.
    of_row: Rows


def label_rows(sheet: SourceTable, when: Column, asked: str | None, hosts: NodeIndex | None) -> Labelling:
    if asked:
        columns = [sheet.chosen(name, "--power-node-column") for name in asked.split(",")]
    else:
        columns = _label_columns(sheet, when, hosts)
    if not columns:
        return Labelling([], [()], np.zeros(len(sheet), np.intp))
    try:
        texts = [column.values.cast(pa.string()).fill_null("") for column in columns]
    except pa.ArrowException:
        raise InputError(f"{sheet.source}: column {columns[0].name!r} cannot name a node") from None
    of_row = to_numpy(pc.binary_join_element_wise(*texts, "\n").dictionary_encode().indices)
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(of_row), prepend=-1))
    return Labelling(
        columns, list(zip(*(text.take(firsts).to_pylist() for text in texts), strict=True)), of_row
    )


def is_silent(column: Column) -> bool:
    return column.is_text and all(re.match(NO_VALUE, cell) for cell in column.sample())


def _label_columns(sheet: SourceTable, when: Column, hosts: NodeIndex | None) -> list[Column]:
    times = {column.name for column in time_columns(sheet)}
    flat = [c for c in sheet.columns if not pa.types.is_nested(c.head.type) and c.name not in times]
    numeric = [column for column in flat if looks_numeric(column)]
    texts = [c for c in flat if c.is_text and not looks_numeric(c) and not is_silent(c)]
    named = [
        column
        for column in texts
        if _LABEL.fullmatch(key(column.name)) or (hosts and all(map(hosts.name_of, column.sample(5))))
    ]
    if pa.types.is_nested(when.values.type) or _repeats(when, []) <= 1 / 3:
        if sheet.find("power_draw"):  # OpenDT's `host` lists the nodes that a row has already summed.
            return []
        # Nodes that are polled one after another share no time.
        recurring = named + _numbered(numeric)
        return [
            column
            for column in recurring
            if len(column.values.unique()) <= max(len(sheet) / 2, 1) and _is_whole(column)
        ]
    rows_a_time = len(sheet) / len(when.values.unique())
    headers = read_headers([column.name for column in numeric])
    counting = [
        column
        for column, header in zip(numeric[:20], headers, strict=False)
        if not header.unit and header.quantity not in ("power", "energy") and key(column.name) != "value"
        if len(numeric) > 1 and len(column.values.unique()) <= 2 * rows_a_time and _is_whole(column)
    ]
    for column in [*_numbered(numeric), *texts, *counting]:
        if (repeats := _repeats(when, named)) > MOST_REPEATS and _repeats(when, [*named, column]) < repeats:
            named.append(column)
    return named


def _numbered(numeric: list[Column]) -> list[Column]:
    """`node_id`, or `node` beside a column that says it holds the values. Alone, `rack` holds watts."""
    found = [(column, match) for column in numeric if (match := _LABEL.fullmatch(key(column.name)))]
    if len(found) in (0, len(numeric)):
        return []
    others = read_headers([column.name for column in numeric])
    has_values = any(h.quantity in ("power", "energy") or key(h.name) == "value" for h in others)
    return [column for column, match in found if match["number"] or has_values or len(numeric) == 2]


def _is_whole(column: Column) -> bool:
    return not looks_numeric(column) or all(re.fullmatch(r"\d+(\.0)?", str(cell)) for cell in column.sample())


def _repeats(when: Column, labels: list[Column]) -> float:
    """The share of rows whose time and labels an earlier row has too."""
    keys = pa.table({str(index): column.values for index, column in enumerate([when, *labels])})
    return 1 - len(keys.group_by(keys.column_names, use_threads=False).aggregate([])) / len(keys)
