"""Reads the messages that carry event time: those of the workload and the meter."""

from typing import Annotated, Any

import msgspec

from ...config.kafka import Role
from ...models import limits
from ...models.errors import InputError
from ...models.inputs.records import Consumption, WorkloadMessage
from ...models.units import DAY_MS, to_ms
from ...models.windowing.jumps import Timed
from ..messages import MAX_NOTICE_DAYS


class _Fragment(msgspec.Struct, gc=False):
    """What the twin uses of a `Fragment`. These are nearly all of the input, and too many for Pydantic."""

    duration: Annotated[int, msgspec.Meta(ge=0, le=limits.MAX_TASK_MS)]
    cpu_usage: Annotated[float, msgspec.Meta(ge=0, le=limits.MAX_USAGE_MHZ)]


_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_FRAGMENTS = msgspec.json.Decoder(list[_Fragment], strict=False)


def timed_message(role: Role, offset: int, payload: bytes) -> Timed:
    if role == "power":
        reading = Consumption.model_validate_json(payload)
        return Timed(to_ms(reading.timestamp), offset, payload, reading)
    message = workload_message(payload)
    time_ms = to_ms(message.timestamp)
    if task := message.task:
        notice_ms = to_ms(task.release_time or task.submission_time) - time_ms
        if notice_ms > MAX_NOTICE_DAYS * DAY_MS:
            raise InputError(
                f"the task's release is over {MAX_NOTICE_DAYS} days after the message's timestamp"
            )
    return Timed(time_ms, offset, payload, message)


def workload_message(payload: bytes) -> WorkloadMessage:
    try:
        keys = _KEYS.decode(payload)
        task = _KEYS.decode(keys["task"])
        fragments: list[Any] = _FRAGMENTS.decode(task.pop("fragments"))
    except (KeyError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return WorkloadMessage.model_validate_json(payload)  # It has no fragments, or a fault to be named.
    if sum([fragment.duration for fragment in fragments]) > limits.MAX_TASK_MS:
        raise InputError(f"task: its fragments last over the limit of {limits.MAX_TASK_YEARS} years")
    message = WorkloadMessage.model_validate_json(msgspec.json.encode(keys | {"task": task}))
    if message.task:
        message.task.fragments = fragments
    return message
