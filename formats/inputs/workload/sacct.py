"""Slurm's accounting log, as `sacct --parsable2` writes it."""

import re
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ....config.inputs import InputSettings
from ....models import limits
from ....models.errors import InputError
from ....models.units import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from ...parsing.findings import Findings, listed
from ...parsing.numbers import numbers
from ...parsing.source_table import Column, Floats, Mask, SourceTable, matches, pc, to_numpy
from ...parsing.time_columns import TimeRules, Times, read_times, shared_date_order
from .jobs import Jobs, first_reason
from .sacct_lines import COMMAND, read_job_rows

_TIME_FIELDS = ("Submit", "Start", "End")
_NONE = r"(?i)^(|unknown|none|none assigned|\(null\)|invalid|n/a)$"
_SPAN = r"^(?:(?:(?P<days>\d+)-)?(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>\d+(?:[.,]\d+)?)$"
_SIZE = re.compile(r"(\d{1,24}(?:[.,]\d{1,9})?) ?([KMGTP]?)(?:i?B)?([cn?]?)", re.IGNORECASE)
_POWERS = {"": 0, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5}
# Slurm has not counted all CPU time of these: it was cut off, or its steps are still running.
_UNACCOUNTED = r"(?i)^(CA|TIMEOUT|TO$|NODE_FAIL|NF$|PR|OUT_OF|OOM|REQUEUE|RQ$|DEADLINE|DL$|BOOT|RUNNING|R$|S)"
_GPUS = r"(?i)gpu(:[^=,]*)?[=:]0*[1-9]|^gpu$"


def read_sacct(path: Path, head: list[str], inputs: InputSettings, findings: Findings) -> Jobs:
    sheet = read_job_rows(path, head, inputs.sacct_fields, findings)
    _require_fields(sheet)
    id_column = sheet.need("JobID", "JobIDRaw")
    sheet.refuse(id_column, ~matches(id_column.values, r"^\d"), "is not a job id")
    submission_ms, start_ms, duration_ms = _times(sheet, inputs, findings)
    cpus = _count(sheet, "cpu", "NCPUS", "AllocCPUS", "ReqCPUS")
    nodes = _count(sheet, "node", "NNodes", "AllocNodes")
    gpu_fields = filter(None, map(sheet.find, ("AllocTRES", "ReqTRES", "AllocGRES", "ReqGRES")))
    jobs = Jobs(
        ids=id_column.values,
        partitions=_text(sheet, "Partition"),
        node_lists=_node_lists(sheet),
        skip_reasons=first_reason(
            {
                "the job never started": np.isnan(start_ms),
                "the job has no run time": ~(duration_ms > 0),
                "the job had no CPUs": ~(cpus > 0),
            }
        ),
        submission_ms=np.where(np.isnan(submission_ms), start_ms, submission_ms),
        start_ms=start_ms,
        duration_ms=duration_ms,
        cpus=cpus,
        nodes=nodes,
        memory_mib=_memory_mib(sheet, cpus, nodes),
        cpu_time_ms=_cpu_time_ms(sheet),
        killed=matches(_text(sheet, "State"), _UNACCOUNTED),
        uses_gpus=np.any(
            [np.zeros(len(sheet), bool), *(matches(c.values, _GPUS) for c in gpu_fields)], axis=0
        ),
    )
    _warn_of_doubts(sheet, jobs, findings)
    timeless, repeated = np.isnan(jobs.submission_ms), _listed_again(jobs)
    sheet.set_aside(timeless, "the job has neither a submit nor a start time", findings)
    sheet.set_aside(repeated, "the same run is listed again, as happens when exports overlap", findings)
    return jobs.where(~timeless & ~repeated)


def _require_fields(sheet: SourceTable) -> None:
    for names in (
        ("Start", "Submit", "End"),
        ("Elapsed", "ElapsedRaw", "End"),
        ("NCPUS", "AllocCPUS", "AllocTRES", "ReqCPUS"),
    ):
        if not sheet.find(*names):
            raise InputError(
                f"{sheet.source}: the field {' or '.join(names)} is missing; export with `{COMMAND}`"
            )


def _text(sheet: SourceTable, name: str) -> Any:
    column = sheet.find(name)
    return column.values if column else pa.nulls(len(sheet), pa.string())


def _node_lists(sheet: SourceTable) -> Any:
    lists = _text(sheet, "NodeList")
    # Without either time, a job is taken to start at its submission, when its nodes may have been busy.
    unknown = matches(lists, _NONE) | (not sheet.find("Start", "End"))
    return pc.if_else(unknown, None, lists)


