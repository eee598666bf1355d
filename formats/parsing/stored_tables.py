"""Tables whose columns have types: Parquet files, and DataFrames or Arrow tables in memory."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from ...config.given_table import GivenTable
from ...models import limits
from ...models.errors import InputError
from .source_table import Column, LazyColumn, SourceTable, key, pc
from .text import is_compressed, opened_bytes

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_COLUMNS_AT_ONCE = 50
_MOST_CELLS_AT_ONCE = 5_000_000


def is_read_by_column(rows: int, columns: int) -> bool:
    """Whether a table is so large and wide that only a few of its columns are in memory at a time."""
    return columns > _COLUMNS_AT_ONCE and rows * columns > _MOST_CELLS_AT_ONCE


def require_width(columns: int, source: object) -> None:
    if columns > limits.MAX_METER_CHANNELS + 1:  # Beside the time.
        raise InputError(
            f"{source}: it holds over the limit of {limits.MAX_METER_CHANNELS:,} columns or series"
        )


def read_parquet(path: Path, unread: Collection[str]) -> SourceTable:
    if not path.exists():
        raise InputError(f"{path}: cannot be read: No such file or directory")
    if path.is_dir():
        return _source_table(_checked(lambda: pyarrow.parquet.read_table(path), path), path)
    return _checked(partial(_parquet_file, path, unread), path)


def _checked(read: Callable[[], Any], source: object) -> Any:
    try:
        return read()
    except OverflowError:
        raise InputError(f"{source}: it holds a timestamp that is not between 1970 and 2200") from None
    except (OSError, pa.ArrowException) as error:
        kind = "a table" if isinstance(source, GivenTable) else "Parquet"
        raise InputError(f"{source}: cannot be read as {kind}: {str(error).splitlines()[0]}") from None


def _parquet_file(path: Path, unread: Collection[str]) -> SourceTable:
    content: Any = path
    if is_compressed(path):
        with opened_bytes(path) as packed:
            content = pa.BufferReader(packed.read(limits.MAX_FILE_CHARACTERS))
    metadata = pyarrow.parquet.read_metadata(content)
    require_width(metadata.num_columns, path)
    if metadata.num_rows * metadata.num_columns > limits.MAX_PARQUET_CELLS:
        raise InputError(
            f"{path}: {metadata.num_rows:,} rows is over the limit of {limits.MAX_PARQUET_CELLS:,} cells"
        )
    fields = metadata.schema.to_arrow_schema()
    # An id repeats for each of a task's fragments; as a dictionary it is held once.
    ids = [
        field.name for field in fields if key(field.name) in ("id", "taskid") and field.type in _TEXT_TYPES
    ]
    file = pyarrow.parquet.ParquetFile(content, metadata=metadata, read_dictionary=ids)
    names = [name for name in fields.names if name not in unread]
    if is_read_by_column(metadata.num_rows, len(names)) and len(set(names)) == len(names):
        return SourceTable(str(path), list(map(LazyColumn, names, column_readers(file, names, path))))
    with file:
        return _source_table(file.read(names, use_threads=False), path)


def column_readers(file: Any, names: Sequence[str], source: object) -> list[Callable[[], Any]]:
    """For each column of an open Parquet file, what reads it. They are fastest when called in order."""
    at_once = max(1, _MOST_CELLS_AT_ONCE // 4 // max(file.metadata.num_rows, 1))

    @lru_cache(maxsize=1)
    def neighbours(group: int) -> pa.Table:
        return file.read(names[group * at_once : (group + 1) * at_once], use_threads=False)

    def read(index: int) -> Any:
        return _checked(lambda: _plain(neighbours(index // at_once)[names[index]]), source)

    return [partial(read, index) for index in range(len(names))]


def _source_table(table: pa.Table, source: object) -> SourceTable:
    values = _checked(lambda: [_plain(column) for column in table.columns], source)
    return SourceTable(str(source), list(map(Column, table.column_names, values)))


def read_given(given: GivenTable) -> SourceTable:
    """A DataFrame's index is a column too, unless it only numbers the rows."""
    if not hasattr(given.table, "iloc"):
        table = _checked(lambda: pa.table(given.table), given)
        require_width(table.num_columns, given)
        return _source_table(table, given)
    frame = given.table.to_frame(given.table.name or "value") if given.table.ndim == 1 else given.table
    require_width(frame.shape[1], given)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    named = [
        (level.name or ("time" if level.dtype.kind == "M" else ""), level)
        for level in levels
        if level.name not in frame.columns and (level.name or level.dtype.kind != "i" or level.min() > 1e8)
    ]
    columns = [
        LazyColumn(
            " | ".join(map(str, name)) if isinstance(name, tuple) else str(name),
            partial(_checked, partial(_from_pandas, cells), given),
        )
        for name, cells in [*named, *frame.items()]
    ]
    by_column = is_read_by_column(*frame.shape)
    return SourceTable(str(given), [c if by_column else Column(c.name, c.values) for c in columns])


def _from_pandas(cells: Any) -> Any:
    if hasattr(cells.array, "to_timestamp"):  # Periods.
        cells = cells.array.to_timestamp()
    try:
        return _plain(pa.array(cells, from_pandas=True))
    except (pa.ArrowException, OverflowError):  # Numbers with a word among them.
        return pa.array([str(cell) for cell in cells], pa.string())


def _plain(values: Any) -> Any:
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp("ms", values.type.tz), safe=False)
        pc.min_max(values).as_py()  # Raises OverflowError here, and not wherever a cell is shown.
    return values.cast(pa.string()) if values.type in (*_TEXT_TYPES, pa.null()) else values
