"""Lets into a Batch those messages of the workload and the meter whose time can be believed."""

import time
from collections.abc import Callable, Iterable

from ...config.settings import Settings
from ...models.errors import InputError
from ...models.inputs.records import Consumption, WorkloadMessage
from ...models.units import MINUTE_MS, SECOND_MS
from ...models.windowing.jumps import Timed, Verdict, clock_refusal
from ...models.windowing.watermark import Watermark, latest
from .batch import Batch
from .partition_cursor import PartitionCursor


class Timekeeper:
    """Each message that it accepts also moves its cursor's place in event time."""

    def __init__(self, settings: Settings, watermark: Watermark, warn: Callable[[str], None]) -> None:
        heartbeat_minutes = settings.services.dc_mock.heartbeat_frequency_minutes
        self._skew_ms = max(settings.kafka.max_clock_skew_minutes, 2 * heartbeat_minutes) * MINUTE_MS
        self._watermark, self._warn = watermark, warn

    def take(self, cursor: PartitionCursor, timed: Timed, batch: Batch) -> None:
        if cursor.role == "workload" and timed.message.message_type == "heartbeat":
            cursor.progress.ended = timed.message.end_of_input
        if cursor.progress.ended and cursor.progress.latest_ms is None and not cursor.guard.held:
            return  # An end marker alone, as at a site that sends only loads, says nothing of the time.
        known_ms = self._known_ms(cursor, timed)
        self._check_clock(cursor, timed, known_ms)
        self._settle(cursor, cursor.guard.offer(timed, known_ms), batch)

    def review_held(self, cursor: PartitionCursor, batch: Batch) -> None:
        if cursor.guard.held:
            self._settle(cursor, cursor.guard.review(self._known_ms(cursor, cursor.guard.held[0])), batch)

    def give_up_held(self, cursor: PartitionCursor, batch: Batch) -> None:
        self._settle(cursor, cursor.guard.give_up(), batch)

    def _check_clock(self, cursor: PartitionCursor, timed: Timed, known_ms: int | None) -> None:
        if known_ms is None:  # Then even the meter's time tells that the site is not in the future.
            known_ms = latest(part.latest_ms for part in self._watermark.meter.values())
        if reason := clock_refusal(timed.time_ms, known_ms, round(time.time() * SECOND_MS), self._skew_ms):
            self._warn(
                f"{cursor.topic}: messages from the future are set aside; correct their sender's clock or "
                "time zone, or raise kafka.max_clock_skew_minutes"
            )
            raise InputError(reason)

    def _known_ms(self, cursor: PartitionCursor, timed: Timed) -> int | None:
        """A heartbeat answers to its own partition, since in a backlog another may be days ahead."""
        own_ms = cursor.progress.latest_ms
        if own_ms is not None and getattr(timed.message, "message_type", None) == "heartbeat":
            return own_ms
        return latest([own_ms, *(part.latest_ms for part in self._watermark.workload.values())])

    def _settle(self, cursor: PartitionCursor, verdicts: Iterable[Verdict], batch: Batch) -> None:
        for timed, refusal in verdicts:
            if refusal:
                batch.reject(cursor.topic, cursor.position(timed.offset), refusal, timed.payload)
            elif cursor.role == "power":
                self._accept_reading(cursor, timed, batch)
            else:
                self._accept_workload(cursor, timed, batch)

    def _accept_reading(self, cursor: PartitionCursor, timed: Timed, batch: Batch) -> None:
        reading: Consumption = timed.message
        batch.readings.append(reading)
        if reading.cpu_load:
            self._watermark.saw_load(timed.time_ms)
        cursor.progress.by_node |= bool(reading.nodes or reading.cpu_load or not reading.is_reading)
        cursor.progress.saw(timed.time_ms, promise=True)

    def _accept_workload(self, cursor: PartitionCursor, timed: Timed, batch: Batch) -> None:
        message: WorkloadMessage = timed.message
        task = message.task if message.message_type == "task" else None
        if task:
            in_arrival_order = timed.offset * 2**16 + cursor.partition
            batch.add_task(task, in_arrival_order if message.sequence is None else message.sequence)
        elif message.job and message.message_type == "job":
            batch.jobs.append((timed.time_ms, message.job))
        self._watermark.saw_workload(timed.time_ms)
        cursor.progress.saw(timed.time_ms, promise=message.message_type == "heartbeat")
