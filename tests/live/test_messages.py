import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowatt.live import messages
from shadowatt.live.intake.timed_messages import workload_message
from shadowatt.models.inputs.by_node import node_columns, node_matrices
from shadowatt.models.inputs.records import Consumption, Control, WorkloadMessage
from shadowatt.models.inputs.tables import (
    CONTROLS,
    LOADS,
    READINGS,
    controls_from_records,
    loads_from_records,
    readings_from_records,
    table_of,
    tasks_from_records,
    with_column,
)
from shadowatt.models.units import to_ms
from support.live import encoded, task_message
from support.workloads import ms, readings, task, tasks

TASKS = st.builds(
    task,
    at=st.integers(0, 10**6).map(lambda millis: millis / 1000),
    fragments=st.lists(st.tuples(st.integers(0, 10**5), st.floats(0, 1e9)), max_size=4),
    cores=st.sampled_from([0.25, 1, 64]),
    task_id=st.sampled_from(["7", "007", "task-7", "9" * 30, "٣"]) | st.text(min_size=1),
    job_id=st.none() | st.text(min_size=1),
    memory_mib=st.integers(0, 2**40),
    node=st.none() | st.sampled_from(["c01", "cpu-24-7.hpc"]),
    partition=st.none() | st.sampled_from(["batch", "batch,short"]),
    one_per_host=st.booleans(),
    cpu_sensitivity=st.none() | st.floats(0, 1),
    scheduling_class=st.sampled_from(["general", "eco", "performance"]),
)


@given(st.lists(TASKS, min_size=1, max_size=4))
def test_tasks_come_back_from_their_messages_by_the_quick_reader_and_the_plain_one(rows):
    table = tasks(*rows)
    sent = [value for _, _, value in messages.task_messages(table, core_mhz=2100.0)]

    for reader in (workload_message, WorkloadMessage.model_validate_json):
        read = [reader(value) for value in sent]
        assert tasks_from_records([each.task for each in read], [each.sequence for each in read]) == table


@given(st.lists(st.floats(0, 1e9) | st.none(), min_size=1, max_size=5), st.booleans())
def test_readings_come_back_from_their_messages(watts, averaged):
    table = readings(range(0, 30 * len(watts), 30), watts, averaged)

    read = [Consumption.model_validate_json(value) for _, value in messages.reading_messages(table)]

    assert readings_from_records(read) == table


def test_controls_come_back_from_their_messages():
    table = table_of(
        CONTROLS,
        time_ms=[ms(1), None, ms(2), ms(3)],
        node=["H-1", None, None, None],
        group=[None, None, "gpu", "gpu"],
        cap_w=[150.0, None, None, None],
        throttle_pct=[None, 0, None, None],
        gpu_cap_w=[None, None, 200.0, None],
    )

    assert (
        controls_from_records(
            [Control.model_validate_json(each) for each in messages.control_messages(table)]
        )
        == table
    )


def by_node(table, column):
    """The values of all rows, by time and node."""
    times_ms = table["time_ms"].to_numpy()
    return {
        (time_ms, name): None if np.isnan(value) else value
        for rows, names, matrix in node_matrices(table, column)
        for time_ms, values in zip(times_ms[rows], matrix, strict=True)
        for name, value in zip(names, values, strict=True)
    }


SHARES = st.floats(0, 1, width=32) | st.just(np.nan)


@given(
    st.lists(st.tuples(SHARES, SHARES), min_size=1, max_size=3), st.none() | st.floats(0, 1e6), st.booleans()
)
def test_nodes_readings_and_loads_come_back_from_their_messages(values, site_w, averaged):
    times_ms = [ms(60 * n) for n in range(len(values))]
    nodes, node_w = node_columns(["c01", 'odd "né"'], 700 * np.array(values))
    metered = table_of(
        READINGS, time_ms=times_ms, power_w=site_w, averaged=averaged, nodes=nodes, node_w=node_w
    )
    loads = table_of(LOADS, time_ms=times_ms, nodes=nodes, cpu_load=node_columns("ab", values)[1])

    sent = [*messages.reading_messages(metered), *messages.load_messages(loads)]
    read = [Consumption.model_validate_json(value) for _, value in sent]

    whole_site = ["time_ms", "power_w", "averaged"]
    assert readings_from_records(read).select(whole_site) == metered.select(whole_site)
    assert by_node(readings_from_records(read), "node_w") == by_node(metered, "node_w")
    assert by_node(loads_from_records(read), "cpu_load") == by_node(loads, "cpu_load")


def test_thousands_of_nodes_with_the_longest_names_go_in_messages_under_kafkas_default_limit():
    nodes, node_w = node_columns([f"{n:0253d}" for n in range(5000)], np.full((1, 5000), 1 / 3))
    table = table_of(READINGS, time_ms=[ms(60)], power_w=9.0, averaged=True, nodes=nodes, node_w=node_w)

    sent = [value for _, value in messages.reading_messages(table)]
    read = readings_from_records([Consumption.model_validate_json(value) for value in sent])

    assert max(map(len, sent)) < 1_000_000
    assert (read["power_w"].to_pylist(), read["averaged"].to_pylist()) == ([9, None, None], [True] * 3)
    assert by_node(read, "node_w") == by_node(table, "node_w")


@pytest.mark.parametrize("key", ["duration", "cpu_usage"])
@pytest.mark.parametrize(
    "value",
    [7, 7.0, 7.5, "7", "7.0", "nan", "inf", float("nan"), -1, 10**13, 10**30, True, None, [], "\ud800"],
)
def test_the_quick_reader_and_the_plain_one_agree_on_odd_fragments(key, value):
    def outcome(reader):
        try:
            return tasks_from_records([reader(encoded(message)).task]).to_pylist()
        except ValueError as error:
            return str(error)

    message = task_message(1, at=0)
    message["task"]["fragments"][0][key] = value

    assert outcome(workload_message) == outcome(WorkloadMessage.model_validate_json)


def test_a_task_is_sent_when_it_is_submitted_with_all_that_is_recorded_of_its_job():
    recorded = {"user": "u1", "account": "physics", "state": "TIMEOUT", "node_list": "c[01-02]", "gpus": 2.0}
    recorded |= {
        "started_ms": ms(1),
        "ended_ms": ms(9),
        "time_limit_ms": 8000,
        "consumed_j": 5.0,
        "gpu_load": 0.5,
    }
    day = 86_400
    times = [(-50, 0), (90, 100), (20, 200), (30, 40 * day)]
    table = tasks(*(task(at=at, task_id=str(at)) for _, at in times))
    table = with_column(table, "submission_ms", [ms(submitted) for submitted, _ in times])
    for name, value in recorded.items():
        table = with_column(table, name, [value] * 4)

    sent = [workload_message(value) for *_, value in messages.task_messages(table, 1000.0)]

    assert [to_ms(each.timestamp) for each in sent] == [ms(0), ms(20), ms(90), ms(9 * day)]
    back = tasks_from_records([each.task for each in sent], [each.sequence for each in sent])
    assert back.sort_by("release_ms") == table
