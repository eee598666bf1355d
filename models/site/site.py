"""A site as the twin needs it: its topology, with the carbon traces that it names already read."""

from dataclasses import dataclass, field

from ..codec import stored
from .carbon import CarbonTrace
from .price import PriceTrace
from .topology import Topology


@stored
@dataclass(frozen=True)
class Site:
    """A topology with the carbon traces of its clusters, and what its electricity costs."""

    topology: Topology
    carbon: dict[str, CarbonTrace] = field(default_factory=dict)  # By `Topology.cluster_names()`.
    price: PriceTrace | None = None
    pue: float | None = None

    def same_as(self, other: "Site") -> bool:
        mine, theirs = ((s.topology.model_dump(), s.carbon, s.price, s.pue) for s in (self, other))
        return mine == theirs


@stored
@dataclass(frozen=True)
class SiteChange:
    """A site that applies from the first window to begin at or after `from_ms`; None for the next one."""

    site: Site
    from_ms: int | None = None
    source: str = "file"  # Where it came from, for the record.
