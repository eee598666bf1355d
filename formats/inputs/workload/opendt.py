"""OpenDT's and OpenDC's tables of tasks and fragments, in Parquet or CSV."""

import json
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ....config.given_table import Source
from ....config.inputs import InputSettings
from ....models import limits
from ....models.errors import suggestion
from ....models.inputs.affinity import infer_class
from ....models.inputs.records import SchedulingClass
from ....models.inputs.tables import reserved_mib, tasks_table
from ....models.units import HOUR_MS, SECOND_MS
from ...parsing.findings import Findings, listed
from ...parsing.numbers import bounded, numbers
from ...parsing.source_table import Column, Floats, Mask, SourceTable, are_few, key, matches, pc, to_numpy
from ...parsing.tables import read_sheet
from ...parsing.time_columns import TimeRules, read_times
from .fragments import TASK_LIMIT, Fragments, as_text
from .hosts import Hosts
from .jobs import TOO_MANY_CORES, without_total
from .placement import Recorded, in_partitions, place

_NOT_SIMULATED = ("parents", "children", "deadline", "deferrable")
_CLASSES = get_args(SchedulingClass)


def is_id_name(name: str) -> bool:
    return key(name) in ("id", "taskid")


def read_opendt(
    sheet: SourceTable,
    fragments_source: Source | None,
    inputs: InputSettings,
    hosts: Hosts,
    findings: Findings,
) -> pa.Table:
    """A TASKS table in file order."""
    sheet = without_total(sheet, sheet.need("id", "task_id"), sheet.need("submission_time"), findings)
    sheet = sheet.tolerant(findings)
    ids, job_ids = _unique_ids(sheet, bool(fragments_source)), _optional_text(sheet, "job_id")
    submission_ms = _times(sheet, sheet.need("submission_time"), inputs, required=True)
    duration_ms = bounded(sheet, sheet.need("duration"), inputs.decimal, limits.MAX_TASK_MS, TASK_LIMIT)
    cores = bounded(sheet, sheet.need("cpu_count"), inputs.decimal, np.inf)
    capacity_mhz = bounded(sheet, sheet.need("cpu_capacity"), inputs.decimal, limits.MAX_USAGE_MHZ)
    memory = bounded(sheet, sheet.need("mem_capacity"), inputs.decimal, limits.MAX_MEMORY_MIB * 1000)
    release_ms = _releases(sheet, submission_ms, inputs)
    sensitivities, classes = _sensitivities(sheet, inputs), _classes(sheet)
    gpus = _optional_number(sheet, "gpu_count", inputs, limits.MAX_GPUS_PER_HOST)
    limits_ms = _optional_number(sheet, "time_limit_s", inputs, limits.MAX_TASK_MS / SECOND_MS) * SECOND_MS
    fragments, gpu_load = None, _optional_number(sheet, "gpu_load", inputs, 1)
    if fragments_source:
        fragments, gpu_mhz = _read_fragments(fragments_source, sheet, ids, inputs, findings)
        gpu_capacity = _optional_number(sheet, "gpu_capacity", inputs, np.inf)
        used = gpu_mhz / np.where(gpu_capacity > 0, gpu_capacity, np.nan)
        gpu_load = np.where(np.isnan(gpu_load), np.minimum(used, 1), gpu_load)
    pa.default_memory_pool().release_unused()
    _warn_of_unused_columns(sheet, findings)

    sheet.set_aside(cores > limits.MAX_JOB_CORES, TOO_MANY_CORES, findings)
    kept = sheet.sound & (cores <= limits.MAX_JOB_CORES)
    kept &= in_partitions(_optional_text(sheet, "partition"), inputs.partition, sheet.source, findings)
    sheet, cores, duration_ms, job_ids = (
        sheet.where(kept),
        cores[kept],
        duration_ms[kept],
        job_ids.filter(kept),
    )
    nodes, partitions = _optional_text(sheet, "node"), _optional_text(sheet, "partition")
    recorded = Recorded(nodes, partitions, np.ones(len(sheet), bool), cores * duration_ms / HOUR_MS)
    placement = place(recorded, hosts, sheet.source, findings)
    hosts.review_gpus(gpus[kept], recorded.core_hours, sheet.source, findings)
    if fragments:
        usage = fragments.columns(kept)
    else:
        full_mhz, unstated = capacity_mhz[kept], capacity_mhz[kept] == 0
        core_mhz = hosts.core_mhz(
            placement.numbers[unstated], placement.partitions.filter(unstated), findings
        )
        full_mhz[unstated] = cores[unstated] * core_mhz
        usage = _assumed_fragments(duration_ms, full_mhz, inputs, findings)
    return tasks_table(
        task_id=ids.filter(kept),
        job_id=job_ids,
        one_per_host=_is_true(sheet, "one_per_host"),
        submission_ms=submission_ms[kept].astype(np.int64),
        release_ms=_with_their_job(release_ms[kept], job_ids, sheet.source, findings),
        cpu_count=cores,
        memory_mib=reserved_mib(memory[kept].astype(np.int64)),
        cpu_sensitivity=sensitivities[kept],
        scheduling_class=classes.filter(kept),
        skip_reason=_optional_text(sheet, "skip_reason"),
        node=hosts.names(placement.numbers) if inputs.schedule_from == "start" else None,
        partition=placement.partitions,
        still_running=_is_true(sheet, "still_running"),
        user=_optional_text(sheet, "user"),
        account=_optional_text(sheet, "account"),
        time_limit_ms=np.rint(np.where(limits_ms > 0, limits_ms, np.nan))[kept],
        gpus=np.nan_to_num(gpus[kept]),
        gpu_load=gpu_load[kept],
        **usage,
    )


