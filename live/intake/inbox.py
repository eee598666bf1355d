"""Reads one site's messages into a Batch, and sets aside those that cannot be used."""

import hashlib
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from ...config.kafka import Role
from ...formats.storage import Storage
from ...models import codec
from ...models.calibration.grid.candidates import check_grid
from ...models.errors import InputError, explain
from ...models.inputs.records import Control, TopologyMessage
from ...models.inputs.scenario import ScenarioSpec
from ...models.rules import TwinSpec
from ...models.site.keys import stable_json
from ...models.site.site import SiteChange
from ...models.site.topology import Topology
from ...models.units import to_ms
from .batch import Batch
from .live_site import LiveSite
from .partition_cursor import PartitionCursor, Record
from .timed_messages import timed_message
from .timekeeper import Timekeeper


class Inbox:
    def __init__(
        self,
        site: LiveSite,
        spec: TwinSpec,
        storage: Storage,
        timekeeper: Timekeeper,
        warn: Callable[[str], None],
        saved: dict[str, Any],
    ) -> None:
        self._site, self._spec, self._storage = site, spec, storage
        self._timekeeper, self._warn = timekeeper, warn
        self.batch = Batch()
        self.has_site: bool = saved.get("has_site", False)
        self._topology_digest: str | None = saved.get("topology_digest")
        self._launch_digests: list[str] = saved.get("launch_digests", [])
        self._latest_change: tuple[Role, int] | None = None  # A topology's topic, and when it was sent.
        self._take_launch_inputs()

    def saved(self) -> dict[str, Any]:
        return {
            "has_site": self.has_site,
            "topology_digest": self._topology_digest,
            "launch_digests": self._launch_digests,
        }

    def take(self, cursor: PartitionCursor, record: Record) -> None:
        payload = record.value or b""
        self.batch.size += len(payload)
        try:
            self._take_payload(cursor, record, payload)
        except ValidationError as error:
            self._reject(cursor, record.offset, explain(error), payload)
        except InputError as error:
            self._reject(cursor, record.offset, str(error), payload)

    def hand_over(self) -> Batch:
        """What has gathered. A new batch takes its place."""
        batch, self.batch = self.batch, Batch()
        return batch

    def _take_payload(self, cursor: PartitionCursor, record: Record, payload: bytes) -> None:
        match cursor.role:
            case "workload" | "power":
                self._timekeeper.take(cursor, timed_message(cursor.role, record.offset, payload), self.batch)
            case "topology":
                message = TopologyMessage.model_validate_json(payload)
                # Only a change of the real site may replace a what-if from `sim.topology`.
                if (digest := _digest(message.topology)) != self._topology_digest:
                    self._take_topology(cursor, record, message)
                    self._topology_digest = digest
            case "sim_topology":
                self._take_topology(cursor, record, _wrapped(Topology.model_validate_json(payload)))
            case "control":
                self.batch.controls.append(Control.model_validate_json(payload))
            case _:
                spec = ScenarioSpec.model_validate_json(payload)
                self.batch.scenarios.append(self._site.scenario_of(spec, self._storage))

    def _take_topology(self, cursor: PartitionCursor, record: Record, message: TopologyMessage) -> None:
        topology = message.topology
        effective_ms = to_ms(message.effective_from) if message.effective_from else None
        if self._spec.calibration == "grid":
            check_grid(self._spec.grid, topology)
        site = self._site.site_of(topology, self._storage)
        if effective_ms is None:
            if self._is_superseded(cursor, record):
                return
            self._latest_change = cursor.role, record.timestamp
        if len(site.carbon) < len(topology.clusters):
            self._warn(f"{cursor.topic}: a cluster has no carbon trace; give --carbon or --carbon-dir")
        self.batch.sites.append(SiteChange(site, effective_ms, cursor.topic))
        self.has_site = True

    def _is_superseded(self, cursor: PartitionCursor, record: Record) -> bool:
        """Whether the other topic's latest topology was sent after this one, though it was read before.

        Only a backlog is read out of order. Past it, a sender with a slow clock must not lose its changes.
        """
        if self._latest_change is None or record.offset >= cursor.backlog_end:
            return False
        role, sent_ms = self._latest_change
        return role != cursor.role and record.timestamp < sent_ms

    def _reject(self, cursor: PartitionCursor, offset: int, reason: str, payload: bytes) -> None:
        self.batch.reject(cursor.topic, cursor.position(offset), reason, payload)

    def _take_launch_inputs(self) -> None:
        """A restart with the same files changes nothing. A new topology or scenario joins the run."""
        site, known = self._site.site, self._launch_digests
        self._launch_digests = [_digest(item) for item in (site, *self._site.scenarios) if item]
        self.batch.scenarios += [item for item in self._site.scenarios if _digest(item) not in known]
        self.batch.learned = self._site.learned
        if site and _digest(site) not in known:
            self.batch.sites.append(SiteChange(site))
            self._topology_digest = self._topology_digest or _digest(site.topology)
            self.has_site = True


def _wrapped(bare: Topology) -> TopologyMessage:
    """`sim.topology` has no wrapper, so `effective_from` stands beside `clusters`."""
    document = bare.as_written()
    effective_from = document.pop("effective_from", None)
    return TopologyMessage.model_validate({"topology": document, "effective_from": effective_from})


def _digest(item: Any) -> str:
    """A topology's is the same in every release. Of the others, a repeat changes nothing downstream."""
    content = stable_json(item).encode() if isinstance(item, Topology) else codec.encode(item)
    return hashlib.sha256(content).hexdigest()[:16]
