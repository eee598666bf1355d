"""What readers have to say besides their tables."""

from collections.abc import Sequence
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


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name[:80]) for name in names[:most]) + more
