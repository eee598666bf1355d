"""The tables of a run folder. Units are W, J, g and gCO2/kWh; errors are in percent."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ..codec import stored
from ..inputs.tables import REJECTED, table_of
from ..site.learned import PLAUSIBLE

_TIME = pa.timestamp("ms", "UTC")
_TEXT, _WHOLE, _REAL, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns.items())


SAMPLES = "simulator/agg_results.parquet"
CLUSTERS = "simulator/clusters.parquet"
SERVICE = "simulator/service.parquet"
ENDED_TASKS = "simulator/tasks.parquet"
HOSTS = "simulator/hosts.parquet"
CONTROLS_APPLIED = "simulator/controls.parquet"
COMPARED_READINGS = "comparison/readings.parquet"
COMPARED_NODES = "comparison/nodes.parquet"
COMPARED_FACILITY = "comparison/facility.parquet"
WINDOWS = "comparison/windows.parquet"
ALERTS = "comparison/alerts.parquet"
CALIBRATIONS = "calibrator/agg_results.parquet"
TOPOLOGIES = "calibrator/topologies.parquet"
REJECTED_RECORDS = "rejected.parquet"
FORECASTS = "forecast/power.parquet"
JOB_RUNS = "accounting/jobs.parquet"
JOB_HOURS = "accounting/job_hours.parquet"
SITE_MINUTES = "accounting/site_minutes.parquet"
SLURM_SCALES = "accounting/slurm_scales.parquet"
# These hold the latest state, and are replaced rather than extended.
RUNNING_TASKS = "simulator/running.parquet"
NODES = "simulator/nodes.parquet"
IDLE_TAIL = "simulator/idle.parquet"
LATEST_FORECAST = "forecast/latest.parquet"
OPEN_HOUR = "accounting/open_hour.parquet"
PLAUSIBLE_CURVES = "calibrator/plausible.parquet"
SIMULATOR_TOTALS = "simulator/totals.json"
COMPARISON_TOTALS = "comparison/totals.json"
CONFIGURED_TOPOLOGY = "topology.json"
CALIBRATED_TOPOLOGY = "calibrator/topology.json"
DOCUMENTS = (SIMULATOR_TOTALS, COMPARISON_TOTALS, CONFIGURED_TOPOLOGY, CALIBRATED_TOPOLOGY)

_POWER = {"power_draw": _REAL, "energy_usage": _REAL, "carbon_intensity": _REAL, "carbon_emission": _REAL}
_NODE = {
    "timestamp": _TIME,
    "host_name": _TEXT,
    "cluster_name": _TEXT,
    "tasks_running": _WHOLE,
    "cpu_demand": _REAL,
    "cpu_utilization": _REAL,
    "power_draw": _REAL,
    "cap_watts": _REAL,
    "target_throttle_pct": _WHOLE,
    "throttle_pct": _WHOLE,
    "freq_scale": _REAL,
    "cap_saturated": _FLAG,
}
_FORECAST = _schema(
    issued=_TIME,
    timestamp=_TIME,
    power=_REAL,
    power_low=_REAL,
    power_high=_REAL,
    carbon_emission=_REAL,
    cost=_REAL,
)
# What follows from energy. Each is null where it is not known; `cost` leaves out `unpriced_kwh`.
CHARGES = ("energy_kwh", "facility_kwh", "carbon_kg", "cost", "unpriced_kwh")
_OWNERS = dict.fromkeys(["job_id", "user", "account", "partition"], _TEXT)
_USE = dict.fromkeys(["core_hours", "gpu_hours", *CHARGES, "metered_kwh", "idle_gpu_kwh"], _REAL)
_JOB_HOURS = _schema(timestamp=_TIME, start=_TIME, end=_TIME, run=_WHOLE, **_OWNERS, **_USE)

SCHEMAS = {
    SAMPLES: _schema(
        timestamp=_TIME,
        run_number=_WHOLE,
        **_POWER,
        cached=_FLAG,
        power_uncalibrated=_REAL,
        power_model=_REAL,
        power_low=_REAL,
        power_high=_REAL,
        gpu_power=_REAL,
        facility_power=_REAL,
        price=_REAL,
        cost=_REAL,
    ),
    CLUSTERS: _schema(timestamp=_TIME, run_number=_WHOLE, cluster_name=_TEXT, **_POWER),
    SERVICE: _schema(
        timestamp=_TIME,
        run_number=_WHOLE,
        tasks_total=_WHOLE,
        tasks_pending=_WHOLE,
        tasks_active=_WHOLE,
        tasks_completed=_WHOLE,
        tasks_terminated=_WHOLE,
    ),
    ENDED_TASKS: _schema(
        task_id=_TEXT,
        job_id=_TEXT,
        cpu_count=_REAL,
        submission_time=_TIME,
        release_time=_TIME,
        schedule_time=_TIME,
        finish_time=_TIME,
        task_state=_TEXT,
        reason=_TEXT,
        host_name=_TEXT,
        scheduling_class=_TEXT,
        energy_usage=_REAL,
        work_seconds=_REAL,
    ),
    HOSTS: _schema(**_NODE, energy_usage=_REAL, run_number=_WHOLE),
    CONTROLS_APPLIED: _schema(
        timestamp=_TIME, node=_TEXT, cap_watts=_REAL, throttle_pct=_WHOLE, gpu_cap_watts=_REAL
    ),
    COMPARED_READINGS: _schema(
        timestamp=_TIME,
        actual_power=_REAL,
        simulated_power=_REAL,
        run_number=_WHOLE,
        power_uncalibrated=_REAL,
        power_model=_REAL,
        power_low=_REAL,
        power_high=_REAL,
        power_unmetered=_REAL,
        stuck=_FLAG,
    ),
    COMPARED_NODES: _schema(
        timestamp=_TIME, node=_TEXT, metered_kwh=_REAL, model_kwh=_REAL, cpu_load=_REAL, metered_share=_REAL
    ),
    COMPARED_FACILITY: _schema(timestamp=_TIME, actual_power=_REAL, facility_power=_REAL, it_power=_REAL),
    WINDOWS: _schema(run_number=_WHOLE, timestamp=_TIME, mape=_REAL, bias=_REAL, readings=_WHOLE),
    ALERTS: _schema(timestamp=_TIME, end=_TIME, kind=_TEXT, message=_TEXT, node=_TEXT),
    CALIBRATIONS: _schema(
        timestamp=_TIME,
        run_number=_WHOLE,
        calibrated_property=_TEXT,
        best_value=_REAL,
        best_mape=_REAL,
        topology_changed=_FLAG,
        task_count=_WHOLE,
    ),
    TOPOLOGIES: _schema(timestamp=_TIME, run_number=_WHOLE, topology=_TEXT, source=_TEXT),
    REJECTED_RECORDS: REJECTED,
    RUNNING_TASKS: _schema(
        timestamp=_TIME,
        task_id=_TEXT,
        job_id=_TEXT,
        host_name=_TEXT,
        scheduling_class=_TEXT,
        cpu_count=_REAL,
        schedule_time=_TIME,
        work_left_seconds=_REAL,
        speed=_REAL,
        remaining_seconds=_REAL,
    ),
    NODES: _schema(**_NODE),
    IDLE_TAIL: _schema(
        timestamp=_TIME, power_draw=_REAL, carbon_per_hour=_REAL, facility_power=_REAL, cost_per_hour=_REAL
    ),
    PLAUSIBLE_CURVES: PLAUSIBLE,
    FORECASTS: _FORECAST,
    LATEST_FORECAST: _FORECAST,
    JOB_RUNS: _schema(
        **_OWNERS, nodes=_TEXT, submit=_TIME, start=_TIME, end=_TIME, state=_TEXT, **_USE, basis=_TEXT
    ),
    JOB_HOURS: _JOB_HOURS,
    OPEN_HOUR: _JOB_HOURS,
    SITE_MINUTES: _schema(
        timestamp=_TIME,
        start=_TIME,
        **dict.fromkeys([*CHARGES, "metered_kwh", *(f"hosts_{name}" for name in CHARGES)], _REAL),
    ),
    SLURM_SCALES: _schema(timestamp=_TIME, run=_WHOLE, scale=_REAL),
}
LATEST_TABLES = (RUNNING_TASKS, NODES, IDLE_TAIL, PLAUSIBLE_CURVES, LATEST_FORECAST, OPEN_HOUR)
SCENARIO_TABLES = (SAMPLES, CLUSTERS, SERVICE, ENDED_TASKS)
SITE_TABLES = tuple(path for path in SCHEMAS if path not in (*LATEST_TABLES, HOSTS))
CALIBRATOR = "calibrator"  # The `source` of a topology that the twin made itself.


@stored
@dataclass(frozen=True)
class Rows:
    """What one branch of the pipeline writes for one element. Paths are relative to `folder`."""

    sequence: int
    snapshot: bool
    appended: dict[str, pa.Table] = field(default_factory=dict)
    replaced: dict[str, Any] = field(default_factory=dict)  # Tables, and JSON documents.
    notices: list[str] = field(default_factory=list)  # For the log.
    folder: str = ""  # Within the run folder.
    first_sequence: int = 0  # Where this branch began.


class RowCollector:
    """Collects rows for the run folder's tables."""

    def __init__(self) -> None:
        self._parts: defaultdict[str, list[pa.Table]] = defaultdict(list)

    def add(self, path: str, **columns: Any) -> None:
        self.extend(path, table_of(SCHEMAS[path], **columns))

    def extend(self, path: str, table: pa.Table) -> None:
        self._parts[path].append(table)

    def tables(self) -> dict[str, pa.Table]:
        return {path: pa.concat_tables(parts) for path, parts in self._parts.items()}
