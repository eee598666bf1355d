"""CSV text as a SourceTable, in which every cell is still text."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ...models.errors import InputError
from .csv_header import IsKeyName, Layout, layout_of
from .findings import Findings, counted
from .source_table import Column, LazyColumn, Mask, SourceTable, are_few, pc, to_numpy
from .stored_tables import column_readers, is_read_by_column

BLOCK_CHARACTERS = 2**24
_MOST_FOOTER_LINES = 10
_PACKING: dict[str, Any] = {
    "compression": "zstd",
    "column_encoding": "DELTA_LENGTH_BYTE_ARRAY",
    "use_dictionary": False,
    "write_statistics": False,
}


class _Ragged(NamedTuple):
    line: int
    cells: int
    text: str


def parse_csv(
    blocks: Iterator[str], source: str, is_key_name: IsKeyName, findings: Findings, whole: bool = True
) -> SourceTable:
    first = next(blocks, "")
    if not first.strip():
        raise InputError(f"{source}: the file is empty")
    layout = layout_of(first, source, is_key_name)
    if layout.title_lines:
        findings.notes.append(f"{source}: passed over {counted(layout.title_lines, 'line')} above the header")
    first = "".join(first.split("\n", layout.skipped)[layout.skipped :])
    ragged: list[_Ragged] = []
    readers, rows = _columns(_split(chain([first], blocks), source, layout, ragged), source)
    lines = np.arange(rows + len(ragged)) + layout.skipped + 1
    lines = np.delete(lines, [row.line - layout.skipped - 1 for row in ragged])
    columns = [
        LazyColumn(name, read) if is_read_by_column(rows, layout.width) else Column(name, read())
        for name, read in zip(chain(layout.names, [""] * layout.width), readers, strict=False)
    ]
    sheet = SourceTable(source, columns, lines, layout.separator)
    for column in columns[len(layout.names) :]:
        ragged += [_Ragged(int(line), layout.width, "") for line in lines[~_equals(column, "")][:1]]
    ragged = [row for row in ragged if not row.text or row.text.strip(f" \t`{layout.separator}")]
    sheet, ragged = _without_footer(_without_blanks(sheet), ragged, findings)
    _report_ragged(ragged, sheet, len(layout.names), findings, whole)
    return sheet


def _split(blocks: Iterator[str], source: str, layout: Layout, ragged: list[_Ragged]) -> Iterator[pa.Table]:
    """Each block's cells. Rows of another width are added to `ragged`."""
    lines_read, ragged_before = layout.skipped, 0

    def keep_ragged(row: Any) -> str:
        ragged.append(_Ragged(row.number + lines_read, row.actual_columns, row.text))
        return "skip"

    names = [str(number) for number in range(layout.width)]
    options: Any = pyarrow.csv
    for block in blocks:
        if block.count('"') % 2:  # It ends within a value.
            block += next(blocks, "")
        content = (block if block.endswith("\n") else block + "\n").encode()
        try:
            table = options.read_csv(
                pa.BufferReader(content),
                options.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
                options.ParseOptions(
                    delimiter=layout.separator,
                    ignore_empty_lines=False,
                    newlines_in_values=True,
                    invalid_row_handler=keep_ragged,
                ),
                options.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowException as error:
            raise InputError(f"{source}: cannot be read as CSV; is a quote left open? ({error})") from None
        lines_read += len(table) + len(ragged) - ragged_before
        ragged_before = len(ragged)
        yield table


def _columns(tables: Iterator[pa.Table], source: str) -> tuple[list[Callable[[], Any]], int]:
    """What reads each column's trimmed text, and the number of rows."""
    held: list[pa.Table] = []
    for table in tables:
        held.append(table)
        if is_read_by_column(sum(map(len, held)), table.num_columns):
            break
    else:
        joined = pa.concat_tables(held)
        return [partial(_trimmed, column.combine_chunks) for column in joined.columns], len(joined)
    # As Parquet, the text of a wide table takes a fraction of its size, and any column can be had alone.
    packed, schema = pa.BufferOutputStream(), held[0].schema
    with pyarrow.parquet.ParquetWriter(packed, schema, **_PACKING) as writer:
        while held:
            writer.write_table(held.pop(0))
        for table in tables:
            writer.write_table(table)
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(packed.getvalue()))
    pa.default_memory_pool().release_unused()
    return [
        partial(_trimmed, read) for read in column_readers(file, schema.names, source)
    ], file.metadata.num_rows


