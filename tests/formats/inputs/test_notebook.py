"""Inputs that are Python objects and not files."""

import io
import json

import pandas as pd
import pyarrow as pa
import pytest

from shadowatt.config import Settings
from shadowatt.formats import load_inputs
from shadowatt.models import Scenario, ScenarioSpec, Topology
from shadowatt.models.site.carbon import CarbonTrace
from support.readers import column, refused, sacct, site_json

SITE = json.loads(site_json())
LOG = sacct({}, {"JobID": "1.0", "Partition": ""}, {"NNodes": 2, "ReqMem": ""}, {"Start": "", "End": ""})
TASKS = {"id": [1], "submission_time": ["2025-03-13 08:00"], "duration": [60], "cpu_count": [2]}
TASKS |= {"cpu_capacity": [2000], "mem_capacity": [0]}


def load(workload, topology=SITE, **options):
    return load_inputs(workload, Settings().with_options(topology=topology, **options))


def frame(**options):
    return pd.read_csv(io.StringIO(LOG), sep="|", **options)


def typed():
    log = frame(parse_dates=["Submit", "Start", "End"])
    zoned = log["Start"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    return log.assign(
        Start=zoned, Elapsed=pd.to_timedelta(log["Elapsed"]), State=log["State"].astype("category")
    )


@pytest.mark.parametrize(
    "table", [frame(), frame(dtype=str), frame(index_col="JobID"), typed(), pa.table(typed())]
)
def test_a_log_as_a_table_gives_the_tasks_of_its_file(files, table):
    assert load(table).tasks == files.load(LOG).tasks


def test_a_log_may_be_parquet(files):
    typed().to_parquet(files.folder / "log.parquet")
    assert load(files.folder / "log.parquet").tasks == files.load(LOG).tasks


def test_tasks_come_alone_or_with_their_fragments():
    assert column(load(pd.DataFrame(TASKS)), "usages_mhz") == [[2000]]
    fragments = pa.table({"id": [1, 1], "duration": [20, 40], "cpu_usage": [5.0, 7.0]})
    assert column(load({"tasks": pa.table(TASKS), "fragments": fragments}), "usages_mhz") == [[5, 7]]


def test_a_topology_is_a_dict_or_a_topology():
    topology = Topology.model_validate(SITE)
    assert load(frame(), SITE).site.topology == load(frame(), topology).site.topology == topology


def test_scenarios_are_a_list():
    given = [
        {"name": "a", "carbon": 10},
        ScenarioSpec(name="b", carbon=20),
        Scenario(ScenarioSpec(name="c", carbon=30)),
        Scenario(ScenarioSpec(name="d", carbon="gone.csv"), carbon=CarbonTrace.constant(40)),
    ]
    scenarios = load(frame(), scenarios=given).scenarios
    assert {s.name: s.carbon.grams_per_kwh[0] for s in scenarios} == {"a": 10, "b": 20, "c": 30, "d": 40}
    assert load(frame(), scenarios=[]).scenarios == []


@pytest.mark.parametrize(
    ("workload", "options", "message"),
    [
        ([1], {}, "not this list"),
        (frame().assign(NCPUS="x"), {}, "row 1, column 'NCPUS'"),
        (frame(), {"topology": {"clusters": []}}, "<topology: dict>: clusters"),
        (frame(), {"scenarios": [{"name": "a", "sett": {}}]}, "scenarios[0]: unknown key 'sett'"),
    ],
)
def test_a_wrong_object_is_refused_with_the_cause(workload, options, message):
    with refused(message):
        load(workload, **options)
