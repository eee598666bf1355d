"""A job's cores, shared out among one task for each host."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....models import limits
from ....models.errors import InputError
from ...parsing.findings import Findings, counted
from ...parsing.source_table import Floats, Mask, pc, to_numpy
from .hosts import Hosts, most_cores, widest_task_cores
from .jobs import Jobs
from .node_lists import Indexes, NodeLists
from .placement import NAMES_WOULD_HELP

_THREADS_REMEDY = (
    "If the log counts hyperthreads as cores, give --threads-per-core 2; otherwise correct the topology"
)


@dataclass(frozen=True)
class Split:
    """One entry for each task."""

    job: Indexes
    place: Indexes  # In its job.
    cores: Floats
    nodes: Any  # As the log spells them. Null where it names none.


def split_jobs(jobs: Jobs, cores: Floats, hosts: Hosts, source: str, findings: Findings) -> Split:
    lists = _node_lists(jobs, hosts, source, findings)
    listed = lists.counts > 0
    largest, size = (hosts.by_partition(jobs.partitions, each) for each in (most_cores, widest_task_cores))
    _warn_of_hyperthreads(jobs, np.where(listed, 0, cores), largest, source, findings)
    # A recorded number of nodes shares the job's cores evenly. Without one, it fills one host after another.
    even = (jobs.nodes >= 1) & (cores <= jobs.nodes * largest)
    counts = np.where(even, np.floor(np.fmin(jobs.nodes, np.ceil(jobs.cpus))), np.ceil(cores / size))
    counts = np.where(listed, lists.counts, np.where(jobs.ran, np.fmax(counts, 1), 1))
    if counts.sum() > limits.MAX_LOG_TASKS:
        raise InputError(
            f"{source}: at one task for each host, its jobs are {counts.sum():,.0f} tasks, which is over the "
            f"limit of {limits.MAX_LOG_TASKS:,}; the widest is job {jobs.ids[counts.argmax()].as_py()}"
        )
    counts = counts.astype(np.intp)
    job = np.repeat(np.arange(len(counts)), counts)
    place = np.arange(len(job)) - (np.cumsum(counts) - counts)[job]
    filling = np.minimum(cores[job] - place * size[job], size[job])
    task_cores = np.where((even | (counts == 1))[job], _evenly(cores, counts, job, place), filling)
    nodes, on_node = lists.nodes_at(job, place), listed[job]
    if listed.any():
        sizes = hosts.by_number(hosts.numbers(nodes)[on_node], lambda host: host.cores)
        task_cores[on_node], overfull = _by_size(cores[listed], counts[listed], sizes)
        _warn_of_overfull_nodes(jobs.ids.filter(listed).filter(overfull), source, findings)
    return Split(job, place, task_cores, nodes)


def _node_lists(jobs: Jobs, hosts: Hosts, source: str, findings: Findings) -> NodeLists:
    recorded, named = to_numpy(jobs.node_lists.is_valid()) & jobs.ran, hosts.topology.has_names
    if recorded.any() and not named:
        findings.notes.append(f"{source}: {NAMES_WOULD_HELP}")
    if named and not recorded.any():
        findings.notes.append(
            f"{source}: the log names no nodes, so the twin places the jobs; sacct's NodeList has them"
        )
    lists = NodeLists.of(pc.if_else(recorded & named, jobs.node_lists, None), jobs.nodes)
    if named and (broken := recorded & (lists.counts == 0)).any():
        first = int(broken.argmax())
        findings.warnings.append(
            f"{source}: the NodeList of {counted(broken.sum(), 'job')} is cut short or disagrees with "
            f"NNodes, so the twin places them: the first is job {jobs.ids[first].as_py()}, on "
            f"{jobs.node_lists[first].as_py()[:200]!r}. Export with -P, and without a width or --delimiter"
        )
    return lists


def _evenly(cores: Floats, counts: Indexes, job: Indexes, place: Indexes) -> Floats:
    each = np.floor(cores / counts)
    whole = each[job] + np.clip((cores - each * counts)[job] - place, 0, 1)
    return np.where(each[job] >= 1, whole, (cores / counts)[job])


def _by_size(cores: Floats, counts: Indexes, sizes: Floats) -> tuple[Floats, Mask]:
    """Each node's cores, and the jobs that have more than their nodes. A size of NaN is an unknown node."""
    job, firsts = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts) - counts
    unknown = np.bincount(job, np.isnan(sizes))
    known_cores = np.bincount(job, np.nan_to_num(sizes))
    # An unknown node is like the job's other nodes, or as large as the job needs.
    guess = np.fmax(known_cores / np.fmax(counts - unknown, 1), (cores - known_cores) / np.fmax(unknown, 1))
    sizes = np.where(np.isnan(sizes), np.ceil(guess)[job], sizes)
    capacity = np.bincount(job, sizes)
    # Every node has a core. The others go by size, in whole cores, by rounding their running sum.
    first_core = np.minimum(cores / counts, 1)
    others = np.clip(cores - counts, 0, capacity - counts)[job]
    room = np.cumsum(sizes - 1)
    room -= (room - (sizes - 1))[firsts][job]
    through, before = (
        np.minimum(np.ceil(others * upto / np.fmax(capacity - counts, 1)[job]), others)
        for upto in (room, room - (sizes - 1))
    )
    return first_core[job] + through - before, cores > capacity


def _warn_of_hyperthreads(
    jobs: Jobs, cores: Floats, largest: Floats, source: str, findings: Findings
) -> None:
    per_node = np.where(jobs.ran & (jobs.nodes > 0), cores / np.fmax(jobs.nodes, 1), 0)
    if (over := per_node > largest).any():
        worst = (per_node * over).argmax()
        findings.warnings.append(
            f"{source}: {counted(over.sum(), 'job')} had up to {per_node[worst]:g} CPUs on a node, but the "
            f"largest host has {largest[worst]:g} cores, so they are spread over more hosts. "
            f"{_THREADS_REMEDY}"
        )


def _warn_of_overfull_nodes(ids: Any, source: str, findings: Findings) -> None:
    if len(ids):
        findings.warnings.append(
            f"{source}: {counted(len(ids), 'job')} had more CPUs than their nodes have cores, so they get "
            f"the whole nodes: the first is job {ids[0].as_py()}. {_THREADS_REMEDY}"
        )
