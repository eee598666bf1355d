"""A scheduler log's jobs, and the tasks that they become on a topology: one for each host."""

from collections import Counter
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ....config.inputs import InputSettings
from ....models import limits
from ....models.errors import InputError, suggestion
from ....models.inputs.tables import tasks_table
from ....models.site.topology import Topology
from ....models.units import HOUR_MS
from ...parsing.findings import Findings, counted
from ...parsing.source_table import Floats, Mask, matches, pc, to_numpy

_LEAST_USE_IF_KILLED = 0.05  # Slurm loses the CPU time of processes that it kills.


@dataclass(frozen=True)
class Jobs:
    """One entry for each run of a job. NaN is unknown."""

    ids: Any  # Arrow text, as are the next two.
    partitions: Any
    skip_reasons: Any  # Null for a job that ran.
    submission_ms: Floats
    start_ms: Floats
    duration_ms: Floats
    cpus: Floats
    nodes: Floats
    memory_mib: Floats  # For the whole job, as is the CPU time.
    cpu_time_ms: Floats
    killed: Mask
    uses_gpus: Mask

    def where(self, keep: Mask) -> "Jobs":
        columns = (getattr(self, field.name) for field in fields(self))
        kept: list[Any] = [c[keep] if isinstance(c, np.ndarray) else c.filter(keep) for c in columns]
        return Jobs(*kept)

    @property
    def ran(self) -> Mask:
        return to_numpy(self.skip_reasons.is_null())


def first_reason(reasons: dict[str, Mask]) -> Any:
    """For each job the first reason that holds, or null."""
    index = np.select(list(reasons.values()), list(range(len(reasons))), len(reasons))
    return pa.array([*reasons, None], pa.string()).take(index)


def mean_core_mhz(topology: Topology) -> float:
    """One speed for all, since a task's host is not known until it is placed."""
    return sum(host.count * host.capacity_mhz for host in topology.hosts()) / topology.total_cores


def tasks_from_jobs(
    jobs: Jobs, topology: Topology, inputs: InputSettings, source: str, findings: Findings
) -> pa.Table:
    jobs = _of_partitions(jobs, inputs.partition, source, findings)
    ran = jobs.ran
    cores = np.nan_to_num(jobs.cpus) / inputs.threads_per_core
    utilisation, assumed = _utilisation(jobs, cores, inputs)
    _report(jobs, np.where(ran, cores * jobs.duration_ms / HOUR_MS, 0), assumed, inputs, source, findings)
    _warn_of_hyperthreads(jobs, cores, topology, source, findings)
    job, place, task_cores = _split(jobs, cores, topology, source)
    shares = np.divide(task_cores, cores[job], out=np.ones(len(job)), where=cores[job] > 0)
    split = np.bincount(job, minlength=len(ran))[job] > 1
    job_ids = _numbered_runs(jobs.ids).take(job)
    numbered = pc.binary_join_element_wise(job_ids, pa.array(place + 1).cast(pa.string()), "/")
    recorded = inputs.schedule_from == "start"
    findings.facts["recorded_starts"] = recorded
    release_ms = np.where(ran & recorded, jobs.start_ms, jobs.submission_ms)
    running = ran[job]
    return tasks_table(
        task_id=pc.if_else(pa.array(split), numbered, job_ids),
        job_id=job_ids,
        one_per_host=split,
        submission_ms=np.fmin(jobs.submission_ms, release_ms).astype(np.int64)[job],
        release_ms=release_ms.astype(np.int64)[job],
        cpu_count=task_cores,
        memory_mib=np.rint(np.nan_to_num(jobs.memory_mib).clip(0, limits.MAX_MEMORY_MIB)[job] * shares),
        skip_reason=jobs.skip_reasons.take(job),
        fragment_counts=running,
        durations_ms=np.rint(jobs.duration_ms[job[running]]).astype(np.int64),
        usages_mhz=(utilisation[job] * task_cores)[running] * mean_core_mhz(topology),
    )


def _of_partitions(jobs: Jobs, wanted: str | None, source: str, findings: Findings) -> Jobs:
    if not wanted:
        return jobs
    # A job that is still waiting lists every partition that it may run in.
    entries = [entry for entry in jobs.partitions.unique().to_pylist() if entry]
    known = sorted({name for entry in entries for name in entry.split(",")})
    names = {name.strip() for name in wanted.split(",")}
    if not known:
        raise InputError(f"{source}: --partition needs the log's Partition field, which it lacks")
    for name in sorted(names - set(known)):
        raise InputError(f"{source}: --partition: no job is in {name!r}; {suggestion(name, known)}")
    kept = pa.array([entry for entry in entries if names & set(entry.split(","))])
    keep = to_numpy(pc.is_in(jobs.partitions, kept))
    findings.notes.append(f"{source}: --partition leaves out {counted((~keep).sum(), 'job')}")
    return jobs.where(keep)


