import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from shadowatt.config import Settings
from shadowatt.formats.inputs.load import load_inputs
from support.readers import EIGHT_O_CLOCK_MS, column, mentions, refused, site_json

T = EIGHT_O_CLOCK_MS
TASKS = {
    "id": [7, 8, 9],
    "submission_time": [T + 1000, T, T + 1000],
    "duration": [5000, 6000, 7000],
    "cpu_count": [1, 2, 4],
    "cpu_capacity": [1000.0, 2000.0, 4000.0],
    "mem_capacity": [1_000_000, 1499, 0],
}
FRAGMENTS = {"id": [7, 8, 7], "duration": [10, 20, 30], "cpu_count": [1, 2, 1], "cpu_usage": [1.5, 2.5, 3.5]}


@pytest.fixture
def load(files):
    def load(tasks=None, fragments=None, ending="parquet", options=None, **tables):
        """Tables are the two above with these columns changed; None or False leaves one out."""
        tables |= {"tasks": TASKS | (tasks or {})}
        tables |= {} if fragments is False else {"fragments": FRAGMENTS | (fragments or {})}
        folder = files.write("week/topology.json", site_json()).parent
        write = pyarrow.parquet.write_table if ending == "parquet" else pyarrow.csv.write_csv
        for name, columns in tables.items():
            present = {key: values for key, values in columns.items() if values is not None}
            write(pa.table(present), folder / f"{name}.{ending}")
        return load_inputs(folder, Settings().with_options(**options or {}))

    return load


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_tasks_are_sorted_and_get_their_fragments_in_file_order(load, ending):
    loaded = load(ending=ending)
    assert column(loaded, "task_id") == ["8", "7", "9"]
    assert column(loaded, "release_ms") == [T, T + 1000, T + 1000]
    assert column(loaded, "memory_mib") == [1, 1000, 0]
    assert column(loaded, "durations_ms") == [[20], [10, 30], []]
    assert column(loaded, "usages_mhz") == [[2.5], [1.5, 3.5], []]
    assert (loaded.name, loaded.settings.twin_spec().rules.policy) == ("week", "Mem")


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_timestamps_may_have_any_unit(load, unit, zone):
    times = pa.array(TASKS["submission_time"], pa.timestamp("ms", zone)).cast(pa.timestamp(unit, zone))
    assert load({"submission_time": times}).tasks == load().tasks


def test_ids_may_be_text_in_one_table_and_numbers_in_the_other(load):
    assert load({"id": ["7", "8", "9"]}, {"id": [7.0, 8.0, 7.0]}).tasks == load().tasks


def test_without_fragments_a_task_runs_for_its_duration_at_the_assumed_load(load):
    loaded = load(fragments=False, options={"assumed_utilisation": 0.5})
    assert column(loaded, "durations_ms") == [[6000], [5000], [7000]]
    assert column(loaded, "usages_mhz") == [[1000], [500], [2000]]
    assert mentions(loaded.notes, "no fragments table", "50%")


def test_a_tasks_table_alone_is_a_workload(files):
    header = "Tasks of March\n\nID;Submission time;Duration;CPU count;CPU capacity;Mem capacity\n"
    loaded = files.load(header + "a;13-03-2025 09:00;60000;0,5;1.000,5;0\n", "march.csv", timezone="CET")
    assert (column(loaded, "release_ms"), column(loaded, "usages_mhz")) == ([T], [[1000.5]])


def test_tasks_of_one_job_are_released_together(load):
    loaded = load({"job_id": [1, 1, None], "release_time": [None, None, T + 5000]})
    assert column(loaded, "release_ms") == [T + 1000, T + 1000, T + 5000]


def test_relative_readings_count_from_the_first_submission_plus_the_offset(load, files):
    files.write("week/workload.yaml", "timestamps:\n  consumption_offset_ms: -29000\n")
    meter = {"host": ["ab", "ab"], "power_draw": [500, 600], "timestamp": [30_000, 60_000]}
    assert load(consumption=meter).readings["time_ms"].to_pylist() == [T + 1000, T + 31_000]
    flagged = load(consumption=meter, options={"consumption_offset_ms": 0})
    assert flagged.readings["time_ms"].to_pylist() == [T + 30_000, T + 60_000]


def test_columns_that_are_not_simulated_are_named(load):
    assert mentions(load({"deadline": [0, 1, 0]}).warnings, "'deadline'")
    assert mentions(load({"gpu_count": [0, 1, 0]}).warnings, "no host group has any", "1 task")
    assert not load({"gpu_count": [0, 0, 0]}).warnings


@pytest.mark.parametrize(
    ("tasks", "fragments", "message"),
    [
        ({"cpu_count": None}, {}, "tasks.parquet: the column 'cpu_count' is missing"),
        ({}, {"cpu_usage": None}, "fragments.parquet: the column 'cpu_usage' is missing"),
        ({"duration": [1, -1, 1]}, {}, "tasks.parquet: row 2, column 'duration': -1 is negative"),
        ({}, {"duration": [1, 1, -1]}, "fragments.parquet: row 3, column 'duration': -1 is negative"),
        ({}, {"cpu_usage": [-1.0, 1, 1]}, "row 1, column 'cpu_usage': -1.0 is negative"),
        ({}, {"cpu_usage": [1, float("nan"), 1]}, "row 2, column 'cpu_usage': nan is not a number"),
        ({"submission_time": [T, None, T]}, {}, "row 2, column 'submission_time'"),
        ({"id": [7, 8, 7]}, {}, "row 3, column 'id': 7 is a repeated task id, first used in row 1"),
        ({}, {"id": [7, 8, 99]}, "row 3, column 'id': 99 is the id of no task in tasks.parquet"),
        ({"submission_time": pa.array([T * 1000] * 3, pa.timestamp("ms"))}, {}, "between 1970 and 2200"),
        ({"cpu_sensitivity": [0, 1, 2]}, {}, "row 3, column 'cpu_sensitivity'"),
        ({"scheduling_class": ["eco", "ecco", None]}, {}, "did you mean 'eco'"),
        ({"release_time": [T, T, T]}, {}, "is before the task's submission_time"),
    ],
)
def test_bad_tables_are_refused_with_file_row_and_column(load, tasks, fragments, message):
    with refused(message):
        load(tasks, fragments)


def test_a_folder_must_be_unambiguous(load, files):
    with refused("holds no tasks.parquet"):
        load_inputs(files.folder, Settings())
    load()
    with refused("name its folder"):
        load_inputs(
            files.folder / "week/tasks.parquet",
            Settings().with_options(topology=files.folder / "week/topology.json"),
        )
    with refused("both tasks.parquet and tasks.csv"):
        load(ending="csv")


def test_a_file_that_is_not_parquet_is_refused(files):
    with refused("jobs.parquet: cannot be read as Parquet"):
        files.load("id,duration\n", "jobs.parquet")
