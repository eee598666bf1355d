"""What the topology tells about a meter's file: the hosts' names, and what they can draw."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....models.site.hostlist import NodeIndex
from ....models.site.topology import Topology
from ...parsing.source_table import Floats
from .headers import Header, Labels, read_headers

_BETWEEN_WORDS = re.compile(r"""[\s|,;(){}\[\]="'/]+|:(?!\d)""")
_MARGIN = 0.1


@dataclass(frozen=True)
class PowerRange:
    """Of a site, or of some of its hosts."""

    hosts_w: Floats  # Each host's idle and full power.
    overhead_w: float = 0

    @classmethod
    def of(cls, topology: Topology) -> "PowerRange":
        groups = list(topology.hosts())
        hosts_w = np.repeat([h.range_w for h in groups], [h.count for h in groups], axis=0)
        return cls(hosts_w, sum(cluster.overhead_w or 0 for cluster in topology.clusters))

    def __str__(self) -> str:
        return "{:,.0f} to {:,.0f} W".format(*self.hosts_w.sum(axis=0) + self.overhead_w)

    def holds(self, watts: Floats) -> bool:
        idle_w, full_w = self.hosts_w.sum(axis=0)
        inside = (watts >= idle_w * (1 - _MARGIN)) & (watts <= (full_w + self.overhead_w) * (1 + _MARGIN))
        return bool(inside.mean() >= 0.95)

    def is_one_a_host(self, levels_w: Floats) -> bool:
        """Whether there are as many meters as hosts, and none shows much more than a host can draw."""
        return len(levels_w) == len(self.hosts_w) and levels_w.max() <= 1.5 * self.hosts_w.max()


def with_hosts(names: Sequence[str], labels: Sequence[Labels], hosts: NodeIndex | None) -> list[Header]:
    """Headers that know their host. It is under the label that names the most hosts."""
    if hosts is None:
        return read_headers(names, labels)
    found = {text: _host_in(text, hosts) for text in {text for own in labels for text in own.values()}}
    by_key: dict[str, set[str]] = {}
    for own in labels:
        for label, text in own.items():
            by_key.setdefault(label, set()).update(found[text][:1])
    rank = {label: (len(named), label != "instance") for label, named in by_key.items()}
    most = max(rank.values(), default=(0, True))[0]
    owners, others = [], []
    for own in labels:
        naming = [label for label, text in own.items() if found[text] and rank[label][0] * 2 > most]
        if (label := max(naming, key=lambda label: rank[label], default=None)) is None:
            owners.append(None)
            others.append(own)
        else:
            host, spelling = found[own[label]]
            owners.append(host)
            others.append(own | {label: own[label].replace(spelling, " ", 1).strip()})
    headers = read_headers(names, others)
    return [replace(header, host=host) for header, host in zip(headers, owners, strict=True)]


def _host_in(text: str, hosts: NodeIndex) -> tuple[str, ...]:
    """The one host that `c01:9100`, `c01 power (W)` or `power_c01` names, and how the text spells it."""
    parts = [part for part in _BETWEEN_WORDS.split(text) if len(part) > 1 and not part.isdigit()]
    spellings = [text] if hosts.name_of(text) and not re.search(r"[\s(\[]", text) else []
    for part in [] if spellings else parts:
        # A number after a dash belongs to the name, so that c-1-2 is not taken for c-1.
        cuts = [mark.start() for mark in re.finditer(r"[-_.](?=[A-Za-z])", part[:100])]
        pieces = [part[begin + 1 : end] for begin in [-1, *cuts] for end in [*cuts, None]]
        named = [piece for piece in pieces if len(piece) > 1 and hosts.name_of(piece)]
        # What follows a point may be a domain or a metric, so the shortest spelling of a host is taken.
        longest = max((hosts.name_of(piece) or "" for piece in named), key=len, default=None)
        spellings += sorted((piece for piece in named if hosts.name_of(piece) == longest), key=len)[:1]
    found = {hosts.name_of(spelling) or "": spelling for spelling in spellings}
    return found.popitem() if len(found) == 1 else ()