def _is_true(sheet: SourceTable, name: str) -> Mask:
    return matches(_optional_text(sheet, name), "(?i)^(true|1|yes)$")


def _optional_text(sheet: SourceTable, name: str) -> Any:
    column = sheet.find(name)
    return as_text(column.values, column, sheet) if column else pa.nulls(len(sheet), pa.string())


def _optional_number(sheet: SourceTable, name: str, inputs: InputSettings, most: float) -> Floats:
    """OpenDC writes -1 for none."""
    if not (column := sheet.find(name)):
        return np.full(len(sheet), np.nan)
    values = numbers(sheet, column, inputs.decimal)
    sheet.refuse(column, values > most, f"is over the limit of {most:,.0f}")
    return np.where(values >= 0, values, np.nan)


def _unique_ids(sheet: SourceTable, has_fragments: bool) -> Any:
    column = sheet.need("id", "task_id")
    ids = as_text(column.values, column, sheet)
    sheet.refuse(column, to_numpy(ids.is_null()), "is not an id; every task needs one")
    first_rows = to_numpy(pc.index_in(ids, ids))
    repeated = (first_rows != np.arange(len(ids))) & sheet.sound
    if not are_few(repeated.sum(), len(ids)):
        first = sheet.position(int(first_rows[repeated.argmax()]))
        problem = f"is a repeated task id, first used in {first}; ids must be unique"
        sheet.fail(column, int(repeated.argmax()), problem)
    sheet.refuse(column, repeated, "is a repeated task id")
    if has_fragments:
        firsts = np.bincount(first_rows[repeated], minlength=len(ids)) > 0
        sheet.refuse(column, firsts, "is used again, so its fragments may be another task's")
    return ids


def _times(sheet: SourceTable, column: Column, inputs: InputSettings, required: bool = False) -> Floats:
    times_ms = read_times(sheet, column, TimeRules.of(inputs, unit="ms")).early_ms
    given = matches(column.values, r"\w") if column.is_text else np.zeros(len(sheet), bool)
    sheet.refuse(column, np.isnan(times_ms) & (required | given), "is not a time")
    return times_ms


def _releases(sheet: SourceTable, submission_ms: Floats, inputs: InputSettings) -> Floats:
    if not ((column := sheet.find("release_time")) and inputs.schedule_from == "start"):
        return submission_ms
    given_ms = _times(sheet, column, inputs)
    sheet.refuse(column, given_ms < submission_ms, "is before the task's submission_time")
    return np.fmax(given_ms, submission_ms)


