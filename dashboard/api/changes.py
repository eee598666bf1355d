"""Routes that change the twin. Each first refuses what the twin is known to reject."""

from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any, Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, ConfigDict

from ...formats.inputs.carbon import is_constant
from ...formats.inputs.price import is_constant as is_one_price
from ...formats.inputs.scenarios import scenario_from_message
from ...formats.run.reader import Run
from ...models import limits
from ...models.errors import InputError, suggestion, validated
from ...models.inputs.records import Control, TopologyMessage
from ...models.inputs.scenario import ScenarioSpec
from ...models.outputs import results
from ...models.site.site import Site
from ...models.site.topology import Host, Topology
from ..parts.controls import applied_caps
from .common import ServedRun, topologies_of
from .publisher import REFUSALS, Publisher

router = APIRouter(tags=["Changes"], responses=REFUSALS)

GPU_CAP = "gpu.set_power_cap_watts"


def _with_example(example: dict[str, Any]) -> ConfigDict:
    """A model that is only built on first use makes Pydantic warn inside FastAPI."""
    return ConfigDict(defer_build=False, json_schema_extra={"examples": [example]})


class TopologyBody(Topology):
    model_config = ConfigDict(defer_build=False)  # An example would be one click from replacing the site.


class ScenarioBody(ScenarioSpec):
    model_config = _with_example({"name": "fewer-hosts", "scale": {"count": 0.8}})


class ControlBody(Control):
    model_config = _with_example({"action": "rapl.set_power_cap_watts", "capWatts": 150})


class Receipt(BaseModel):
    status: Literal["updated", "sent"]
    message: str
    topic: str


class TopologyReceipt(Receipt):
    clusters: int
    total_hosts: int
    total_cores: int


@router.put("/api/topology")
def replace_topology(topology: TopologyBody, run: ServedRun, publisher: Publisher) -> TopologyReceipt:
    """OpenDT's route. It replaces the twin's hardware from the next window on, or from `effective_from`.

    Of a `carbonTracePath` only the file name counts, inside the stream's `--carbon-dir`.
    """
    document, spec = topology.as_written(), run.settings.twin_spec()
    validated(
        TopologyMessage, {"topology": topology, "effective_from": document.get("effective_from")}, "body"
    )
    if spec.calibration == "grid":
        from ...models.calibration.grid.candidates import check_grid

        check_grid(spec.grid, topology)
    warnings = [text for text in topology.warnings() if "'effective_from'" not in text]
    return TopologyReceipt(
        status="updated",
        message="; ".join(["the topology was sent to the twin", *warnings]),
        topic=publisher.publish("sim_topology", "datacenter", document),
        clusters=len(topology.clusters),
        total_hosts=topology.total_hosts,
        total_cores=topology.total_cores,
    )


@router.post("/api/scenarios", status_code=202)
def add_scenario(spec: ScenarioBody, run: ServedRun, publisher: Publisher) -> Receipt:
    """Takes an entry of a scenarios file, which forks from the twin's state at the next window."""
    # Only the stream knows the files in its --carbon-dir.
    files = {
        key: None
        for key, is_number in [("carbon", is_constant), ("price", is_one_price)]
        if isinstance(given := getattr(spec, key), str)
        and not is_number(given)
        and PureWindowsPath(given).name == given
    }
    scenario, members = scenario_from_message(spec.model_copy(update=files), None), spec.members()
    publisher.require_stream()
    running = [name.lower() for name in run.scenario_names]
    if taken := [member.name for member in members if member.name.lower() in running]:
        raise HTTPException(409, f"a scenario named {taken[0]} is already running; choose another name")
    if len(running) + len(members) > limits.MAX_SCENARIOS:
        raise HTTPException(409, f"a run is limited to {limits.MAX_SCENARIOS} scenarios")
    if configured := run.document(results.CONFIGURED_TOPOLOGY):
        site = Site(Topology.model_validate(configured))
        for member in members:  # Nor does anything else know the traces that a deferral would follow.
            replace(scenario, spec=member.model_copy(update={"defer": None})).check(site)
    topic = publisher.publish("scenarios", spec.name, spec.model_dump(mode="json", exclude_unset=True))
    return Receipt(status="sent", message=f"scenario {spec.name} begins with the next window", topic=topic)


@router.post("/api/controls", status_code=202)
def send_control(control: ControlBody, run: ServedRun, publisher: Publisher) -> Receipt:
    """A cap or a throttle for a `node`, a host `group` or all hosts. The action `reset` undoes them."""
    publisher.require_stream()
    # Before the first window, only the twin knows its hosts.
    hosts = hosts_named(run, control.node, control.group) if run.document(results.CONFIGURED_TOPOLOGY) else []
    whom = control.node or (f"the group {control.group}" if control.group else "all hosts")
    if control.action == GPU_CAP and hosts and not any(host.gpus for host in hosts):
        raise InputError(f"the topology gives {whom} no GPUs to cap")
    what, why = _effect(control, hosts)
    topic = publisher.publish("control", "datacenter", control.model_dump(mode="json", exclude_none=True))
    when = control.timestamp.isoformat() if control.timestamp else "the next window"
    message = f"{what} applies to {whom} from {when}" + (f", since {why}" if why else "")
    return Receipt(status="sent", message=message, topic=topic)


def _effect(control: Control, hosts: list[Host]) -> tuple[str, str | None]:
    """What the hosts will take and, where that is not what was sent, why."""
    if control.action == "reset":
        return "the topology's own cap, with no throttle,", None
    if control.cap_watts is None:
        return f"a throttle of {throttle_of(control)} %", None
    if control.action == GPU_CAP:
        return f"a cap of {control.cap_watts:g} W on each GPU", None
    caps_w, why = applied_caps(control.cap_watts, hosts)
    return f"a cap of {' or '.join(f'{cap_w:g}' for cap_w in caps_w)} W", why


def throttle_of(control: Control) -> int:
    return min(max(control.throttle_pct or 0, 0), 100)


def hosts_named(run: Run, node: str | None, group: str | None = None) -> list[Host]:
    """The group that a host belongs to, those of a name, or all."""
    configured, _ = topologies_of(run)
    if node is not None:
        by_name = configured.groups_by_host()
        if node not in by_name:
            raise HTTPException(404, f"there is no host {node[:200]!r}; {suggestion(node[:200], by_name)}")
        return [by_name[node]]
    if not (groups := [host for host in configured.hosts() if group in (None, host.name)]):
        name, known = (group or "")[:200], [host.name for host in configured.hosts()]
        raise HTTPException(404, f"there is no host group {name!r}; {suggestion(name, known)}")
    return groups