def _times(sheet: SourceTable, inputs: InputSettings, findings: Findings) -> tuple[Floats, Floats, Floats]:
    """Submission, start and run time."""
    columns = [sheet.find(name) or Column(name, pa.repeat("", len(sheet))) for name in _TIME_FIELDS]
    rules = TimeRules.of(inputs, date_order=inputs.date_order or shared_date_order(columns))
    submit, start, end = (_instants(sheet, column, rules) for column in columns)
    reading = next((times for times in (start, submit) if not np.isnan(times.early_ms).all()), end).reading
    findings.notes.append(f"{sheet.source}: a Slurm log; {reading}")
    elapsed_ms = _span_ms(sheet, "Elapsed")
    if raw := sheet.find("ElapsedRaw"):
        elapsed_ms = numbers(sheet, raw, "point").clip(max=1e18) * SECOND_MS
    if not sheet.find("Start"):
        start = _implied_starts(sheet, submit, end, elapsed_ms, findings)
    # In the hour that the clocks repeat, the end and the submission show which start is meant.
    miss_early, miss_late = (
        np.fmin(np.abs(end.early_ms - elapsed_ms - ms), np.abs(end.late_ms - elapsed_ms - ms))
        for ms in (start.early_ms, start.late_ms)
    )
    late = (miss_late < miss_early) | (start.early_ms < submit.early_ms)
    start_ms = np.where(late, start.late_ms, start.early_ms)
    end_ms = np.where(end.early_ms < start_ms, end.late_ms, end.early_ms)
    # A job that has not ended has run at least until the last time in the log.
    latest_ms = np.nanmax(np.concatenate([[0], submit.early_ms, start_ms, end_ms]))
    duration_ms = np.where(np.isnan(elapsed_ms), np.nan_to_num(end_ms, nan=latest_ms) - start_ms, elapsed_ms)
    too_long = duration_ms > limits.MAX_TASK_MS
    problem = f"makes a run that is over the limit of {limits.MAX_TASK_YEARS} years"
    sheet.refuse(sheet.need("ElapsedRaw", "Elapsed", "End"), too_long, problem)
    return submit.early_ms, start_ms, duration_ms


def _implied_starts(
    sheet: SourceTable, submit: Times, end: Times, elapsed_ms: Floats, findings: Findings
) -> Times:
    if not sheet.find("Elapsed", "ElapsedRaw"):
        raise InputError(f"{sheet.source}: the field Start is missing; export with `{COMMAND}`")
    guess = "Elapsed before its End" if sheet.find("End") else "at its submission"
    findings.warnings.append(f"{sheet.source}: it lacks the field Start, so a job is taken to start {guess}")
    start_ms = np.fmax(end.early_ms - elapsed_ms, submit.early_ms)
    return Times(start_ms, start_ms, submit.reading)


def _instants(sheet: SourceTable, column: Column, rules: TimeRules) -> Times:
    none = matches(column.values, _NONE)
    times = read_times(sheet, Column(column.name, pc.if_else(pa.array(none), "", column.values)), rules)
    sheet.refuse(column, np.isnan(times.early_ms) & ~none, "is not a time")
    unset = times.early_ms < DAY_MS  # Slurm's zero, printed as a date.
    early_ms, late_ms = (np.where(unset, np.nan, ms) for ms in (times.early_ms, times.late_ms))
    return Times(early_ms, late_ms, times.reading)


def _span_ms(sheet: SourceTable, name: str) -> Floats:
    """A field such as 1-04:48:00 or 59:59.900."""
    if not (column := sheet.find(name)):
        return np.full(len(sheet), np.nan)
    parts = pc.extract_regex(column.values, _SPAN)
    valid = to_numpy(parts.is_valid())
    sheet.refuse(
        column, ~valid & ~matches(column.values, _NONE), "is not a length of time such as 1-04:48:00"
    )
    total_ms = np.zeros(len(sheet))
    for part, unit_ms in {
        "days": DAY_MS,
        "hours": HOUR_MS,
        "minutes": MINUTE_MS,
        "seconds": SECOND_MS,
    }.items():
        digits = pc.utf8_lpad(pc.replace_substring(parts.field(part), ",", ".").fill_null(""), 1, "0")
        total_ms += to_numpy(digits.cast(pa.float64())).clip(max=1e18) * unit_ms
    return np.where(valid, total_ms, np.nan)


def _cpu_time_ms(sheet: SourceTable) -> Floats:
    if sheet.find("TotalCPU"):
        return _span_ms(sheet, "TotalCPU")
    return _span_ms(sheet, "UserCPU") + np.nan_to_num(_span_ms(sheet, "SystemCPU"))


