"""Power caps and throttles, one JSON object a line."""

from pathlib import Path
from typing import Any, get_args

import pyarrow as pa

from ...models.errors import InputError, suggestion, validated
from ...models.inputs.records import Control
from ...models.inputs.tables import controls_from_records
from ...models.site.topology import Host, Topology
from ..parsing.findings import Findings
from ..parsing.times import parse_time
from .json_records import read_records

_ACTIONS = get_args(Control.model_fields["action"].annotation)


def read_controls(
    path: str | Path,
    timezone: str = "UTC",
    topology: Topology | None = None,
    findings: Findings | None = None,
) -> pa.Table:
    """A sorted CONTROLS table. With a topology, unknown hosts are refused and clamped caps are named."""
    path, findings = Path(path), findings or Findings()
    by_line = read_records(
        path, lambda record, n: timed_control(record, timezone, f"{path}: line {n}"), findings
    )
    controls = {f"{path}: line {number}": control for number, control in by_line.items()}
    if not controls:
        findings.warnings.append(f"{path}: there are no controls in this file")
    if topology:
        _check_against(topology, controls, findings)
    return controls_from_records(list(controls.values())).sort_by("time_ms")


def timed_control(record: dict[str, Any], timezone: str, source: str) -> Control:
    action, time = record.get("action"), record.get("timestamp")
    if isinstance(action, str) and action not in _ACTIONS:
        raise InputError(f"{source}: unknown action {action[:80]!r}; {suggestion(action, _ACTIONS)}")
    if isinstance(time, str):
        try:
            record = record | {"timestamp": parse_time(time, timezone)}
        except InputError as error:
            raise InputError(f"{source}: timestamp: {error}") from None
    control = validated(Control, record, source)
    if control.timestamp is None:
        raise InputError(f'{source}: a control in a file needs a "timestamp", such as "2025-03-03T08:00:00Z"')
    return control


def _check_against(topology: Topology, controls: dict[str, Control], findings: Findings) -> None:
    groups, hosts = list(topology.hosts()), topology.groups_by_host()
    first_sources: dict[str, str] = {}
    for source, control in controls.items():
        if control.node is not None and control.node not in hosts:
            raise InputError(
                f"{source}: there is no host {control.node!r}; {suggestion(control.node, hosts)}"
            )
        if control.group is not None and control.group not in (names := [host.name for host in groups]):
            raise InputError(
                f"{source}: there is no host group {control.group!r}; {suggestion(control.group, names)}"
            )
        reached = (
            [hosts[control.node]] if control.node else [h for h in groups if control.group in (None, h.name)]
        )
        if control.action.startswith("gpu") and not any(host.gpus for host in reached):
            raise InputError(f"{source}: {control.node or control.group or 'the site'} has no GPUs to cap")
        for host in reached if control.action.startswith(("rapl", "dvfs")) else ():
            if warning := _surprise(control, host):
                first_sources.setdefault(warning, source)
    findings.warnings += [f"{source}: {warning}" for warning, source in first_sources.items()]


def _surprise(control: Control, host: Host) -> str | None:
    if control.cap_watts is None:
        if (asked := control.throttle_pct) is None:
            return "there is no throttlePct, which counts as 0 and lifts any throttle"
        return None if 0 <= asked <= 100 else f"the throttle of {asked} % is clamped to the range 0 to 100"
    cap_w = host.control.clamp(control.cap_watts)
    if cap_w != control.cap_watts:
        return f"the cap of {control.cap_watts:g} W is clamped to {cap_w:g} W on host group {host.name}"
    return None
