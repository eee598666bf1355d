"""A table as a folder of Parquet files, which any reader can open while rows are added.

A segment is named for its first row and holds a fixed number of them. Only the last is ever replaced.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from ...models.conforming import conform_table
from ...models.outputs import results
from ..storage import Storage

# Part of the format, since a resumed stream finds its rows by them. Each window writes a segment anew.
SEGMENT_ROWS = 16_384
_OTHER_SEGMENT_ROWS = {results.ENDED_TASKS: 4_096, results.TOPOLOGIES: 256, results.HOSTS: 262_144}


def to_parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    texts = [field.name for field in table.schema if field.type == pa.string()]
    pq.write_table(table, sink, use_dictionary=texts)  # pyright: ignore[reportArgumentType]
    return sink.getvalue().to_pybytes()


def from_parquet(data: bytes, schema: pa.Schema, columns: Sequence[str] | None = None) -> pa.Table:
    """Columns that the file is too old to have are null."""
    wanted = schema if columns is None else pa.schema(map(schema.field, columns))
    file = pq.ParquetFile(pa.BufferReader(data))
    held = [name for name in wanted.names if name in file.schema_arrow.names]
    return conform_table(file.read(held, use_threads=False), wanted)


class Segments:
    def __init__(self, run_folder: str, path: str, storage: Storage) -> None:
        self._folder, self._storage = f"{run_folder}/{path}", storage
        self._schema = results.SCHEMAS[path]
        self._size = _OTHER_SEGMENT_ROWS.get(path, SEGMENT_ROWS)

    def begin(self) -> None:
        """Makes sure that the table opens, if only with no rows."""
        if not self._storage.exists(self._path(0)):
            self._storage.write(self._path(0), to_parquet(self._schema.empty_table()))

    def conform(self) -> None:
        """Gives every segment today's columns. The first comes last, and so shows that all have them."""
        paths = self._paths()
        if paths and pq.read_schema(pa.BufferReader(self._storage.read(paths[0]))) != self._schema:
            for path in reversed(paths):
                self._storage.write(path, to_parquet(self._load(path)))

    def write(self, first_row: int, rows: pa.Table) -> None:
        """Rows that the table already has stay as they are, so a replay neither repeats nor removes any."""
        end_row = first_row + len(rows)
        for base in range(first_row - first_row % self._size, end_row if len(rows) else 0, self._size):
            path = self._path(base)
            exists = base < first_row or self._storage.exists(path)
            held = self._load(path) if exists else rows.slice(0, 0)
            if base + len(held) < first_row:
                raise OSError(f"{path} has lost rows that were written to it")
            missing = rows.slice(base + len(held) - first_row, self._size - len(held))
            if len(missing):
                self._storage.write(path, to_parquet(pa.concat_tables([held, missing])))

    def read(self, columns: Sequence[str] | None, begin_ms: int | None, end_ms: int | None) -> pa.Table:
        """With bounds, only the rows whose `timestamp` is in [begin, end]."""
        paths = self._paths()
        names = list(self._schema.names if columns is None else columns)
        if begin_ms is None and end_ms is None:
            return self._joined(paths, names)
        if begin_ms is not None:
            paths = paths[bisect_left(paths, begin_ms, min(1, len(paths)), key=self._first_ms) - 1 :]
        if end_ms is not None:
            paths = paths[: bisect_right(paths, end_ms, 1, key=self._first_ms)]
        table = self._joined(paths, list(dict.fromkeys([*names, "timestamp"])))
        times_ms = table["timestamp"].cast(pa.int64()).to_numpy()
        return table.select(names).filter(times_ms == times_ms.clip(begin_ms, end_ms))

    def _paths(self) -> list[str]:
        return [f"{self._folder}/{name}" for name in self._storage.names(self._folder)]

    def _load(self, path: str, columns: Sequence[str] | None = None) -> pa.Table:
        return from_parquet(self._storage.read(path), self._schema, columns)

    def _joined(self, paths: list[str], columns: list[str]) -> pa.Table:
        parts = [self._load(path, columns) for path in paths]
        return pa.concat_tables(parts) if parts else self._schema.empty_table().select(columns)

    def _first_ms(self, path: str) -> int:
        return self._load(path, ["timestamp"])["timestamp"][0].value

    def _path(self, first_row: int) -> str:
        return f"{self._folder}/{first_row:012d}.parquet"
