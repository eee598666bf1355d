"""OpenDT's and OpenDC's tables of tasks and fragments, in Parquet or CSV."""

import json
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ....config.inputs import InputSettings
from ....models import limits
from ....models.errors import InputError, suggestion
from ....models.inputs.affinity import infer_class
from ....models.inputs.records import SchedulingClass
from ....models.inputs.tables import reserved_mib, tasks_table
from ....models.units import HOUR_MS
from ...parsing.findings import Findings, listed
from ...parsing.numbers import bounded, numbers
from ...parsing.source_table import Column, Floats, SourceTable, key, matches, pc, to_numpy
from ...parsing.tables import read_sheet
from ...parsing.time_columns import TimeRules, read_times
from .hosts import Hosts
from .placement import Recorded, place

_TASK_LIMIT = f"{limits.MAX_TASK_YEARS} years"
_NOT_SIMULATED = ("parents", "children", "gpu_count", "gpu_capacity", "gpu_usage", "deadline", "deferrable")
_CLASSES = get_args(SchedulingClass)


def _is_id(name: str) -> bool:
    return key(name) in ("id", "taskid")


def read_opendt(
    tasks_path: Path, fragments_path: Path | None, inputs: InputSettings, hosts: Hosts, findings: Findings
) -> pa.Table:
    """A TASKS table in file order."""
    sheet = read_sheet(tasks_path, _is_id, findings)
    ids = _unique_ids(sheet)
    submission_ms = _times(sheet, sheet.need("submission_time"), inputs, required=True)
    duration_ms = bounded(sheet, sheet.need("duration"), inputs.decimal, limits.MAX_TASK_MS, _TASK_LIMIT)
    cores = bounded(sheet, sheet.need("cpu_count"), inputs.decimal, limits.MAX_TASK_CORES)
    capacity_mhz = bounded(sheet, sheet.need("cpu_capacity"), inputs.decimal, limits.MAX_USAGE_MHZ)
    memory = bounded(sheet, sheet.need("mem_capacity"), inputs.decimal, limits.MAX_MEMORY_MIB * 1000)
    job_ids, nodes, partitions = (_optional_text(sheet, name) for name in ("job_id", "node", "partition"))
    recorded = Recorded(nodes, partitions, np.ones(len(sheet), bool), cores * duration_ms / HOUR_MS)
    placement = place(recorded, hosts, sheet.source, findings)
    if fragments_path:
        fragments = _read_fragments(fragments_path, ids, tasks_path, inputs, findings)
    else:
        full_mhz, unstated = capacity_mhz.copy(), capacity_mhz == 0
        core_mhz = hosts.core_mhz(
            placement.numbers[unstated], placement.partitions.filter(unstated), findings
        )
        full_mhz[unstated] = cores[unstated] * core_mhz
        fragments = _assumed_fragments(duration_ms, full_mhz, inputs, findings)
    _warn_of_unused_columns(sheet, findings)
    apart = _optional_text(sheet, "one_per_host")
    return tasks_table(
        task_id=ids,
        job_id=job_ids,
        one_per_host=matches(apart, "(?i)^(true|1|yes)$"),
        submission_ms=submission_ms.astype(np.int64),
        release_ms=_releases(sheet, submission_ms, job_ids, inputs, findings),
        cpu_count=cores,
        memory_mib=reserved_mib(memory.astype(np.int64)),
        cpu_sensitivity=_sensitivities(sheet, inputs),
        scheduling_class=_classes(sheet),
        skip_reason=_optional_text(sheet, "skip_reason"),
        node=hosts.names(placement.numbers) if inputs.schedule_from == "start" else None,
        partition=placement.partitions,
        **fragments,
    )


def _as_text(values: Any, column: Column, sheet: SourceTable) -> Any:
    """Ids as text, null where empty. A table with a gap in it turns 12 into 12.0."""
    try:
        if pa.types.is_floating(values.type):
            values = pa.array(to_numpy(values), from_pandas=True).cast(pa.int64())
        text = pc.replace_substring_regex(values.cast(pa.string()), r"^(\d+)\.0$", r"\1")
    except pa.ArrowException:
        raise InputError(f"{sheet.source}: column {column.name!r} must hold text or whole numbers") from None
    return pc.if_else(pc.equal(text, ""), None, text)


def _optional_text(sheet: SourceTable, name: str) -> Any:
    column = sheet.find(name)
    return _as_text(column.values, column, sheet) if column else pa.nulls(len(sheet), pa.string())


def _unique_ids(sheet: SourceTable) -> Any:
    column = sheet.need("id", "task_id")
    ids = _as_text(column.values, column, sheet)
    sheet.refuse(column, to_numpy(ids.is_null()), "is not an id; every task needs one")
    first_rows = to_numpy(pc.index_in(ids, ids))
    if len(repeats := np.flatnonzero(first_rows != np.arange(len(ids)))):
        first = sheet.position(int(first_rows[repeats[0]]))
        sheet.fail(column, repeats[0], f"is a repeated task id, first used in {first}; ids must be unique")
    return ids


def _times(sheet: SourceTable, column: Column, inputs: InputSettings, required: bool = False) -> Floats:
    times_ms = read_times(sheet, column, TimeRules.of(inputs, unit="ms")).early_ms
    given = matches(column.values, r"\w") if column.is_text else np.zeros(len(sheet), bool)
    sheet.refuse(column, np.isnan(times_ms) & (required | given), "is not a time")
    return times_ms