def _with_their_job(release_ms: Floats, job_ids: Any, source: str, findings: Findings) -> NDArray[np.int64]:
    in_job = to_numpy(job_ids.is_valid())
    jobs = to_numpy(job_ids.drop_null().dictionary_encode().indices)
    latest_ms = np.zeros(len(jobs))
    np.maximum.at(latest_ms, jobs, release_ms[in_job])
    if moved := int((release_ms[in_job] < latest_ms[jobs]).sum()):
        findings.notes.append(f"{source}: {moved:,} tasks wait for the last task of their job_id")
    release_ms[in_job] = latest_ms[jobs]
    return release_ms.astype(np.int64)


def _sensitivities(sheet: SourceTable, inputs: InputSettings) -> Floats:
    if not (column := sheet.find("cpu_sensitivity")):
        return np.full(len(sheet), np.nan)
    values = numbers(sheet, column, inputs.decimal)
    sheet.refuse(column, (values < 0) | (values > 1), "is not between 0 and 1")
    return values


def _classes(sheet: SourceTable) -> Any:
    stated = pc.utf8_lower(_optional_text(sheet, "scheduling_class"))
    if (unknown := to_numpy(pc.invert(pc.is_in(stated, pa.array([*_CLASSES, None]))))).any():
        advice = suggestion(stated[unknown.argmax()].as_py(), _CLASSES)
        sheet.refuse(sheet.need("scheduling_class"), unknown, f"is no class; {advice}")
    if not (column := sheet.find("affinity")):
        return stated.fill_null("general")
    inferred = pa.array(map(_class_of, column.values.to_pylist()), pa.string())
    sheet.refuse(column, to_numpy(inferred.is_null()), "is not a Kubernetes affinity in JSON")
    return pc.coalesce(stated, inferred)


def _class_of(affinity: Any) -> str | None:
    try:
        return infer_class(json.loads(affinity or "{}") if isinstance(affinity, str) else affinity)
    except (ValueError, RecursionError):
        return None


def _warn_of_unused_columns(sheet: SourceTable, findings: Findings) -> None:
    nothing = (None, 0, -1, [], "0", "0.0", "-1", "[]", "false", "False")
    columns = [column for name in _NOT_SIMULATED if (column := sheet.find(name))]
    if used := [column.name for column in columns if any(cell not in nothing for cell in _distinct(column))]:
        findings.warnings.append(f"{sheet.source}: the product does not simulate {listed(used, 9)}")


def _distinct(column: Column) -> list[Any]:
    nested = pa.types.is_nested(column.values.type)
    return [cell for cell in (column.values if nested else column.values.unique()).to_pylist() if cell != ""]


def _read_fragments(
    source: Source, tasks: SourceTable, task_ids: Any, inputs: InputSettings, findings: Findings
) -> tuple[Fragments, Floats]:
    """Also each task's mean `gpu_usage`, which is NaN where there is none."""
    sheet = read_sheet(source, is_id_name, findings, unread=["cpu_count"]).tolerant(findings)
    _warn_of_unused_columns(sheet, findings)
    fragments, means = Fragments.read(sheet, tasks, task_ids, inputs.decimal), np.full(len(tasks), np.nan)
    if sheet.find("gpu_usage"):
        column = sheet.need("task_id", "id")
        owners = to_numpy(pc.index_in(as_text(column.values, column, sheet), task_ids).fill_null(-1))
        usage, weights = (_optional_number(sheet, name, inputs, np.inf) for name in ("gpu_usage", "duration"))
        known = (owners >= 0) & (usage >= 0) & (weights > 0)
        sums, lengths = (np.bincount(owners[known], w[known], len(tasks)) for w in (usage * weights, weights))
        np.divide(sums, lengths, out=means, where=lengths > 0)
    return fragments, means


def _assumed_fragments(
    duration_ms: Floats, full_mhz: Floats, inputs: InputSettings, findings: Findings
) -> dict[str, Any]:
    findings.facts["core_hours_assumed_share"] = 1.0
    findings.notes.append(
        "there is no fragments table, so each task runs for its duration at "
        f"{inputs.assumed_utilisation:.0%} of its cpu_capacity (--assumed-utilisation)"
    )
    return {
        "fragment_counts": np.ones(len(duration_ms), np.int64),
        "durations_ms": np.rint(duration_ms).astype(np.int64),
        "usages_mhz": full_mhz * inputs.assumed_utilisation,
    }
