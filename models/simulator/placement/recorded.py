"""What a log says of where its jobs ran: their nodes and their partitions, as the engine's numbers."""

import numpy as np
import pyarrow as pa

from ...jit import Array
from ..hardware.fleet import Fleet
from ..layout import NONE

_MARK_BITS = 63


def recorded_hosts(fleet: Fleet, nodes: pa.ChunkedArray) -> Array:
    """For each task the host in service that has the name of its node, or NONE."""
    if nodes.null_count == len(nodes) or not fleet.named_hosts:
        return np.full(len(nodes), NONE)
    coded = nodes.combine_chunks().dictionary_encode()
    numbers = [
        number if number >= 0 and fleet.host_names[number] in fleet.named_hosts else NONE
        for number in fleet.numbers_of(coded.dictionary.to_pylist()).tolist()
    ]
    hosts = np.array([*numbers, NONE])[coded.indices.fill_null(-1).to_numpy()]
    return np.where(fleet.retired[hosts], NONE, hosts)


def group_marks(fleet: Fleet) -> Array:
    """A bit for each group, shared by those with the same partitions, and by others once bits run out."""
    kinds: dict[frozenset[str], int] = {}
    numbers = [kinds.setdefault(frozenset(group.host.partitions), len(kinds)) for group in fleet.groups]
    return 1 << np.array(numbers) % _MARK_BITS


def pools_of(fleet: Fleet, partitions: pa.ChunkedArray) -> tuple[Array, Array]:
    """Each task's pool, and by pool and group whether its tasks may be placed there. Pool 0 is the site."""
    site = [True] * len(fleet.groups)
    if not any(group.host.partitions for group in fleet.groups):
        return np.zeros(len(partitions), np.int64), np.array([site])
    coded = partitions.combine_chunks().dictionary_encode()
    admitted = [_admitted(fleet, set(text.split(","))) or site for text in coded.dictionary.to_pylist()]
    return coded.indices.fill_null(-1).to_numpy() + 1, np.array([site, *admitted])


def _admitted(fleet: Fleet, wanted: set[str]) -> list[bool] | None:
    """None if no host takes jobs of these partitions."""
    admitted = [
        group.count > 0 and (not group.host.partitions or not wanted.isdisjoint(group.host.partitions))
        for group in fleet.groups
    ]
    return admitted if any(admitted) else None
