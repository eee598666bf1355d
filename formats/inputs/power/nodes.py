"""Which host of the topology a column or series belongs to."""

import re
from collections.abc import Sequence

from ....models.site.hostlist import NodeIndex, compress
from ...parsing.findings import Findings, counted, listed

_BETWEEN_WORDS = re.compile(r"""[\s|,;(){}\[\]="'/]+|:(?!\d)""")


def host_in(name: str, hosts: NodeIndex) -> str | None:
    """The one host that `c01`, `c01 power (W)`, `power_c01` or `watts{instance="c01:9100"}` names."""
    if host := hosts.name_of(name):
        return host
    parts = [part for part in _BETWEEN_WORDS.split(name) if part]
    found = set(filter(None, map(hosts.name_of, parts)))
    for part in [] if found else parts:
        cuts = [mark.start() for mark in re.finditer(r"[-_.]+(?=[A-Za-z])", part[:200])]
        pieces = [part[begin + 1 : end] for begin in [-1, *cuts] for end in [*cuts, None]]
        named = [piece for piece in pieces if hosts.name_of(piece)]
        found |= {hosts.name_of(max(named, key=len)) or ""} if named else set()
    return found.pop() if len(found) == 1 else None


def report_strangers(names: Sequence[str], flag: str, source: str, findings: Findings) -> None:
    if names:
        findings.warnings.append(
            f"{source}: left out {counted(len(names), 'column')} naming no host of the topology: "
            f"{listed(names)}. Add such nodes to a host group's `names`, or choose columns with {flag}"
        )


def report_unmeasured(measured: Sequence[str], hosts: NodeIndex, source: str, findings: Findings) -> None:
    known = set(measured)
    if absent := [name for name in hosts.names if name not in known]:
        findings.notes.append(
            f"{source}: it has nothing for {counted(len(absent), 'host')}: {compress(absent)}"
        )
