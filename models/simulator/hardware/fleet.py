"""A topology laid out as numbered hosts, with those that it has lost but that still run tasks."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...codec import stored
from ...jit import Array
from ...site.carbon import CarbonTrace
from ...site.keys import type_key
from ...site.site import Site
from ...site.topology import Host, Topology, unique_names
from .curves import Curves, curves_of


@stored
@dataclass(frozen=True)
class Group:
    cluster: str
    host: Host
    ordinal: int  # Tells apart groups of one name in one cluster.
    count: int  # Hosts in service.
    size: int  # Those, and after them the retired ones.

    @property
    def identity(self) -> tuple[str, str, int]:
        return self.cluster, self.host.name, self.ordinal


def groups_of(topology: Topology, background_load_nodes: int) -> list[Group]:
    groups, seen = [], Counter[tuple[str, str]]()
    for name, cluster in zip(topology.cluster_names(), topology.clusters, strict=True):
        for host in cluster.hosts:
            count = host.count if groups else max(host.count - background_load_nodes, 1)
            groups.append(Group(name, host, seen[name, host.name], count, count))
            seen[name, host.name] += 1
    return groups


@stored
@dataclass(frozen=True)
class Fleet:
    site: Site
    groups: list[Group]  # The topology's, in its order, and then those that are wholly retired.
    retired_carbon: dict[str, CarbonTrace]  # Of clusters that the topology no longer has.

    @classmethod
    def of(cls, site: Site, background_load_nodes: int = 0) -> "Fleet":
        return cls(site, groups_of(site.topology, background_load_nodes), {})

    def changed_to(self, site: Site, background_load_nodes: int, busy: Array) -> tuple["Fleet", Array]:
        """The next fleet, and for each of its hosts the number that it has in this one, or -1."""
        groups = {group.identity: group for group in groups_of(site.topology, background_load_nodes)}
        kept = {}
        for old, first in zip(self.groups, self.first_hosts, strict=True):
            needed = int(np.flatnonzero(busy[first : first + old.size]).max(initial=-1)) + 1
            if needed or old.identity in groups:
                group = groups.get(old.identity, replace(old, count=0, size=0))
                groups[old.identity] = replace(group, size=max(group.count, needed))
                kept[old.identity] = np.arange(first, first + min(old.size, groups[old.identity].size))
        lost = {group.cluster for group in groups.values()} - set(site.topology.cluster_names())
        carbon = {name: trace for name, trace in self.carbon.items() if name in lost}
        fleet = Fleet(site, list(groups.values()), carbon)
        origins = np.full(fleet.size, -1)
        for group, first in zip(fleet.groups, fleet.first_hosts, strict=True):
            numbers = kept.get(group.identity, [])
            origins[first : first + len(numbers)] = numbers
        return fleet, origins

    @cached_property
    def size(self) -> int:
        return sum(group.size for group in self.groups)

    @cached_property
    def first_hosts(self) -> Array:
        return np.cumsum([0, *(group.size for group in self.groups[:-1])])

    @cached_property
    def host_groups(self) -> Array:
        return np.repeat(np.arange(len(self.groups)), [group.size for group in self.groups])

    @cached_property
    def retired(self) -> Array:
        in_service = self.first_hosts + [group.count for group in self.groups]
        return np.arange(self.size) >= in_service[self.host_groups]

    @cached_property
    def host_names(self) -> Array:
        order = np.argsort(self.retired, kind="stable")  # Hosts in service are named first.
        names = np.empty(self.size, object)
        names[order] = unique_names(
            self.groups[group].host.name for group in self.host_groups[order].tolist()
        )
        return names

    @cached_property
    def host_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.host_names)}

    @cached_property
    def clusters(self) -> list[str]:
        return list(dict.fromkeys(group.cluster for group in self.groups))

    @cached_property
    def group_clusters(self) -> Array:
        numbers = {name: number for number, name in enumerate(self.clusters)}
        return np.array([numbers[group.cluster] for group in self.groups])

    @cached_property
    def carbon(self) -> dict[str, CarbonTrace]:
        return self.retired_carbon | self.site.carbon

    @cached_property
    def types(self) -> dict[str, Host]:
        """The first host of each type, by `type_key`."""
        types: dict[str, Host] = {}
        for group in self.groups:
            types.setdefault(type_key(group.host), group.host)
        return types

    @cached_property
    def group_types(self) -> Array:
        numbers = {key: number for number, key in enumerate(self.types)}
        return np.array([numbers[type_key(group.host)] for group in self.groups])

    @cached_property
    def counts(self) -> Array:
        return np.array([group.count for group in self.groups])

    @cached_property
    def declared_overhead_w(self) -> Array:
        """By cluster; NaN where the topology states none."""
        declared = [cluster.overhead_w for cluster in self.site.topology.clusters]
        return np.array(declared + [0.0] * (len(self.clusters) - len(declared)), float)

    @cached_property
    def curves(self) -> Curves:
        """The topology's own power models, for all time."""
        table = curves_of(list(self.types.values()))
        return Curves(np.zeros(1, np.int64), table[None], np.nan_to_num(self.declared_overhead_w)[None])