def _releases(
    sheet: SourceTable, submission_ms: Floats, job_ids: Any, inputs: InputSettings, findings: Findings
) -> NDArray[np.int64]:
    release_ms = submission_ms.copy()
    if (column := sheet.find("release_time")) and inputs.schedule_from == "start":
        given_ms = _times(sheet, column, inputs)
        sheet.refuse(column, given_ms < submission_ms, "is before the task's submission_time")
        release_ms = np.fmax(given_ms, submission_ms)
    in_job = to_numpy(job_ids.is_valid())
    jobs = to_numpy(job_ids.drop_null().dictionary_encode().indices)
    latest_ms = np.zeros(len(jobs))
    np.maximum.at(latest_ms, jobs, release_ms[in_job])
    if moved := int((release_ms[in_job] < latest_ms[jobs]).sum()):
        findings.notes.append(f"{sheet.source}: {moved:,} tasks wait for the last task of their job_id")
    release_ms[in_job] = latest_ms[jobs]
    return release_ms.astype(np.int64)


def _sensitivities(sheet: SourceTable, inputs: InputSettings) -> Floats | None:
    if not (column := sheet.find("cpu_sensitivity")):
        return None
    values = numbers(sheet, column, inputs.decimal)
    sheet.refuse(column, (values < 0) | (values > 1), "is not between 0 and 1")
    return values


def _classes(sheet: SourceTable) -> Any:
    stated = pc.utf8_lower(_optional_text(sheet, "scheduling_class"))
    for row, name in enumerate(stated.to_pylist() if stated.null_count < len(stated) else []):
        if name is not None and name not in _CLASSES:
            sheet.fail(sheet.need("scheduling_class"), row, f"is no class; {suggestion(name, _CLASSES)}")
    if not (column := sheet.find("affinity")):
        return stated.fill_null("general")
    inferred = []
    for row, affinity in enumerate(column.values.to_pylist()):
        try:
            inferred.append(
                infer_class(json.loads(affinity or "{}") if isinstance(affinity, str) else affinity)
            )
        except (ValueError, RecursionError):
            sheet.fail(column, row, "is not a Kubernetes affinity in JSON")
    return pc.coalesce(stated, pa.array(inferred, pa.string()))


def _warn_of_unused_columns(sheet: SourceTable, findings: Findings) -> None:
    nothing = (None, 0, -1, [], "0", "0.0", "-1", "[]", "false", "False")
    columns = [column for name in _NOT_SIMULATED if (column := sheet.find(name))]
    if used := [column.name for column in columns if any(cell not in nothing for cell in _distinct(column))]:
        findings.warnings.append(f"{sheet.source}: the product does not simulate {listed(used, 9)}")


def _distinct(column: Column) -> list[Any]:
    nested = pa.types.is_nested(column.values.type)
    return [cell for cell in (column.values if nested else column.values.unique()).to_pylist() if cell != ""]


def _read_fragments(
    path: Path, task_ids: Any, tasks_path: Path, inputs: InputSettings, findings: Findings
) -> dict[str, Any]:
    sheet = read_sheet(path, _is_id, findings, unread=["cpu_count"])
    owners = _owners(sheet, task_ids, tasks_path)
    durations_ms = bounded(sheet, sheet.need("duration"), inputs.decimal, limits.MAX_TASK_MS, _TASK_LIMIT)
    usages_mhz = bounded(sheet, sheet.need("cpu_usage"), inputs.decimal, limits.MAX_USAGE_MHZ)
    _warn_of_unused_columns(sheet, findings)
    del sheet
    pa.default_memory_pool().release_unused()
    too_long = np.bincount(owners, durations_ms, len(task_ids)) > limits.MAX_TASK_MS
    if too_long.any():
        task = task_ids[too_long.argmax()].as_py()
        raise InputError(f"{path}: the fragments of task {task!r} last over the limit of {_TASK_LIMIT}")
    counts = np.bincount(owners, minlength=len(task_ids))
    durations_ms = np.rint(durations_ms, out=np.empty(len(owners), np.int64), casting="unsafe")
    if (owners[1:] < owners[:-1]).any():  # One column at a time, since each may take hundreds of MB.
        order = np.argsort(owners, kind="stable")
        durations_ms = durations_ms[order]
        usages_mhz = usages_mhz[order]
    return {"fragment_counts": counts, "durations_ms": durations_ms, "usages_mhz": usages_mhz}


def _owners(sheet: SourceTable, task_ids: Any, tasks_path: Path) -> NDArray[np.int32]:
    """The row in the tasks table of each fragment's task."""
    column = sheet.need("task_id", "id")
    if pa.types.is_nested(column.values.type):
        raise InputError(f"{sheet.source}: column {column.name!r} must hold text or whole numbers")
    encoded = column.values.dictionary_encode()
    rows = pc.index_in(_as_text(encoded.dictionary, column, sheet), task_ids).take(encoded.indices)
    if rows.null_count:
        sheet.refuse(column, to_numpy(rows.is_null()), f"is the id of no task in {tasks_path.name}")
    return to_numpy(rows)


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
