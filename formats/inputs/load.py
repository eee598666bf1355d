"""Everything that one site's files hold, read and checked."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...config.given_table import source_of
from ...config.settings import Settings
from ...models import limits
from ...models.errors import InputError
from ...models.inputs.scenario import Scenario
from ...models.inputs.tables import CONTROLS, LOADS, READINGS, REJECTED
from ...models.site.hostlist import NodeIndex
from ...models.site.properties import require_property
from ...models.site.site import Site
from ...models.site.topology import Topology
from ...models.units import DAY_MS, MINUTE_MS, SECOND_MS, to_datetime, to_ms
from ..parsing.findings import Findings
from ..parsing.source_table import pc
from ..parsing.times import zone_named
from .controls import read_controls
from .extent import Extent
from .power.cpu_load import read_load
from .power.meter import read_power
from .review import Span, between, review_carbon, review_controls, review_meter, review_tasks, span_of
from .scenarios import load_scenarios
from .site import boundless_site, load_site
from .workload.folder import Folder, open_folder
from .workload.sources import read_tasks


@dataclass(frozen=True)
class Inputs:
    """One site's files as tables, with what was assumed and what looks wrong."""

    name: str
    settings: Settings  # With the defaults that this kind of workload brings, such as a log's policy.
    site: Site
    tasks: pa.Table  # TASKS, sorted by release and then sequence. Not yet trimmed to start and end.
    readings: pa.Table  # READINGS, sorted, one row a time. Not yet trimmed.
    controls: pa.Table  # CONTROLS, sorted.
    rejected: pa.Table  # REJECTED
    scenarios: list[Scenario] = field(default_factory=list)
    distant_readings: pa.Table | None = None  # A meter that is left out, being from another time.
    files: dict[str, str] = field(default_factory=dict)  # What was read, by role, for metadata.json.
    facts: dict[str, Any] = field(default_factory=dict)  # Added to summary.json.
    notes: list[str] = field(default_factory=list)  # What was assumed.
    warnings: list[str] = field(default_factory=list)
    loads: pa.Table = field(default_factory=LOADS.empty_table)  # LOADS, sorted, one row a time.


def load_inputs(workload: str | Path, settings: Settings, *, needs_topology: bool = True) -> Inputs:
    """Reads and checks a workload and the files that go with it. Bad input raises InputError.

    Unless `needs_topology`, files without one are read for a site that fits anything. That is no site to run.
    """
    path, inputs = Path(workload), settings.inputs
    zone_named(inputs.timezone)
    if not os.path.exists(path):
        raise InputError(f"{path}: there is no such file or folder")
    folder = open_folder(path) if path.is_dir() else Folder()
    findings = Findings(files={"workload": str(path)})
    if needs_topology or inputs.topology or folder.topology or inputs.controls or inputs.scenarios:
        site = _read_site(path, folder, settings, findings)
    else:
        site = boundless_site(inputs.carbon or folder.carbon, inputs, findings)
        findings.warnings.append("a run needs --topology FILE; `shadowatt init` writes one")
    scenarios = _read_scenarios(site, folder, settings, findings)
    controls = CONTROLS.empty_table()
    if inputs.controls:
        findings.files["controls"] = inputs.controls
        controls = read_controls(inputs.controls, inputs.timezone, site.topology, findings)
    tasks, is_log = read_tasks(path, folder, site.topology, inputs, findings)
    if not len(tasks):
        raise InputError(f"{folder.tasks or path}: there are no tasks in it")
    tasks = _sorted(tasks)
    extent = Extent.of(tasks)
    metered, loads = _read_measured(tasks, folder, site.topology, settings, findings)
    findings.warnings += review_tasks(
        tasks, extent, site.topology, findings.facts.get("recorded_starts", False)
    )
    findings.warnings += review_meter(metered, extent, site.topology)
    readings = _unless_far_from(metered, extent.span_ms, settings, findings)
    if is_log:
        settings = _with_log_defaults(settings, extent.span_ms, readings, findings)
    hosts = site.topology.total_hosts if "topology" in findings.files else 0
    run_ms = _run_span(extent, readings, settings, hosts, str(path))
    findings.warnings += [*review_carbon(site, run_ms), *review_controls(controls, run_ms)]
    pa.default_memory_pool().release_unused()
    return Inputs(
        name=_site_name(path),
        settings=settings,
        site=site,
        tasks=tasks,
        readings=readings,
        loads=loads,
        controls=controls,
        rejected=pa.concat_tables([REJECTED.empty_table(), *findings.rejected]),
        scenarios=scenarios,
        distant_readings=metered if len(metered) > len(readings) else None,
        files=findings.files,
        facts=findings.facts,
        notes=list(dict.fromkeys(findings.notes)),
        warnings=list(dict.fromkeys(findings.warnings)),
    )


def _site_name(path: Path) -> str:
    name = os.path.basename(os.path.abspath(path))
    return name if path.is_dir() else re.sub(r"(?i)(?<=.)\.\w+(\.(gz|bz2|xz))?$", "", name)


def _read_site(path: Path, folder: Folder, settings: Settings, findings: Findings) -> Site:
    topology = settings.inputs.topology or folder.topology
    if not topology:
        raise InputError(f"{path}: there is no topology; give --topology FILE (`shadowatt init` writes one)")
    findings.files["topology"] = str(topology)
    site = load_site(topology, settings, folder.path, folder.carbon, findings)
    if settings.calibration == "grid":
        for host in site.topology.hosts():
            require_property(
                host, settings.services.calibrator.calibrated_property, f"{topology}: calibrated_property"
            )
    return site