def _utilisation(jobs: Jobs, cores: Floats, inputs: InputSettings) -> tuple[Floats, Mask]:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        measured = jobs.cpu_time_ms / (jobs.duration_ms * cores)
    known = (measured > 0) & ~(jobs.killed & (measured < _LEAST_USE_IF_KILLED))
    return np.where(known, np.minimum(measured, 1), inputs.assumed_utilisation), ~known


def _report(
    jobs: Jobs, core_hours: Floats, assumed: Mask, inputs: InputSettings, source: str, findings: Findings
) -> None:
    total = float(core_hours.sum())
    share = float(core_hours[assumed].sum()) / total if total else 0.0
    partitions = jobs.partitions.fill_null("").dictionary_encode()
    sums = np.bincount(to_numpy(partitions.indices), core_hours).tolist()
    findings.facts |= {
        "jobs": len(core_hours),
        "jobs_skipped": int((~jobs.ran).sum()),
        "core_hours": total,
        "core_hours_assumed_share": share,
        "core_hours_by_partition": {
            name: hours
            for name, hours in zip(partitions.dictionary.to_pylist(), sums, strict=True)
            if name and hours
        },
    }
    if share:
        findings.notes.append(
            f"{source}: the CPU use of {share:.1%} of the core-hours is unknown, and assumed to be "
            f"{inputs.assumed_utilisation:.0%} (--assumed-utilisation)"
        )
    if (on_gpus := jobs.uses_gpus & jobs.ran).any():
        findings.warnings.append(
            f"{source}: GPUs are not simulated, but are used by {counted(on_gpus.sum(), 'job')} with "
            f"{core_hours[on_gpus].sum() / total:.1%} of the core-hours; if the meter does not cover them, "
            "leave them out with --partition"
        )


def _warn_of_hyperthreads(
    jobs: Jobs, cores: Floats, topology: Topology, source: str, findings: Findings
) -> None:
    largest = max(host.cores for host in topology.hosts())
    per_node = np.where(jobs.ran & (jobs.nodes > 0), cores / np.fmax(jobs.nodes, 1), 0)
    if (over := per_node > largest).any():
        findings.warnings.append(
            f"{source}: {counted(over.sum(), 'job')} had up to {per_node.max():g} CPUs on a node, but the "
            f"largest host has {largest} cores, so they are spread over more hosts. If the log counts "
            "hyperthreads as cores, give --threads-per-core 2; otherwise correct the topology"
        )


def _split(
    jobs: Jobs, cores: Floats, topology: Topology, source: str
) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """For each task: its job, its place in that job, and its cores."""
    hosts_of_size: Counter[int] = Counter()
    for host in topology.hosts():
        hosts_of_size[host.cores] += host.count
    sizes = np.array(sorted(hosts_of_size, reverse=True))
    widest = sizes * np.cumsum([hosts_of_size[size] for size in sizes])
    size = sizes[widest.argmax()]  # The size of task with which a job can be widest.
    # Recorded nodes share the job's cores evenly. Without them, it fills one host after another.
    recorded = (jobs.nodes >= 1) & (cores <= jobs.nodes * sizes[0])
    counts = np.where(recorded, np.floor(np.fmin(jobs.nodes, np.ceil(jobs.cpus))), np.ceil(cores / size))
    counts = np.where(jobs.ran, np.fmax(counts, 1), 1)
    if counts.sum() > limits.MAX_LOG_TASKS:
        raise InputError(
            f"{source}: at one task for each host, its jobs are {counts.sum():,.0f} tasks, which is over the "
            f"limit of {limits.MAX_LOG_TASKS:,}; the widest is job {jobs.ids[counts.argmax()].as_py()}"
        )
    counts = counts.astype(np.intp)
    job = np.repeat(np.arange(len(counts)), counts)
    place = np.arange(len(job)) - (np.cumsum(counts) - counts)[job]
    each = np.floor(cores / counts)
    evenly = each[job] + np.clip((cores - each * counts)[job] - place, 0, 1)
    evenly = np.where(each[job] >= 1, evenly, (cores / counts)[job])
    filling = np.minimum(cores[job] - place * size, size)
    return job, place, np.where((recorded | (counts == 1))[job], evenly, filling)


def _numbered_runs(ids: Any) -> Any:
    """A job that ran again under its id becomes `1009#2`."""
    codes = to_numpy(ids.dictionary_encode().indices)
    order = np.argsort(codes, kind="stable")
    earlier = np.empty(len(codes), np.int64)
    earlier[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    if not earlier.any():
        return ids
    marked = (earlier > 0) | matches(ids, "#")  # An id that already ends in #2 stays distinct.
    numbered = pc.binary_join_element_wise(ids, pa.array(earlier + 1).cast(pa.string()), "#")
    return pc.if_else(pa.array(marked), numbered, ids)
