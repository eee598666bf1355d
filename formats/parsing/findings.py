"""What readers have to say besides their tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ...models.inputs.tables import REJECTED, table_of


@dataclass
class Findings:
    files: dict[str, str] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    rejected: list[pa.Table] = field(default_factory=list)

    def set_aside(self, source: str, reason: str, positions: Sequence[str], payloads: Sequence[str]) -> None:
        """Keeps records that cannot be used, and warns once about all of them."""
        if positions:
            self.rejected.append(
                table_of(REJECTED, source=source, position=positions, reason=reason, payload=payloads)
            )
            self.warnings.append(
                f"{source}: {counted(len(positions), 'record')} set aside, from {positions[0]} on: {reason}"
            )

    def record_columns(self, table: str, uses: Iterable[tuple[str, str]]) -> None:
        """Keeps what each column of a table was taken for, from pairs of a name and its use."""
        by_use: dict[str, list[str]] = {}
        for name, use in uses:
            by_use.setdefault(use, []).append(name)
        self.facts.setdefault("columns", {})[table] = by_use


@dataclass
class Faults:
    """The faulty cells of one table, each with a reason of its own, under one warning."""

    source: str
    findings: Findings
    lines: dict[int, set[str]] = field(default_factory=dict)  # With the columns at fault in each.
    _first: str = ""
    _warning: str = ""

    def has(self, line: int, column: str) -> bool:
        return column in self.lines.get(line, ())

    def add(
        self, column: str, lines: list[int], positions: list[str], reasons: list[str], payloads: list[str]
    ) -> None:
        if not lines:
            return
        for line in lines:
            self.lines.setdefault(line, set()).add(column)
        self.findings.rejected.append(
            table_of(REJECTED, source=self.source, position=positions, reason=reasons, payload=payloads)
        )
        if self._warning in self.findings.warnings:
            self.findings.warnings.remove(self._warning)
        self._first = self._first or f"{positions[0]}, {reasons[0]}"
        self._warning = (
            f"{self.source}: {counted(len(self.lines), 'record')} set aside, such as {self._first}"
        )
        self.findings.warnings.append(self._warning)


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name) for name in names[:most]) + more