def _read_scenarios(site: Site, folder: Folder, settings: Settings, findings: Findings) -> list[Scenario]:
    if not (path := settings.inputs.scenarios):
        return []
    findings.files["scenarios"] = path
    scenarios = load_scenarios(path, settings, findings, folder.path)
    for scenario in scenarios:
        try:
            scenario.check(site)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return scenarios


def _sorted(tasks: pa.Table) -> pa.Table:
    """Arrow's sort is stable, so ties keep file order."""
    return tasks if np.all(np.diff(tasks["release_ms"].to_numpy()) >= 0) else tasks.sort_by("release_ms")


def _read_measured(
    tasks: pa.Table, folder: Folder, topology: Topology, settings: Settings, findings: Findings
) -> tuple[pa.Table, pa.Table]:
    """The READINGS and the LOADS."""
    inputs, readings, loads = settings.inputs, READINGS.empty_table(), LOADS.empty_table()
    given_ms = inputs.consumption_offset_ms
    offset_ms = folder.consumption_offset_ms if given_ms is None else given_ms
    origin_ms = pc.min(tasks["submission_ms"]).as_py() + offset_ms
    if path := inputs.power or folder.consumption:
        findings.files["power"] = str(path)
        hosts = NodeIndex(topology.host_names()) if topology.has_names else None
        readings = read_power(source_of(path), inputs, origin_ms, findings, hosts)
    if inputs.load and "topology" in findings.files:
        findings.files["load"] = str(inputs.load)
        loads = read_load(
            source_of(inputs.load), inputs, origin_ms, findings, NodeIndex(topology.host_names())
        )
    return readings, loads


def _unless_far_from(readings: pa.Table, work_ms: Span, settings: Settings, findings: Findings) -> pa.Table:
    """A run lasts until its last reading, so a meter from another season would add months of idling."""
    if not len(readings):
        return readings
    meter_ms = span_of(readings)
    gap_ms = max(meter_ms[0] - work_ms[1], work_ms[0] - meter_ms[1])
    far = gap_ms > DAY_MS and not (settings.services.simulator.start or settings.services.simulator.end)
    if gap_ms > 0:
        findings.warnings.append(
            f"the power readings ({between(meter_ms)}) do not overlap the workload ({between(work_ms)})"
            f"{f', so all {len(readings):,} are left out' if far else ''}; check the dates and --timezone"
        )
    return READINGS.empty_table() if far else readings


def _with_log_defaults(settings: Settings, work_ms: Span, readings: pa.Table, findings: Findings) -> Settings:
    simulator = settings.services.simulator
    # Spreading small jobs over all hosts would keep whole-node jobs waiting for hours.
    settings = settings.with_options(
        policy=simulator.policy or "ProvisionedCoresInv", queueing=simulator.queueing or "backfill"
    )
    if not len(readings):
        return settings
    meter_ms = span_of(readings)
    start = simulator.start or to_datetime(max(work_ms[0], meter_ms[0]) // MINUTE_MS * MINUTE_MS)
    end = simulator.end or to_datetime(min(work_ms[1], meter_ms[1]))
    if start >= end or meter_ms[0] > work_ms[1] or work_ms[0] > meter_ms[1]:
        return settings
    if not (simulator.start or simulator.end):
        shared = between((to_ms(start), to_ms(end)))
        findings.notes.append(f"the run covers the span that the log and the meter share: {shared}")
    return settings.with_options(start=start, end=end)


def _run_span(extent: Extent, readings: pa.Table, settings: Settings, hosts: int, source: str) -> Span:
    """The run's span if no task waits. One past the limits is refused."""
    simulator = settings.services.simulator
    first_ms = to_ms(simulator.start) if simulator.start else int(extent.begin_ms.min())
    last_ms = max(int(extent.end_ms.max()), span_of(readings)[1] if len(readings) else 0)
    last_ms = min(last_ms, to_ms(simulator.end)) if simulator.end else last_ms
    if last_ms < first_ms:
        raise InputError(
            f"{source}: --start and --end leave nothing of the workload, "
            f"which is from {between(extent.span_ms)}"
        )
    run = f"{source}: the run from {between((first_ms, last_ms))}"
    if last_ms - first_ms > limits.MAX_SPAN_MS or last_ms > limits.MAX_TIME_MS:
        raise InputError(
            f"{run} is over the limit of {limits.MAX_SPAN_YEARS} years, or ends after 2200; "
            "correct the stray time, or give --start and --end"
        )
    if (samples := (last_ms - first_ms) // (simulator.sample_seconds * SECOND_MS)) > limits.MAX_SAMPLES:
        raise InputError(
            f"{run} has {samples:,} samples, which is over the limit of {limits.MAX_SAMPLES:,}; "
            "raise --sample-seconds, or give --start and --end"
        )
    if simulator.hosts_table and samples * hosts > limits.MAX_HOST_ROWS:
        raise InputError(
            f"{run} gives a hosts table of {samples * hosts:,} rows, which is over the limit of "
            f"{limits.MAX_HOST_ROWS:,}; raise --sample-seconds, or leave out --hosts-table"
        )
    return first_ms, last_ms
