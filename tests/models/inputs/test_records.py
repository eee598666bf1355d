import json
from datetime import UTC, datetime

import pytest

from shadowatt.models.errors import validated
from shadowatt.models.inputs.records import (
    Consumption,
    Control,
    Fragment,
    Task,
    TopologyMessage,
    WorkloadMessage,
)
from support.readers import refused

TASK = {
    "id": 7,
    "submission_time": "2025-03-13T08:00:00Z",
    "duration": 2000,
    "cpu_count": 4,
    "cpu_capacity": 8000.0,
    "mem_capacity": 1000,
    "fragments": [{"task_id": 7, "duration": 2000, "cpu_count": 4, "cpu_usage": 100.5}],
}


def test_a_task_message_is_written_back_as_opendt_wrote_it():
    message = {"message_type": "task", "timestamp": "2025-03-13T08:00:00+00:00", "task": TASK}
    assert json.loads(WorkloadMessage.model_validate(message).model_dump_json(exclude_unset=True)) == message


def test_capacity_is_a_total_over_the_cores():
    assert Task.model_validate(TASK).total_cycles == 8000e6 * 2


@pytest.mark.parametrize("time", [1_741_852_800_000, "2025-03-13T08:00:00", "2025-03-13T09:00:00+01:00"])
def test_times_are_milliseconds_or_text_and_utc_without_a_zone(time):
    assert Consumption(power_draw=1, timestamp=time).timestamp == datetime(2025, 3, 13, 8, tzinfo=UTC)


def test_a_fragment_names_its_task_by_either_key():
    usage = {"duration": 1, "cpu_usage": 1}
    assert Fragment.model_validate(usage | {"id": "task-7"}).task_id == "task-7"
    assert Fragment.model_validate(usage | {"id": 1, "task_id": 7}).task_id == 7


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"duration": -1}, "duration"),
        ({"cpu_capacity": float("nan")}, "cpu_capacity: it should be a finite number"),
        ({"submission_time": 1e18}, "between 1970 and 2200"),
        ({"fragments": [{"task_id": 7, "duration": 1}]}, "fragments[0].cpu_usage: this key is missing"),
        ({"fragments": [{"task_id": 7, "duration": 10**11, "cpu_usage": 1}] * 2}, "limit of 5 years"),
    ],
)
def test_a_bad_task_is_refused_with_the_key(changes, message):
    with refused("offset 3: ", message):
        validated(Task, TASK | changes, "offset 3")


@pytest.mark.parametrize(
    ("model", "record", "message"),
    [
        (WorkloadMessage, {"message_type": "task", "timestamp": 0}, "needs a task"),
        (Control, {"action": "rapl.set_power_cap_watts"}, "needs capWatts"),
        (Control, {"action": "dvfs.set_throttle_pct", "capWatts": 100}, "not capWatts"),
    ],
)
def test_a_record_must_have_what_its_kind_needs(model, record, message):
    with refused(message):
        validated(model, record, "message")


@pytest.mark.parametrize(
    ("model", "key"),
    [(Task, "cpu_count"), (Consumption, "timestamp"), (TopologyMessage, "topology"), (Control, "action")],
)
def test_records_export_json_schema(model, key):
    assert key in model.model_json_schema()["required"]
