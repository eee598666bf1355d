"""A table from a user's file, which knows where each of its cells came from."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute
from numpy.typing import NDArray

from ...models.errors import InputError, suggestion
from .findings import Findings, listed

pc: Any = pyarrow.compute  # Its functions are made at import, so they have no static types.
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def words(name: str) -> list[str]:
    """A header's words in lower case: `ActivePower [kW]` gives active, power, kw."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", spaced.lower())


def key(name: str) -> str:
    """A header without case, spaces and punctuation."""
    return "".join(words(name))


def to_numpy(values: Any) -> NDArray[Any]:
    return values.to_numpy(zero_copy_only=False)


def matches(values: Any, pattern: str) -> Mask:
    return to_numpy(pc.match_substring_regex(values, pattern).fill_null(False))


@dataclass(frozen=True)
class Column:
    name: str
    values: Any  # One Arrow array.

    @property
    def is_text(self) -> bool:
        return pa.types.is_string(self.values.type)

    def sample(self, size: int = 200) -> list[Any]:
        """Cells that are not empty, from all over the column."""
        filled = self.values.drop_null()
        if self.is_text:
            filled = filled.filter(pc.not_equal(filled, ""))
        return filled[:: max(1, len(filled) // size)].to_pylist() if len(filled) else []


@dataclass(frozen=True)
class SourceTable:
    source: str
    columns: list[Column]
    lines: NDArray[np.int64] | None = None  # Each row's line in a text file.
    separator: str | None = None

    def __len__(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, *names: str) -> Column | None:
        """The column that has the first of these names, in any case and spacing."""
        for name in names:
            found = [column for column in self.columns if key(column.name) == key(name)]
            if any(not column.values.equals(found[0].values) for column in found[1:]):
                raise InputError(f"{self.source}: two columns are named {name!r}; keep one")
            if found:
                return found[0]
        return None

    def need(self, *names: str) -> Column:
        if column := self.find(*names):
            return column
        raise InputError(
            f"{self.source}: the column {names[0]!r} is missing; it has {listed(self.names, 12)}"
        )

    def chosen(self, name: str, option: str) -> Column:
        if column := self.find(name):
            return column
        raise InputError(
            f"{self.source}: {option}: there is no column {name!r}; {suggestion(name, self.names)}"
        )

    def position(self, row: int) -> str:
        if self.lines is None:
            return f"row {row + 1}"
        return f"{'line' if self.separator else 'row'} {self.lines[row]}"

    def fail(self, column: Column, row: int, problem: str) -> NoReturn:
        cell = column.values[int(row) : int(row) + 1]
        value = (cell.cast(pa.int64()) if pa.types.is_timestamp(cell.type) else cell)[0].as_py()
        shown = "an empty cell" if value in (None, "") else repr(value)[:80]
        raise InputError(f"{self.source}: {self.position(row)}, column {column.name!r}: {shown} {problem}")

    def refuse(self, column: Column, wrong: Mask, problem: str) -> None:
        if wrong.any():
            self.fail(column, int(wrong.argmax()), problem)

    def where(self, keep: Mask) -> "SourceTable":
        if keep.all():
            return self
        mask = pa.array(keep)
        lines = np.arange(1, len(self) + 1) if self.lines is None else self.lines
        columns = [Column(column.name, column.values.filter(mask)) for column in self.columns]
        return replace(self, columns=columns, lines=lines[keep])

    def set_aside(self, rows: Mask, reason: str, findings: Findings, shown: Sequence[Column] = ()) -> None:
        indexes = np.flatnonzero(rows)
        cells = [column.values.take(indexes).to_pylist() for column in shown or self.columns[:20]]
        payloads = [(self.separator or ",").join(map(str, row)) for row in zip(*cells, strict=True)]
        findings.set_aside(self.source, reason, [self.position(row) for row in indexes.tolist()], payloads)
