"""Parts of a meter that read nothing for a while."""

from dataclasses import dataclass, field

import numpy as np

from ....models.units import to_iso
from ...parsing.findings import Findings, counted
from ...parsing.source_table import Mask
from .timed_table import Times

_FEWEST_SILENT_ROWS = 3
_MOST_NAMED = 5


def runs_of(flags: Mask) -> tuple[Times, Times]:
    """Where each run of true flags begins, and where it has ended."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


@dataclass
class Outages:
    times_ms: Times
    texts: list[str] = field(default_factory=list)

    def watch(self, name: str, silent: Mask, verb: str, at_edges: bool = False) -> None:
        begins, ends = runs_of(silent)
        lasting = ends - begins >= min(_FEWEST_SILENT_ROWS, len(silent))
        if at_edges:
            lasting &= (begins == 0) | (ends == len(silent))
        if lasting.any():
            longest = int(((ends - begins) * lasting).argmax())
            first, last = (to_iso(self.times_ms[int(row)]) for row in (begins[longest], ends[longest] - 1))
            self.texts.append(
                f"{name!r} {verb} {'throughout' if silent.all() else f'from {first} to {last}'}"
            )

    def report(self, source: str, effect: str, findings: Findings) -> None:
        if self.texts:
            more = len(self.texts) - _MOST_NAMED
            others = f", and so for {counted(more, 'other')}" if more > 0 else ""
            findings.warnings.append(f"{source}: {', '.join(self.texts[:_MOST_NAMED])}{others}; {effect}")
