"""Plays a recorded datacenter into Kafka, as OpenDT's dc-mock does."""

import heapq
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...config.kafka import ROLES, Role, checked_prefix
from ...config.settings import Settings
from ...formats.inputs.load import Inputs
from ...formats.inputs.workload.folder import Workload
from ...live import messages
from ...live.kafka.broker import Broker
from ...live.kafka.sender import Sender
from ...models import limits
from ...models.errors import InputError
from ...models.inputs.tables import fragments_of
from ...models.units import MINUTE_MS, SECOND_MS
from .options import Config, resolve_settings
from .progress import Progress, unseen
from .remote_inputs import fetch_inputs

_ENVELOPE_BYTES = 1024  # Kafka's limit also covers a message's key and headers.


class Event(NamedTuple):
    time_ms: int
    role: Role
    key: str | None
    value: bytes
    partition: int | None = None  # Chosen by the key, if None.


@dataclass(frozen=True)
class Replay:
    """A workload that was read and checked, and can now be sent."""

    inputs: Inputs
    broker: Broker
    topic_prefix: str = ""

    @property
    def span_ms(self) -> tuple[int, int]:
        """From the first heartbeat to the last release, reading or load."""
        inputs = self.inputs
        measured = inputs.loads, inputs.readings, inputs.gpu_loads, inputs.gpu_readings
        columns = inputs.tasks["release_ms"], *(table["time_ms"] for table in measured)
        given = [times_ms for times_ms in columns if len(times_ms)]
        return given[0][0].as_py() // MINUTE_MS * MINUTE_MS, max(times_ms[-1].as_py() for times_ms in given)

    def implied_flags(self, given: Settings) -> list[str]:
        """What a scheduler log adds to the settings, which no message can carry."""
        implied, given_ = (
            each.services.simulator.model_dump(mode="json") for each in (self.inputs.settings, given)
        )
        return [f"--{key}={value}" for key, value in implied.items() if value != given_[key]]

    def run(self, progress: Progress = unseen) -> None:
        """Creates the topics and sends everything, then the end marker."""
        self._refuse_large_tasks()
        self.create_topics()
        first_ms, last_ms = self.span_ms
        speed = self.inputs.settings.global_.speed_factor
        with Sender(self.broker, self.topic_prefix, linger_ms=5) as sender:
            self.send_setup(sender)
            began, shown = time.monotonic(), -1.0
            for event in self.events(sender.partitions("workload")):
                wait = (event.time_ms - first_ms) / SECOND_MS / speed - (time.monotonic() - began)
                if speed > 0 and wait > 0:
                    time.sleep(wait)
                sender.send(event.role, event.value, event.key, event.partition)
                share = (event.time_ms - first_ms) / max(last_ms - first_ms, 1)
                if share >= shown + 0.001:
                    progress("Sending", shown := share)
            self.send_end(sender)
        progress("Done", 1)

    def create_topics(self) -> None:
        self.broker.create_topics(self.broker.settings.topic(role, self.topic_prefix) for role in ROLES)

    def events(self, partitions: list[int]) -> Iterator[Event]:
        """In time order. At equal times, readings and loads come first, then heartbeats, then tasks."""
        inputs, (first_ms, last_ms) = self.inputs, self.span_ms
        step_ms = self.inputs.settings.services.dc_mock.heartbeat_frequency_minutes * MINUTE_MS
        # One partition keeps the meter's series in order.
        measured = [
            (Event(time_ms, "power", None, value, 0) for time_ms, value in sent)
            for sent in (
                messages.reading_messages(inputs.readings),
                *map(messages.load_messages, [inputs.loads, inputs.gpu_loads, inputs.gpu_readings]),
                messages.facility_messages(inputs.facility),
            )
        ]
        heartbeats = (
            Event(time_ms, "workload", "heartbeat", messages.heartbeat_message(time_ms), partition)
            for time_ms in range(first_ms, last_ms + 1, step_ms)
            for partition in partitions
        )
        tasks = (
            Event(time_ms, "workload", task_id, value)
            for time_ms, task_id, value in messages.task_messages(self.inputs.tasks, self._core_mhz)
        )
        return heapq.merge(*measured, heartbeats, tasks, key=lambda event: event.time_ms)

    @property
    def _core_mhz(self) -> float:
        return next(self.inputs.site.topology.hosts()).cpu.core_speed

    def send_setup(self, sender: Sender) -> None:
        """Controls carry their own times, so sending them first changes nothing but makes none late."""
        topology = messages.topology_message(self.inputs.site.topology, round(time.time() * SECOND_MS))
        sender.send("topology", topology, "datacenter")
        for control in messages.control_messages(self.inputs.controls):
            sender.send("control", control, partition=0)
        sender.flush()

    def send_end(self, sender: Sender) -> None:
        sender.flush()  # Whoever sees a marker finds all the rest on the broker.
        marker = messages.heartbeat_message(self.span_ms[1], end_of_input=True)
        for partition in sender.partitions("workload"):
            sender.send("workload", marker, "heartbeat", partition)
        sender.flush()

    def _refuse_large_tasks(self) -> None:
        tasks = self.inputs.tasks
        counts = np.diff(fragments_of(tasks)[0])
        most_bytes = counts * (np.array([len(name) for name in tasks["task_id"].to_pylist()]) * 6 + 140)
        suspects = tasks.filter(most_bytes > limits.MAX_MESSAGE_BYTES // 2)
        for _, task_id, value in messages.task_messages(suspects, self._core_mhz):
            if len(value) + _ENVELOPE_BYTES > limits.MAX_MESSAGE_BYTES:
                raise InputError(
                    f"task {task_id!r} makes a message of {len(value) / 2**20:.1f} MB, over the limit of "
                    f"{limits.MAX_MESSAGE_BYTES // 2**20} MB; give it fewer, longer fragments"
                )


def prepare_replay(
    workload: Workload, bootstrap_servers: str, topic_prefix: str, settings: Settings
) -> Replay:
    broker = Broker(bootstrap_servers, settings.kafka)
    return Replay(fetch_inputs(workload, settings), broker, checked_prefix(topic_prefix))


def replay(
    workload: Workload,
    bootstrap_servers: str,
    *,
    topic_prefix: str = "",
    config: Config = None,
    **options: Any,
) -> None:
    """Sends a workload to Kafka. `options` are the command's flags, such as `speed_factor=-1`."""
    prepare_replay(workload, bootstrap_servers, topic_prefix, resolve_settings(config, **options)).run()