def _trimmed(read: Callable[[], Any]) -> Any:
    return pc.utf8_trim(read(), ' \t"\N{NO-BREAK SPACE}')


def _equals(column: Column, text: str) -> Mask:
    return to_numpy(pc.equal(column.values, text))


def _without_blanks(sheet: SourceTable) -> SourceTable:
    """Without empty rows, repeats of the header, and columns that have neither name nor values."""
    columns = [column for column in sheet.columns if column.name or column.sample(1)]
    if not columns:
        return SourceTable(sheet.source, [], None, sheet.separator)
    empty, repeated = np.ones(len(sheet), bool), np.ones(len(sheet), bool)
    for column in columns:
        if empty.any() or repeated.any():
            empty &= _equals(column, "")
            repeated &= _equals(column, column.name)
    return SourceTable(sheet.source, columns, sheet.lines, sheet.separator).where(~(empty | repeated))


def _without_footer(
    sheet: SourceTable, ragged: list[_Ragged], findings: Findings
) -> tuple[SourceTable, list[_Ragged]]:
    """A footer is the last lines that hold only a sentence, such as `Exported on 20.03.2025`."""
    if len(sheet.columns) < 2 or sheet.lines is None or not len(sheet):
        return sheet, ragged
    last = sheet.columns[0].values[-_MOST_FOOTER_LINES:].to_pylist()
    begin, is_footer = len(sheet) - len(last), np.array([_is_prose(cell) for cell in last])
    for column in sheet.columns[1:]:
        if is_footer[-1]:
            is_footer &= _equals(column, "")[begin:]
    rows = begin + int(np.flatnonzero(~is_footer).max(initial=-1)) + 1
    if rows in (0, begin):
        return sheet, ragged
    last_line = sheet.lines[rows - 1]
    kept = [
        row
        for row in ragged
        if row.line < last_line or row.cells > 2 or "\n" in row.text or not _is_prose(row.text)
    ]
    if lines := len(sheet) - rows + len(ragged) - len(kept):
        findings.notes.append(f"{sheet.source}: passed over {counted(lines, 'line')} below the table")
    return sheet.where(np.arange(len(sheet)) < rows), kept


def _is_prose(text: str) -> bool:
    return " " in text.strip() and not text.lstrip('"')[:1].isdigit()


def _report_ragged(
    ragged: list[_Ragged], sheet: SourceTable, width: int, findings: Findings, whole: bool
) -> None:
    few = are_few(len(ragged), len(sheet)) and all(row.text for row in ragged)
    cut_short = not whole and len(ragged) <= max(_MOST_FOOTER_LINES, len(sheet) / 4)
    for line, cells, text in ragged:
        if "\n" in text:
            raise InputError(f"{sheet.source}: line {line}: a quote is left open")
        if not few and (cells > width or not cut_short):
            advice = f"; put quotes around a value that holds {sheet.separator!r}" * (cells > width)
            raise InputError(
                f"{sheet.source}: line {line} has {counted(cells, 'cell')} and the header {width}{advice}"
            )
    for word, longer in (("fewer", False), ("more", True)):
        rows = [row for row in ragged if (row.cells > width) == longer]
        positions, texts = [f"line {row.line}" for row in rows], [row.text[:1000] for row in rows]
        findings.set_aside(sheet.source, f"the line has {word} cells than the header", positions, texts)
