"""Reads workload messages four times faster than `WorkloadMessage`, by making no model of a fragment."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator
from typing_extensions import TypedDict  # Pydantic needs this one before Python 3.12.

from ...models import limits
from ...models.inputs.records import Task, WorkloadMessage
from ...models.inputs.tables import TASKS, tasks_from_records


class _Stretch(TypedDict):
    """The two keys of a fragment that the twin uses."""

    duration: Annotated[int, Field(ge=0, le=limits.MAX_TASK_MS)]
    cpu_usage: Annotated[float, Field(ge=0, le=limits.MAX_USAGE_MHZ)]


class WireTask(Task):
    """The message's fragments are in `profile`, and `fragments` stays empty."""

    fragments: list = Field(default_factory=list, validation_alias="(unused)", max_length=0)
    profile: list[_Stretch] = Field(default_factory=list, validation_alias="fragments")

    @model_validator(mode="after")
    def _check_profile(self) -> Self:
        if sum([stretch["duration"] for stretch in self.profile]) > limits.MAX_TASK_MS:
            raise ValueError(f"its fragments last over the limit of {limits.MAX_TASK_YEARS} years")
        return self


class WireMessage(WorkloadMessage):
    task: WireTask | None = None  # pyright: ignore[reportIncompatibleVariableOverride]


def tasks_from_wire(tasks: Sequence[WireTask], sequences: Sequence[int]) -> pa.Table:
    table = tasks_from_records(tasks, sequences)
    offsets = np.cumsum([0, *(len(task.profile) for task in tasks)])
    for column, key in (("durations_ms", "duration"), ("usages_mhz", "cpu_usage")):
        values = [stretch[key] for task in tasks for stretch in task.profile]
        lists = pa.LargeListArray.from_arrays(offsets, pa.array(values, TASKS.field(column).type.value_type))
        table = table.set_column(TASKS.get_field_index(column), column, lists)
    return table
