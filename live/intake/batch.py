"""What a site has sent since its previous Arrivals."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ...models.inputs.arrivals import Arrivals
from ...models.inputs.records import Consumption, Control, Job, Task
from ...models.inputs.scenario import Scenario
from ...models.inputs.tables import (
    REJECTED,
    controls_from_records,
    jobs_from_records,
    measured_from_records,
    tasks_from_records,
)
from ...models.site.learned import Learned
from ...models.site.site import SiteChange

MAX_PAYLOAD_BYTES = 16 * 1024  # Of a rejected message. Its position leads to the rest.
_OBJECT_FRAGMENTS = 20_000  # As Python objects, fragments take 15 times the memory that they do in a table.


@dataclass
class Batch:
    size: int = 0  # Bytes of the messages read.
    readings: list[Consumption] = field(default_factory=list)
    jobs: list[tuple[int, Job]] = field(default_factory=list)  # Each event's time, and its job.
    controls: list[Control] = field(default_factory=list)
    sites: list[SiteChange] = field(default_factory=list)
    scenarios: list[Scenario] = field(default_factory=list)
    learned: Learned | None = None
    _rejected: list[dict[str, str]] = field(default_factory=list)
    _tables: list[pa.Table] = field(default_factory=list)
    _tasks: list[tuple[Task, int]] = field(default_factory=list)
    _fragments: int = 0

    @property
    def has_news(self) -> bool:
        """Whether it holds something that a person may be waiting to see."""
        return bool(self.sites or self.scenarios or self._rejected)

    def add_task(self, task: Task, sequence: int) -> None:
        self._tasks.append((task, sequence))
        self._fragments += 1 + len(task.fragments)
        if self._fragments >= _OBJECT_FRAGMENTS:
            self._tabulate()

    def reject(self, topic: str, position: str, reason: str, payload: bytes) -> None:
        text = payload[:MAX_PAYLOAD_BYTES].decode(errors="backslashreplace")
        self._rejected.append({"source": topic, "position": position, "reason": reason, "payload": text})

    def arrivals(self, sequence: int, **fields: Any) -> Arrivals:
        self._tabulate()
        tables = {
            "tasks": self._tables and pa.concat_tables(self._tables).combine_chunks(),
            **(measured_from_records(self.readings) if self.readings else {}),
            "jobs": self.jobs and jobs_from_records(self.jobs),
            "controls": self.controls and controls_from_records(self.controls),
            "rejected": self._rejected and pa.Table.from_pylist(self._rejected, REJECTED),
        }
        filled = {name: table for name, table in tables.items() if isinstance(table, pa.Table)}
        return Arrivals(
            sequence, sites=self.sites, scenarios=self.scenarios, learned=self.learned, **filled, **fields
        )

    def _tabulate(self) -> None:
        if self._tasks:
            tasks, sequences = zip(*self._tasks, strict=True)
            self._tables.append(tasks_from_records(tasks, sequences))
        self._tasks, self._fragments = [], 0
