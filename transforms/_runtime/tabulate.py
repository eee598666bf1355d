"""Single records to tables, before they cross to the worker that has the twin."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindow
from apache_beam.utils.timestamp import MAX_TIMESTAMP
from apache_beam.utils.windowed_value import WindowedValue

from ...live.intake.batch import Batch
from ...models.errors import InputError
from ...models.inputs.records import Consumption, Task, WorkloadMessage
from ...models.units import to_ms

_BATCH_VALUES = 200_000  # Records, fragments and nodes' values.


class Tabulate(beam.DoFn):
    """Gathers a bundle's records into Arrivals, each stamped as its earliest, so that none becomes late."""

    def start_bundle(self) -> None:
        self._batch, self._values, self._earliest = Batch(), 0, MAX_TIMESTAMP

    def process(self, record: Any, timestamp: Any = beam.DoFn.TimestampParam) -> Iterator[Any]:
        if isinstance(record, WorkloadMessage):
            if record.message_type == "task" and record.task:  # Beam's watermark does a heartbeat's work.
                self._add_task(record.task, record.sequence or 0)
            elif record.message_type == "job" and record.job:
                self._batch.jobs.append((to_ms(record.timestamp), record.job))
                self._values += 1
        elif isinstance(record, Task):
            self._add_task(record, 0)
        elif isinstance(record, Consumption):
            self._batch.readings.append(record)
            self._values += 1 + len(record.nodes or ()) + len(record.cpu_load or ())
        else:
            raise InputError(
                f"PredictPower takes Task and Consumption records, not {type(record).__name__}; "
                "make them with Task.model_validate and Consumption.model_validate"
            )
        self._earliest = min(self._earliest, timestamp)
        if self._values >= _BATCH_VALUES:
            yield from self.finish_bundle()

    def finish_bundle(self) -> Any:
        if self._values:
            yield WindowedValue(("site", self._batch.arrivals(0)), self._earliest, (GlobalWindow(),))
        self.start_bundle()

    def _add_task(self, task: Task, sequence: int) -> None:
        self._batch.add_task(task, sequence)
        self._values += 1 + len(task.fragments)
