"""Parquet and CSV files as Sheets. A CSV file's separator and header line are found from its first rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path
from string import digits
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ...models import limits
from ...models.errors import InputError
from .findings import Findings, counted
from .source_table import Column, SourceTable, key, pc, to_numpy
from .text import extension, read_text

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_HEAD_LINES = 200
_SEPARATORS = "\t;,|"  # A tie goes to the first: commas between semicolons are decimal marks.
_VALUE = re.compile(r"[-+]?[.,]?\d|[A-Za-z]{3,9}[.,]? .*\d{4}")
_UNIT = re.compile(r"[(\[]?([kM]?(W|Wh|J|VA)|[mk]?[sBVA]|MHz|%|-|.?C|g ?CO.*|g/kWh|UTC|[yYdD]{2}.*)?[)\]]?")

IsKeyName = Callable[[str], bool]


def is_parquet(path: Path) -> bool:
    return extension(path) in (".parquet", ".pq")


def read_sheet(
    path: Path, is_key_name: IsKeyName, findings: Findings, unread: Collection[str] = (), whole: bool = True
) -> SourceTable:
    """The table whose header has a name that `is_key_name` knows.

    Parquet columns named in `unread` stay on disk. Unless `whole`, a line that was cut short is set aside.
    """
    if is_parquet(path):
        return _read_parquet(path, unread)
    return parse_csv(read_text(path), str(path), is_key_name, findings, whole)


def _read_parquet(path: Path, unread: Collection[str]) -> SourceTable:
    try:
        if not path.exists():
            raise InputError(f"{path}: cannot be read: No such file or directory")
        table = pyarrow.parquet.read_table(path) if path.is_dir() else _parquet_file(path, unread)
        columns = [Column(name, _plain(table[index])) for index, name in enumerate(table.column_names)]
    except OverflowError:
        raise InputError(f"{path}: it holds a timestamp that is not between 1970 and 2200") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {str(error).splitlines()[0]}") from None
    return SourceTable(str(path), columns)


def _parquet_file(path: Path, unread: Collection[str]) -> pa.Table:
    metadata = pyarrow.parquet.read_metadata(path)
    if metadata.num_rows * metadata.num_columns > limits.MAX_PARQUET_CELLS:
        raise InputError(
            f"{path}: {metadata.num_rows:,} rows is over the limit of {limits.MAX_PARQUET_CELLS:,} cells"
        )
    fields = metadata.schema.to_arrow_schema()
    # An id repeats for each of a task's fragments; as a dictionary it is held once.
    ids = [
        field.name for field in fields if key(field.name) in ("id", "taskid") and field.type in _TEXT_TYPES
    ]
    with pyarrow.parquet.ParquetFile(path, read_dictionary=ids) as file:
        return file.read([name for name in fields.names if name not in unread], use_threads=False)


def _plain(column: Any) -> Any:
    values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp("ms", values.type.tz), safe=False)
        pc.min_max(values).as_py()  # Raises OverflowError here, and not wherever a cell is shown.
    return values.cast(pa.string()) if values.type in (*_TEXT_TYPES, pa.null()) else values


def parse_csv(
    text: str, source: str, is_key_name: IsKeyName, findings: Findings, whole: bool = True
) -> SourceTable:
    if not text.strip():
        raise InputError(f"{source}: the file is empty")
    head = text[: 2**24].split("\n", _HEAD_LINES)[:_HEAD_LINES]
    separator = max(_SEPARATORS, key=lambda separator: _regularity(head, separator))
    rows = [_cells(line, separator) for line in head]
    names, header_line, skipped = _header(rows, is_key_name)
    if above := sum(any(row) for row in rows[: max(header_line, 0)]):
        findings.notes.append(f"{source}: passed over {counted(above, 'line')} above the header")
    widths = Counter(len(row) for row in rows[skipped:] if len(row) > 1 and any(row))
    width = max(widths, key=lambda width: (widths[width], width == len(names)), default=len(names))
    width = max(width, len(names) - next((n for n, name in enumerate(reversed(names)) if name), 0))
    body = "".join(text.split("\n", skipped)[skipped:])
    cells, lines, ragged = _split(body, source, separator, width, skipped)
    sheet = SourceTable(source, list(map(Column, [*names, *[""] * width], cells)), lines, separator)
    for column in sheet.columns[len(names) :]:
        ragged += [(int(line), width, "") for line in lines[to_numpy(pc.not_equal(column.values, ""))][:1]]
    _report_ragged(ragged, sheet, len(names), findings, whole)
    return _without_blanks(sheet)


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


def _split(
    body: str, source: str, separator: str, width: int, skipped: int
) -> tuple[list[Any], Any, list[tuple[int, int, str]]]:
    """Each column's trimmed text, each row's line, and the (line, cells, text) of other widths."""
    ragged: list[tuple[int, int, str]] = []

    def keep_ragged(row: Any) -> str:
        ragged.append((row.number + skipped, row.actual_columns, row.text))
        return "skip"

    names = [str(number) for number in range(width)]
    options: Any = pyarrow.csv
    try:
        table = options.read_csv(
            pa.BufferReader((body + "\n").encode()),
            options.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            options.ParseOptions(
                delimiter=separator,
                ignore_empty_lines=False,
                newlines_in_values=True,
                invalid_row_handler=keep_ragged,
            ),
            options.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowException as error:
        raise InputError(f"{source}: cannot be read as CSV; is a quote left open? ({error})") from None
    lines = np.arange(len(table) + len(ragged)) + skipped + 1
    lines = np.delete(lines, [line - skipped - 1 for line, _, _ in ragged])
    cells = [pc.utf8_trim(column.combine_chunks(), ' \t"\N{NO-BREAK SPACE}') for column in table.columns]
    return cells, lines, ragged


def _report_ragged(
    ragged: list[tuple[int, int, str]], sheet: SourceTable, width: int, findings: Findings, whole: bool
) -> None:
    ragged = [row for row in ragged if not row[2] or row[2].strip(f" \t`{sheet.separator}")]
    for line, cells, text in ragged:
        if "\n" in text:
            raise InputError(f"{sheet.source}: line {line}: a quote is left open")
        if whole or cells > width:
            advice = f"; put quotes around a value that holds {sheet.separator!r}" * (cells > width)
            raise InputError(
                f"{sheet.source}: line {line} has {counted(cells, 'cell')} and the header {width}{advice}"
            )
    positions, texts = [f"line {row[0]}" for row in ragged], [row[2][:1000] for row in ragged]
    findings.set_aside(sheet.source, "the line has fewer cells than the header", positions, texts)


def _without_blanks(sheet: SourceTable) -> SourceTable:
    """Without empty rows, repeats of the header, and columns that have neither name nor values."""
    any_filled, all_names = np.zeros(len(sheet), bool), np.ones(len(sheet), bool)
    columns = []
    for column in sheet.columns:
        filled = to_numpy(pc.not_equal(column.values, ""))
        any_filled |= filled
        all_names &= to_numpy(pc.equal(column.values, column.name))
        if column.name or filled.any():
            columns.append(column)
    lines = sheet.lines if columns else None
    trimmed = SourceTable(sheet.source, columns, lines, sheet.separator)
    return trimmed.where(any_filled & ~all_names) if columns else trimmed
