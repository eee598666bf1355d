"""Small workloads, playing them without Beam, and comparing runs. Times are seconds from T0."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from shadowatt.formats.inputs.workload.writer import write_workload
from shadowatt.models import Arrivals, Site, SiteChange, Topology, codec
from shadowatt.models.inputs.by_node import node_columns
from shadowatt.models.inputs.tables import (
    CONTROLS,
    LOADS,
    READINGS,
    TASKS,
    rows_between,
    table_of,
    tasks_table,
)
from shadowatt.models.outputs import results
from shadowatt.models.scenarios.what_if import WhatIf
from shadowatt.models.scoring.comparison import Comparison
from shadowatt.models.twin.synthetic import START_MS, Recording
from shadowatt.models.twin.twin import Twin
from shadowatt.models.windowing.windows import WindowCloser
from shadowatt.pipelines.jobs.backfill import backfill_inputs
from shadowatt.pipelines.jobs.options import resolve_settings
from shadowatt.pipelines.jobs.progress import unseen

T0 = START_MS
# To skip where it is absent, a test also asks for the `shared` fixture.
SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"
LINEAR = {"modelType": "linear", "idlePower": 100, "maxPower": 300}


def host(name="H", count=1, cores=4, mhz=1000, memory=8192, model=LINEAR, **more):
    cpu = {"coreCount": cores, "coreSpeed": mhz}
    more |= {} if "names" in more else {"count": count}
    return dict(name=name, cpu=cpu, memory={"memorySize": memory}, cpuPowerModel=model, **more)


def topology(*hosts, **cluster):
    """One cluster; by default of one host with 4 cores of 1,000 MHz that draws 100 to 300 W."""
    return Topology.model_validate({"clusters": [{"name": "C", "hosts": list(hosts) or [host()], **cluster}]})


def task(at=0, fragments=((60, 1000),), cores=1, **columns):
    """A fragment is (seconds, MHz). Other keywords are columns of TASKS."""
    return dict(at=at, fragments=list(fragments), cpu_count=float(cores), **columns)


def tasks(*rows):
    defaults = {"memory_mib": 0, "one_per_host": False, "scheduling_class": "general", "gpus": 0.0}
    rows = sorted(({"task_id": str(n), **row} for n, row in enumerate(rows, 1)), key=lambda row: row["at"])
    names = {name for row in rows for name in row} - {"at", "fragments"}
    fragments = [fragment for row in rows for fragment in row["fragments"]]
    return tasks_table(
        submission_ms=[ms(row["at"]) for row in rows],
        fragment_counts=[len(row["fragments"]) for row in rows],
        durations_ms=[round(1000 * seconds) for seconds, _ in fragments],
        usages_mhz=[float(mhz) for _, mhz in fragments],
        **{name: [row.get(name, defaults.get(name)) for row in rows] for name in names},
    )


def readings(times, watts, averaged=False):
    return table_of(
        READINGS, time_ms=[ms(t) for t in times], power_w=np.asarray(watts, float), averaged=averaged
    )


def node_readings(times, names, watts, site_w=None, averaged=False):
    """`watts` are by time and node."""
    nodes, node_w = node_columns(names, np.asarray(watts, float))
    times_ms = [ms(t) for t in times]
    return table_of(READINGS, time_ms=times_ms, power_w=site_w, averaged=averaged, nodes=nodes, node_w=node_w)


def loads(times, names, values):
    nodes, cpu_load = node_columns(names, np.asarray(values, float))
    return table_of(LOADS, time_ms=[ms(t) for t in times], nodes=nodes, cpu_load=cpu_load)


def ms(time):
    return T0 + round(1000 * time)


def seconds(column):
    """A column of timestamps as seconds from T0."""
    return [None if t is None else (t - T0) / 1000 for t in column.cast(pa.int64()).to_pylist()]


def write_folder(folder, site, task_table, reading_table=None, carbon=None):
    write_workload(str(folder), Recording(site, task_table, reading_table, carbon))
    return folder


@dataclass
class Played:
    """The rows of one branch of a run."""

    parts: dict = field(default_factory=lambda: defaultdict(list))
    latest: dict = field(default_factory=dict)
    notices: list = field(default_factory=list)
    branches: dict = field(default_factory=dict)  # By folder, such as "scenarios/cap".
    twin: Twin | None = None  # As it was at the end.

    def table(self, path):
        return pa.concat_tables([results.SCHEMAS[path].empty_table(), *self.parts[path]])

    def column(self, name, path=results.SAMPLES):
        return self.table(path)[name].to_numpy()

    samples = property(lambda self: self.table(results.SAMPLES))
    tasks = property(lambda self: self.table(results.ENDED_TASKS))
    hosts = property(lambda self: self.table(results.HOSTS))
    readings = property(lambda self: self.table(results.COMPARED_READINGS))
    alerts = property(lambda self: self.table(results.ALERTS))
    totals = property(lambda self: self.latest[results.SIMULATOR_TOTALS])
    scores = property(lambda self: self.latest[results.COMPARISON_TOTALS])

    def add(self, rows):
        branch = self.branches.setdefault(rows.folder, Played()) if rows.folder else self
        for path, table in rows.appended.items():
            branch.parts[path].append(table)
        branch.latest |= rows.replaced
        branch.notices += rows.notices


def play(
    site,
    task_table,
    reading_table=None,
    *,
    load=None,
    controls=None,
    scenarios=(),
    heartbeats=(),
    more=None,
    **options,
):
    """Runs the twin's steps without Beam or files, with calibration off unless `options` say otherwise.

    The input is cut at each of `heartbeats`, where all state is encoded and decoded as between workers.
    `more` has further tables of Arrivals, by field. A task arrives when it is submitted.
    """
    spec = resolve_settings(**{"calibration": "off"} | options).twin_spec()
    reading_table = READINGS.empty_table() if reading_table is None else reading_table
    task_table = TASKS.empty_table() if task_table is None else task_table
    load = LOADS.empty_table() if load is None else load
    setting = {
        "sites": [SiteChange(site if isinstance(site, Site) else Site(site))],
        "scenarios": list(scenarios),
        "controls": CONTROLS.empty_table() if controls is None else controls,
        "first_ms": task_table["release_ms"][0].as_py() if len(task_table) else T0,
    }
    steps = {"closer": WindowCloser(spec), "twin": Twin(spec), "comparison": Comparison()}
    known_ms = np.maximum(task_table["submission_ms"].to_numpy(), setting["first_ms"])
    played, cuts = Played(), [0, *map(ms, heartbeats), 2**62]
    for sequence, (begin, end) in enumerate(pairwise(cuts)):
        final = end == cuts[-1]
        arrivals = Arrivals(
            sequence,
            tasks=task_table.filter((begin <= known_ms) & (known_ms < end)),
            **{
                name: rows_between(table, "time_ms", begin + 1, end + 1)
                for name, table in (more or {}).items()
            },
            readings=rows_between(reading_table, "time_ms", begin + 1, end + 1),
            loads=rows_between(load, "time_ms", begin + 1, end + 1),
            heartbeat_ms=None if final else end,
            final=final,
            **({} if sequence else setting),
        )
        outcome = steps["twin"].step(steps["closer"].step(arrivals))
        played.add(outcome.rows)
        played.add(steps["comparison"].step(outcome.scores))
        for scenario_input in outcome.scenario_inputs:
            played.add(steps.setdefault(scenario_input.branch.folder, WhatIf()).step(scenario_input))
        if not final:
            steps = codec.decode(codec.encode(steps))
    played.twin = steps["twin"]
    return played


def backfill_of(inputs, folder, **changes):
    """A run of Inputs that come from no files."""
    sites = {"site": replace(inputs, **changes)}
    return backfill_inputs(sites, {"site": str(folder)}, False, [], unseen)["site"]


def assert_same_rows(actual, expected, ignore=(), tolerance=1e-9):
    assert actual.schema == expected.schema
    assert len(actual) == len(expected)
    for name in (name for name in expected.column_names if name not in ignore):
        if pa.types.is_floating(expected[name].type):
            left, right = actual[name].to_numpy(), expected[name].to_numpy()
            np.testing.assert_allclose(left, right, rtol=tolerance, atol=tolerance, err_msg=name)
        else:
            assert actual[name].to_pylist() == expected[name].to_pylist(), name


def assert_same_tables(actual, expected, paths=results.SITE_TABLES):
    """For two Runs, or two results of `play`."""
    for path in paths:
        try:
            assert_same_rows(actual.table(path), expected.table(path))
        except AssertionError as error:
            error.add_note(path)
            raise
