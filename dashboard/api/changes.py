"""Routes that change the twin. Each first refuses what the twin is known to reject."""

from pathlib import PureWindowsPath
from typing import Any, Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, ConfigDict

from ...formats.inputs.carbon import is_constant
from ...formats.inputs.scenarios import scenario_from_message
from ...formats.run.reader import Run
from ...models import limits
from ...models.errors import suggestion, validated
from ...models.inputs.records import Control, TopologyMessage
from ...models.inputs.scenario import ScenarioSpec
from ...models.outputs import results
from ...models.site.site import Site
from ...models.site.topology import FrequencyControl, Host, Topology
from ..parts.site import groups_by_host
from .common import ServedRun, topologies_of
from .publisher import REFUSALS, Publisher

router = APIRouter(tags=["Changes"], responses=REFUSALS)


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
    named = (
        isinstance(spec.carbon, str) and not is_constant(spec.carbon) and PureWindowsPath(spec.carbon).name
    )
    scenario = scenario_from_message(
        spec.model_copy(update={"carbon": None}) if named == spec.carbon else spec, None
    )
    publisher.require_stream()
    if spec.name.lower() in map(str.lower, run.scenario_names):
        raise HTTPException(409, f"a scenario named {spec.name} is already running; choose another name")
    if len(run.scenario_names) >= limits.MAX_SCENARIOS:
        raise HTTPException(409, f"a run is limited to {limits.MAX_SCENARIOS} scenarios")
    if configured := run.document(results.CONFIGURED_TOPOLOGY):
        scenario.check(Site(Topology.model_validate(configured)))
    topic = publisher.publish("scenarios", spec.name, spec.model_dump(mode="json", exclude_unset=True))
    return Receipt(status="sent", message=f"scenario {spec.name} begins with the next window", topic=topic)


@router.post("/api/controls", status_code=202)
def send_control(control: ControlBody, run: ServedRun, publisher: Publisher) -> Receipt:
    """A cap or a throttle for one host or, without `node`, for all."""
    publisher.require_stream()
    values = [control.cap_watts or control.throttle_pct or 0]
    if run.document(results.CONFIGURED_TOPOLOGY):  # Before the first window, only the twin knows its hosts.
        values = sorted({clamped(control, host) for host in hosts_named(run, control.node)})
    topic = publisher.publish("control", "datacenter", control.model_dump(mode="json", exclude_none=True))
    amount = " or ".join(f"{value:g}" for value in values)
    what = f"a cap of {amount} W" if control.cap_watts else f"a throttle of {amount} %"
    when = control.timestamp.isoformat() if control.timestamp else "the next window"
    return Receipt(
        status="sent", message=f"{what} applies to {control.node or 'all hosts'} from {when}", topic=topic
    )


def hosts_named(run: Run, node: str | None) -> list[Host]:
    """The group that a host belongs to, or all groups for None."""
    configured, _ = topologies_of(run)
    if node is None:
        return list(configured.hosts())
    by_name = groups_by_host(configured)
    if node not in by_name:
        raise HTTPException(404, f"there is no host {node[:200]!r}; {suggestion(node[:200], by_name)}")
    return [by_name[node]]


def clamped(control: Control, host: Host) -> float:
    """The cap or the throttle that the host will take."""
    if control.cap_watts:
        return (host.frequency_control or FrequencyControl()).clamp(control.cap_watts)
    return min(max(control.throttle_pct or 0, 0), 100)
