from hypothesis import given
from hypothesis import strategies as st

from shadowatt.live import messages
from shadowatt.live.intake.wire_tasks import WireMessage, tasks_from_wire
from shadowatt.models.inputs.records import Consumption, Control, WorkloadMessage
from shadowatt.models.inputs.tables import (
    CONTROLS,
    controls_from_records,
    readings_from_records,
    table_of,
    tasks_from_records,
)
from support.workloads import ms, readings, task, tasks

TASKS = st.builds(
    task,
    at=st.integers(0, 10**6).map(lambda millis: millis / 1000),
    fragments=st.lists(st.tuples(st.integers(0, 10**5), st.floats(0, 1e9)), max_size=4),
    cores=st.sampled_from([0.25, 1, 64]),
    task_id=st.sampled_from(["7", "007", "task-7", "9" * 30, "٣"]) | st.text(min_size=1),
    job_id=st.none() | st.text(min_size=1),
    memory_mib=st.integers(0, 2**40),
    one_per_host=st.booleans(),
    cpu_sensitivity=st.none() | st.floats(0, 1),
    scheduling_class=st.sampled_from(["general", "eco", "performance"]),
)


@given(st.lists(TASKS, min_size=1, max_size=4))
def test_tasks_come_back_from_their_messages_by_the_quick_reader_and_the_plain_one(rows):
    table = tasks(*rows)
    sent = [value for _, _, value in messages.task_messages(table, core_mhz=2100.0)]

    for model, tabulate in ((WireMessage, tasks_from_wire), (WorkloadMessage, tasks_from_records)):
        read = [model.model_validate_json(value) for value in sent]
        assert tabulate([each.task for each in read], [each.sequence for each in read]) == table


@given(st.lists(st.floats(0, 1e9) | st.none(), min_size=1, max_size=5), st.booleans())
def test_readings_come_back_from_their_messages(watts, averaged):
    table = readings(range(0, 30 * len(watts), 30), watts, averaged)

    read = [Consumption.model_validate_json(value) for _, value in messages.reading_messages(table)]

    assert readings_from_records(read) == table


def test_controls_come_back_from_their_messages():
    table = table_of(
        CONTROLS, time_ms=[ms(1), None], node=["H-1", None], cap_w=[150.0, None], throttle_pct=[None, 0]
    )

    assert (
        controls_from_records(
            [Control.model_validate_json(each) for each in messages.control_messages(table)]
        )
        == table
    )