def _each_distinct(
    sheet: SourceTable, column: Column | None, parse: Callable[[str], float], what: str
) -> Floats:
    """Parses each distinct text once: a log has few sizes and counts. `parse` raises ValueError."""
    if column is None:
        return np.full(len(sheet), np.nan)
    encoded = column.values.dictionary_encode()
    indices, values = to_numpy(encoded.indices), []
    for index, text in enumerate(encoded.dictionary.to_pylist()):
        try:
            values.append(np.nan if re.match(_NONE, text) else parse(text))
        except ValueError:
            sheet.fail(column, int((indices == index).argmax()), f"is not {what}")
    return np.array(values, float)[indices]


def _resource(sheet: SourceTable, name: str, parse: Callable[[str], float]) -> Floats:
    """One entry of a list such as `cpu=16,mem=32G,node=1`."""
    entry = re.compile(rf"(?:^|,){name}=([^,]*)")

    def parse_entry(text: str) -> float:
        return parse(found[1]) if (found := entry.search(text)) else np.nan

    return _each_distinct(sheet, sheet.find("AllocTRES"), parse_entry, "a list such as cpu=16,mem=32G")


def _count(sheet: SourceTable, resource: str, *names: str) -> Floats:
    column = sheet.find(*names)
    stated = _each_distinct(sheet, column, _parse_count, "a count")
    counts = np.where(np.isnan(stated), _resource(sheet, resource, _parse_count), stated)
    if (over := counts > limits.MAX_TASK_CORES).any():
        sheet.refuse(
            column or sheet.need("AllocTRES"), over, f"is over the limit of {limits.MAX_TASK_CORES:,}"
        )
    return counts


def _size(text: str) -> tuple[Fraction, str, str]:
    if not (size := _SIZE.fullmatch(text)):
        raise ValueError(text)
    return Fraction(size[1].replace(",", ".")), size[2].upper(), size[3].lower()


def _parse_count(text: str) -> float:
    """sacct writes 2048 as 2K, and the nodes of a waiting job as a range."""
    number, prefix, _ = _size(text.partition("-")[0])
    return round(number * 1024 ** _POWERS[prefix])


def _memory(text: str) -> tuple[float, str]:
    """MiB, and whether that is for each CPU (c), each node (n) or the job."""
    number, prefix, per = _size(text)
    mib = number * Fraction(1024) ** (_POWERS[prefix or "M"] - 2)
    for top_bit in (2**63, 2**31):  # Slurm's mark for memory per CPU, which some versions print as a size.
        if top_bit <= mib < 2 * top_bit:
            return float(mib - top_bit) if mib < 1.5 * top_bit else np.nan, "c"  # All ones: no value.
    return float(mib), per


def _memory_mib(sheet: SourceTable, cpus: Floats, nodes: Floats) -> Floats:
    column, what = sheet.find("ReqMem"), "a size such as 32G, 4000Mc or 2000Mn"
    asked = _each_distinct(sheet, column, lambda text: _memory(text)[0], what)
    per = _each_distinct(sheet, column, lambda text: "cn".find(_memory(text)[1] or "?"), what)
    asked *= np.select([per == 0, per == 1], [cpus, np.fmax(nodes, 1)], 1)
    allocated = _resource(sheet, "mem", lambda text: np.nan if _memory(text)[1] == "c" else _memory(text)[0])
    return np.where(np.isnan(allocated), asked, allocated)


def _listed_again(jobs: Jobs) -> Mask:
    """Of rows with one id, submission and start, all but the longest: a running job grows between exports."""
    codes = to_numpy(jobs.ids.dictionary_encode().indices)
    repeated = np.zeros(len(codes), bool)
    rows = np.flatnonzero(np.bincount(codes)[codes] > 1)
    keys = np.nan_to_num([jobs.start_ms[rows], jobs.submission_ms[rows], codes[rows]])
    order = np.lexsort((np.nan_to_num(jobs.duration_ms[rows]), *keys))
    repeated[rows[order[:-1]]] = (np.diff(keys[:, order]) == 0).all(axis=0)
    return repeated


def _warn_of_doubts(sheet: SourceTable, jobs: Jobs, findings: Findings) -> None:
    clusters = [name for name in _text(sheet, "Cluster").unique().to_pylist() if name]
    if len(clusters) > 1:
        findings.warnings.append(f"{sheet.source}: the clusters {listed(clusters)} are simulated as one site")
    if jobs.ran.any() and not (jobs.cpu_time_ms > 0).any():
        findings.warnings.append(
            f"{sheet.source}: no job has a TotalCPU; export that field, and without -X, which sets it to 0"
        )
