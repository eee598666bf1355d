"""A CSV file's separator and header, found from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from string import digits

from .stored_tables import require_width

_HEAD_LINES = 200
_SEPARATORS = "\t;,|"  # A tie goes to the first: commas between semicolons are decimal marks.
_VALUE = re.compile(r"[-+]?[.,]?\d|[A-Za-z]{3,9}[.,]? .*\d{4}")
_UNIT = re.compile(
    r"[(\[]?([kM]?(W|Wh|J|VA)|[mk]?[sBVA]|k?(?i:var)h?|M?Hz|%|-|.?C"
    r"|g ?CO.*|.+/[kM]Wh|UTC.*|[yYdD]{2}.*)?[)\]]?"
)
_AREA_LABEL = re.compile(r"BZN\|[\w() -]+")  # ENTSO-E ends its header with one, above no cells.

IsKeyName = Callable[[str], bool]


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    width: int  # Of most rows, which may end in empty cells.
    title_lines: int  # Above the header, and not empty.
    skipped: int  # The lines before the first row.


def layout_of(text: str, source: str, is_key_name: IsKeyName) -> Layout:
    head = text[: 2**22].split("\n", _HEAD_LINES)[:_HEAD_LINES]
    separator = max(_SEPARATORS, key=lambda separator: _regularity(head, separator))
    rows = [_cells(line, separator) for line in head]
    require_width(max(sum(map(bool, row)) for row in rows), source)
    names, header_line, skipped = _header(rows, is_key_name)
    names = [*names[:-1], ""] if _AREA_LABEL.fullmatch(names[-1]) else names
    widths = Counter(len(row) for row in rows[skipped:] if len(row) > 1 and any(row))
    width = max(widths, key=lambda width: (widths[width], width == len(names)), default=len(names))
    width = max(width, len(names) - next((n for n, name in enumerate(reversed(names)) if name), 0))
    require_width(width, source)
    return Layout(separator, names, width, sum(any(row) for row in rows[: max(header_line, 0)]), skipped)


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:  # A cell past the module's size limit.
        return [line]


def _regularity(lines: list[str], separator: str) -> int:
    """How many lines split into one same number of cells."""
    widths = Counter(len(_cells(line, separator)) for line in lines if separator in line)
    return max((count for width, count in widths.items() if width > 1), default=0)


def _header(rows: list[list[str]], is_key_name: IsKeyName) -> tuple[list[str], int, int]:
    """The column names, their line's index (-1 if there is none), and the index at which data begins."""
    filled = [
        index
        for index, row in enumerate(rows)
        if sum(map(bool, row)) > 1 or is_key_name(row[0] if row else "")
    ]
    data = [index for index in filled if any(_VALUE.match(cell) for cell in rows[index])]
    keyed = [
        index for index in filled if any(is_key_name(cell) for cell in rows[index] if cell[:1] not in digits)
    ]
    # Details above a table look like `Date,2025-03-03`, so a line without values is the better header.
    wordy = [index for index in filled if index not in data and not _is_units(rows[index])]
    best = [index for index in keyed if index not in data] or keyed or [i for i in wordy if i + 1 in data][:1]
    if not best:
        first = (data or filled or [0])[0]
        above = rows[first - 1] if first else []
        if len(above) == len(rows[first]) and any(above[1:]):  # One name beside an unnamed index, or units.
            return above, first - 1, first
        if rows[first][:1] == [""] and first + 1 in data and rows[first + 1][0]:  # pandas' unnamed index.
            return rows[first], first, first + 1
        return [f"column {number + 1}" for number in range(max(len(rows[first]), 1))], -1, first
    widest = max(reversed(best), key=lambda index: sum(map(bool, rows[index])))
    line = rows.index(rows[widest])  # Files joined end to end repeat their header.
    names, below = rows[line], rows[line + 1] if line + 1 < len(rows) else []
    if len(below) == len(names) and _is_units(below):
        units = [unit.strip("()[]-") for unit in below]
        return (
            [f"{name} ({unit})" if unit else name for name, unit in zip(names, units, strict=True)],
            line,
            line + 2,
        )
    return names, line, line + 1


def _is_units(row: list[str]) -> bool:
    return any(row) and all(_UNIT.fullmatch(cell) for cell in row)
