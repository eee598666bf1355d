"""The nearest experiment to a window that OpenDC can run, and a note for all that it had to leave out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...models.inputs.tables import fragments_of, with_column
from ...models.rules import Rules, TwinSpec
from ...models.simulator.hardware.fleet import groups_of
from ...models.site.power_curves import POWER_LAWS, power_at
from ...models.site.site import Site
from ...models.site.topology import Host, PowerModel, Topology
from .history import Moment

CARBON_PATH = "input/carbon.parquet"
_OWN_MODELS = ("exponent", "interpolated")
_SMALLEST_KNEE = 1e-12  # OpenDC never ends with an asymUtil of 0.
# OpenDC keeps a running sum of demand. Should rounding take it below 0, a fractional power of it is NaN and
# the run never ends. Multiples of this many MHz add up exactly.
_USAGE_STEP = 2.0**-16


@dataclass(frozen=True)
class Experiment:
    site: Site
    rules: Rules
    tasks: pa.Table  # TASKS, whose ids are int32 numbers.
    names: pa.ChunkedArray | None  # The tasks' own ids, where they had to be numbered.
    calibrated: bool
    notes: list[str]


def translate(moment: Moment, spec: TwinSpec) -> Experiment:
    notes: list[str] = []
    topology = moment.calibrated or moment.site.topology
    if moment.calibrated and spec.calibration == "curve":
        topology = moment.site.topology
        notes.append("OpenDC cannot express the learned power curve, so the configured model is used")
    if moment.site_changed:
        notes.append("the topology changed during the run; this window's is applied from the start")
    site = _site(Site(topology, moment.site.carbon), spec.background_load_nodes, notes)
    if moment.controls:
        notes.append(f"OpenDC has no caps or throttles, so {moment.controls:,} controls are left out")
    if moment.has_loads:
        notes.append("OpenDC takes no measured load, so hosts have only the demand of their tasks")
    tasks = _tasks(_unplaced(moment.tasks, topology, notes), site.topology, notes)
    names = None if _has_int32_ids(tasks) else tasks["task_id"]
    if names is not None:
        tasks = with_column(tasks, "task_id", np.arange(len(tasks)).astype(str))
        notes.append("OpenDC needs distinct int32 ids, so tasks are numbered and keep their own id as `name`")
    return Experiment(site, _rules(spec.rules, notes), tasks, names, topology is moment.calibrated, notes)


def _rules(rules: Rules, notes: list[str]) -> Rules:
    kept = Rules(rules.policy, rules.cpu_overcommit, rules.memory_overcommit)
    if rules.policy == "ProvisionedCoresInv":  # OpenDC has it only as a prefab, whose overcommit is fixed.
        kept = Rules(rules.policy)
    for key in ("queueing", "sharing", "contention", "cpu_overcommit", "memory_overcommit"):
        if getattr(rules, key) != getattr(kept, key):
            notes.append(f"{key} is OpenDC's {getattr(kept, key)}, where the run has {getattr(rules, key)}")
    return kept


def _site(site: Site, background_load_nodes: int, notes: list[str]) -> Site:
    """Only keys that OpenDC knows, as any other aborts it. So does a second carbon trace."""
    names, groups = site.topology.cluster_names(), groups_of(site.topology, background_load_nodes)
    traced = [name for name in names if name in site.carbon]
    if len(traced) > 1:
        notes.append(f"OpenDC takes one carbon trace, so only cluster {traced[0]} has its own")
    if overhead_w := sum(cluster.overhead_w or 0 for cluster in site.topology.clusters):
        notes.append(f"OpenDC has no overheadWatts, so {overhead_w:g} W are left out")
    if any(host.gpus for host in site.topology.hosts()):
        notes.append("GPUs are left out of the archive, and so is their power")
    if any(host.frequency_control for host in site.topology.hosts()):
        notes.append("OpenDC has no frequencyControl, so hosts run at full frequency without a cap")
    clusters: dict[str, Any] = {name: {"name": name, "hosts": []} for name in names}
    for group in groups:
        clusters[group.cluster]["hosts"].append(_host(group.host, group.count, notes))
    for name in traced[:1]:
        clusters[name]["powerSource"] = {"carbonTracePath": CARBON_PATH}
    topology = Topology.model_validate({"clusters": list(clusters.values())})
    return Site(topology, {name: site.carbon[name] for name in traced[:1]})


def _host(host: Host, count: int, notes: list[str]) -> dict[str, Any]:
    model = host.cpu_power_model
    idle_w, max_w = model.range_w
    kind = _nearest_law(model) if model.model_type in _OWN_MODELS else model.model_type
    if kind != model.model_type:
        notes.append(
            f"host {host.name}: OpenDC has no {model.model_type} model, so the nearest is used: {kind}"
        )
    shape = {
        "constant": {"power": model.power},
        "mse": {"calibrationFactor": model.calibration_factor},
        "asymptotic": {"asymUtil": max(model.asym_util, _SMALLEST_KNEE), "dvfs": model.dvfs},
    }
    return {
        "name": host.name,
        "count": count,
        "cpu": {"coreCount": host.cpu.core_count, "coreSpeed": host.cpu.core_speed, "count": host.cpu.count},
        "memory": {"memorySize": host.memory.memory_size},
        "cpuPowerModel": {"modelType": kind, "idlePower": idle_w, "maxPower": max_w, **shape.get(kind, {})},
    }


def _nearest_law(model: PowerModel) -> str:
    loads, (idle_w, max_w) = np.linspace(0, 1, 101), model.range_w
    dynamic_w = power_at(model, loads) - idle_w
    return min(
        POWER_LAWS, key=lambda law: np.abs((max_w - idle_w) * loads ** POWER_LAWS[law] - dynamic_w).sum()
    )


def _unplaced(tasks: pa.Table, topology: Topology, notes: list[str]) -> pa.Table:
    if topology.has_names:
        notes.append("OpenDC numbers the hosts of a group, so their own names are left out")
    if pinned := len(tasks) - tasks["node"].null_count:
        notes.append(f"OpenDC cannot keep a task on its recorded node, so it places {pinned:,} tasks itself")
    if topology.partitions and tasks["partition"].null_count < len(tasks):
        notes.append("OpenDC has no partitions, so any task may run on any host")
    nothing = pa.nulls(len(tasks), pa.string())
    return with_column(with_column(tasks, "node", nothing), "partition", nothing)


def _tasks(tasks: pa.Table, topology: Topology, notes: list[str]) -> pa.Table:
    cores, memory_mib = np.ceil(tasks["cpu_count"].to_numpy()), tasks["memory_mib"].to_numpy()
    if rounded := int((cores != tasks["cpu_count"].to_numpy()).sum()):
        notes.append(f"OpenDC needs whole cores, so those of {rounded:,} tasks are rounded up")
    if tasks["job_id"].null_count < len(tasks):
        notes.append("OpenDC has no jobs, so their tasks are placed one by one")
    tasks = with_column(with_column(tasks, "cpu_count", cores), "job_id", pa.nulls(len(tasks), pa.string()))
    tasks = with_column(tasks, "one_per_host", np.zeros(len(tasks), bool))

    sizes = {(host.cores, host.memory.memory_size) for host in topology.hosts()}
    fits = (cores > max(size[0] for size in sizes)) | (memory_mib > max(size[1] for size in sizes))
    for host_cores, host_mib in sizes:  # OpenDC terminates the tasks above, but waits for ever on the rest.
        fits |= (cores <= host_cores) & (memory_mib <= host_mib)
    if not fits.all():
        notes.append(f"{(~fits).sum():,} tasks that fit no single host are left out: OpenDC would never end")
        tasks = tasks.filter(fits)

    offsets, _, usages_mhz = fragments_of(tasks)
    models = [host.cpu_power_model for host in topology.hosts()]
    if any(model.model_type == "sqrt" or model.calibration_factor % 1 for model in models):
        exact_mhz = np.ceil(usages_mhz / _USAGE_STEP) * _USAGE_STEP
        if (exact_mhz != usages_mhz).any():
            notes.append("cpu_usage is rounded up to 1/65,536 MHz, as OpenDC may otherwise never end")
            tasks = with_column(tasks, "usages_mhz", pa.LargeListArray.from_arrays(offsets, exact_mhz))
    return tasks


def _has_int32_ids(tasks: pa.Table) -> bool:
    ids = tasks["task_id"].to_pylist()
    return len(set(ids)) == len(ids) and all(
        text.isascii() and text.isdigit() and len(text) <= 10 and str(int(text)) == text and int(text) < 2**31
        for text in ids
    )
