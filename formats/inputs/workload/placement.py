"""Recorded nodes and partitions, checked against the topology. What it lacks counts as not recorded."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ....models.errors import InputError, suggestion
from ...parsing.findings import Findings, counted, listed
from ...parsing.source_table import Floats, Mask, pc, to_numpy
from .hosts import Hosts
from .jobs import Indexes
from .node_lists import host_list

NAMES_WOULD_HELP = (
    "the hosts are one nameless pool, so the recorded nodes are not used; `names` in the topology would give "
    "truer answers (`shadowatt init --from-log` drafts them)"
)
_MOST_NODES_SHOWN = 200


@dataclass(frozen=True)
class Recorded:
    """What a workload says of each task. Texts are Arrow arrays, with null for unknown."""

    nodes: Any
    partitions: Any
    runs: Mask
    core_hours: Floats


@dataclass(frozen=True)
class Placement:
    numbers: Indexes  # Each task's host. -1 leaves it to the twin.
    partitions: Any


def in_partitions(partitions: Any, wanted: str | None, source: str, findings: Findings) -> Mask:
    """The jobs that --partition keeps."""
    if not wanted:
        return np.ones(len(partitions), bool)
    # A job that is still waiting lists every partition that it may run in.
    entries = [entry for entry in partitions.unique().to_pylist() if entry]
    known = sorted({name for entry in entries for name in entry.split(",")})
    names = {name.strip() for name in wanted.split(",")}
    if not known:
        raise InputError(f"{source}: --partition needs the Partition field, which this workload lacks")
    for name in sorted(names - set(known)):
        raise InputError(f"{source}: --partition: no job is in {name!r}; {suggestion(name, known)}")
    kept = pa.array([entry for entry in entries if names & set(entry.split(","))])
    keep = to_numpy(pc.is_in(partitions, kept))
    findings.notes.append(f"{source}: --partition leaves out {counted((~keep).sum(), 'job')}")
    return keep


def place(tasks: Recorded, hosts: Hosts, source: str, findings: Findings) -> Placement:
    numbers = np.where(tasks.runs, hosts.numbers(tasks.nodes), -1)
    unknown = tasks.runs & to_numpy(tasks.nodes.is_valid()) & (numbers < 0)
    if unknown.any() and hosts.topology.has_names:
        findings.warnings.append(f"{source}: {_of_unknown_nodes(tasks, unknown)}")
    elif unknown.any():
        findings.notes.append(f"{source}: {NAMES_WOULD_HELP}")
    unserved = [name for name in tasks.partitions.unique().to_pylist() if not hosts.serving(name)]
    homeless = to_numpy(pc.is_in(tasks.partitions, pa.array(unserved, pa.string())))
    if (homeless & tasks.runs).any():
        findings.warnings.append(f"{source}: {_of_unknown_partitions(tasks, homeless & tasks.runs, hosts)}")
    return Placement(numbers, pc.if_else(homeless, None, tasks.partitions))


def _amount(tasks: Recorded, chosen: Mask) -> str:
    share = tasks.core_hours[chosen].sum() / (tasks.core_hours[tasks.runs].sum() or 1)
    return f"{counted(chosen.sum(), 'task')} with {share:.1%} of the core-hours"


def _of_unknown_nodes(tasks: Recorded, unknown: Mask) -> str:
    names = sorted(tasks.nodes.filter(unknown).unique().to_pylist())
    shown = host_list(names[:_MOST_NODES_SHOWN]) + (" and more" if len(names) > _MOST_NODES_SHOWN else "")
    return (
        f"the topology lacks {counted(len(names), 'recorded node')} ({shown}), so the twin puts their work "
        f"on other hosts: {_amount(tasks, unknown)}. Add them to a host group's `names`, or, if the meter "
        "does not cover them, leave their jobs out with --partition"
    )


def _of_unknown_partitions(tasks: Recorded, homeless: Mask, hosts: Hosts) -> str:
    names = sorted(tasks.partitions.filter(homeless).unique().to_pylist())
    return (
        f"no host group is in the partition {listed(names, 20)}, so the twin may place its work on any "
        f"host: {_amount(tasks, homeless)}. The topology has {listed(hosts.topology.partitions, 20)}; add it "
        "to a group's `partitions`, or leave its jobs out with --partition"
    )
