"""What another run learned, for a run that starts from it."""

from dataclasses import dataclass
from typing import Annotated

import pyarrow as pa

from ..codec import stored
from ..conforming import with_default
from .topology import Host, Topology

# Curves that explain the meter about equally well. `host_group` counts the topology's groups from 0, and
# `deviation` is the watts by which the model differs from the calibrated curve at each of its knots.
PLAUSIBLE = pa.schema(
    [
        ("model", pa.int64()),
        ("host_group", pa.int64()),
        ("deviation", pa.list_(pa.float64())),
        with_default("of_gpus", pa.bool_(), False),
    ]
)


@stored
@dataclass(frozen=True)
class Learned:
    source: str  # The run, as it was named.
    topology: Topology  # Calibrated.
    plausible: Annotated[pa.Table, PLAUSIBLE]  # Empty where the run has none.

    def match(self, cluster: str, host: Host) -> Host | None:
        """The group of that name, in the same cluster if there are several, or else one of equal hardware."""
        groups = [(each.name, other) for each in self.topology.clusters for other in each.hosts]
        ranked = [
            (
                other.name == host.name,
                (other.cpu, other.memory) == (host.cpu, host.memory),
                name == cluster,
                -n,
            )
            for n, (name, other) in enumerate(groups)
        ]
        named, alike, _, place = max(ranked)
        return groups[-place][1] if named or alike else None
