"""Joulie's JSONL trace: jobs as amounts of work, with Kubernetes requests and affinity."""

import math
import re
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ....config.inputs import InputSettings
from ....models import limits
from ....models.errors import InputError, validated
from ....models.inputs.affinity import infer_class
from ....models.inputs.tables import tasks_table
from ....models.units import SECOND_MS, to_iso, to_ms
from ...parsing.findings import Findings, counted
from ..json_records import read_records
from .hosts import Hosts
from .jobs import TOO_MANY_CORES

START_MS = to_ms(datetime(2026, 1, 1, tzinfo=UTC))  # A trace has only offsets.
_DEFAULT_UNITS = 1000.0
_NO_JOB = 'it lacks "type": "job" or a jobId'
_QUANTITY = re.compile(r"\s*\+?((?:\d{1,18}\.?\d{0,18}|\.\d{1,18})(?:[eE][-+]?\d)?)([numk]?)\s*", re.ASCII)
_SCALES = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3}


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        return (
            {key: value for key, value in data.items() if value is not None}
            if isinstance(data, dict)
            else data
        )


class _Pod(_Part):
    requests: dict[str, Any] = Field(default_factory=dict)
    affinity: Any = None


class _Work(_Part):
    cpu_units: float = Field(default=_DEFAULT_UNITS, alias="cpuUnits")
    gpu_units: float = Field(default=0, alias="gpuUnits")


class _Sensitivity(_Part):
    cpu: float = 1.0


class _Job(_Part):
    id: str = Field(alias="jobId")
    offset_s: float = Field(default=0, alias="submitTimeOffsetSec", le=limits.MAX_SPAN_MS / SECOND_MS)
    pod: _Pod = Field(default_factory=_Pod, alias="podTemplate")
    work: _Work = Field(default_factory=_Work)
    sensitivity: _Sensitivity = Field(default_factory=_Sensitivity)

    @property
    def requested_cores(self) -> Fraction | None:
        """None for what Joulie does not read: a JSON number, or text that is no positive quantity."""
        request = self.pod.requests.get("cpu", "1")
        found = _QUANTITY.fullmatch(request) if isinstance(request, str) else None
        return (Fraction(found[1]) * Fraction(10) ** _SCALES[found[2]] or None) if found else None

    @property
    def cores(self) -> Fraction:
        return self.requested_cores or Fraction(1)


def read_joulie(path: Path, inputs: InputSettings, hosts: Hosts, findings: Findings) -> pa.Table:
    timed = _read_jobs(path, inputs.base_speed_per_core, findings)
    jobs = {line: job for line, (job, _) in timed.items()}
    cores, durations_ms = [job.cores for job in jobs.values()], [ms for _, ms in timed.values()]
    findings.notes.append(
        f"{path}: a Joulie trace, taken to begin at {to_iso(START_MS)}, at {inputs.base_speed_per_core:g} "
        "work units a core-second (--base-speed-per-core)"
    )
    doubts = {
        'requests.cpu is no quantity in quotes such as "500m", so it counts as 1 core, as in Joulie': [
            line for line, job in jobs.items() if job.requested_cores is None
        ],
        f"work.cpuUnits is not above 0, so it counts as {_DEFAULT_UNITS:g}, as in Joulie": [
            line for line, job in jobs.items() if job.work.cpu_units <= 0
        ],
        "GPU work is not simulated": [line for line, job in jobs.items() if job.work.gpu_units > 0],
    }
    for doubt, lines in doubts.items():
        if lines:
            findings.warnings.append(
                f"{path}: {counted(len(lines), 'job')}, from line {lines[0]} on: {doubt}"
            )
    core_mhz = hosts.mean_core_mhz(None, findings)
    return tasks_table(
        task_id=[job.id for job in jobs.values()],
        submission_ms=[START_MS + round(max(job.offset_s, 0) * SECOND_MS) for job in jobs.values()],
        cpu_count=[float(each) for each in cores],
        cpu_sensitivity=[min(max(job.sensitivity.cpu, 0.0), 1.0) for job in jobs.values()],
        scheduling_class=[infer_class(job.pod.affinity) for job in jobs.values()],
        fragment_counts=[1] * len(jobs),
        durations_ms=durations_ms,
        usages_mhz=[float(each) * core_mhz for each in cores],
    )


def _read_jobs(path: Path, units_a_core_second: float, findings: Findings) -> dict[int, tuple[_Job, int]]:
    """Each job and its duration, by line."""
    lines_of_ids: dict[str, int] = {}
    unusable: dict[str, dict[str, str]] = {_NO_JOB: {}, TOO_MANY_CORES: {}}

    def timed_job(record: dict[str, Any], line: int) -> tuple[_Job, int] | None:
        source = f"{path}: line {line}"
        is_job = str(record.get("type")).strip().lower() == "job" and record.get("jobId") not in (None, "")
        job = validated(_Job, record, source) if is_job else None
        if job is None or job.cores > limits.MAX_JOB_CORES:
            unusable[TOO_MANY_CORES if job else _NO_JOB][f"line {line}"] = ascii(record)[:1000]
            return None
        if lines_of_ids.setdefault(job.id, line) != line:
            raise InputError(f"{source}: jobId {job.id!r} is already used in line {lines_of_ids[job.id]}")
        return job, _duration_ms(job, units_a_core_second, source)

    jobs = {line: job for line, job in read_records(path, timed_job, findings).items() if job}
    if not (jobs or unusable[TOO_MANY_CORES]):
        raise InputError(f'{path}: no line is a Joulie job, which has "type": "job" and a "jobId"')
    for reason, records in unusable.items():
        findings.set_aside(str(path), reason, list(records), list(records.values()))
    return jobs


def _duration_ms(job: _Job, units_a_core_second: float, source: str) -> int:
    # Fractions of the decimals as written, so that 300 units on 100m are 3,000 s and not 1 ms more.
    units = Fraction(str(job.work.cpu_units if job.work.cpu_units > 0 else _DEFAULT_UNITS))
    duration_ms = math.ceil(units / (job.cores * Fraction(str(units_a_core_second))) * SECOND_MS)
    if duration_ms > limits.MAX_TASK_MS:
        raise InputError(f"{source}: the job's work lasts over the limit of {limits.MAX_TASK_YEARS} years")
    return duration_ms
