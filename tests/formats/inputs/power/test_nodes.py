"""Meters and loads of single hosts."""

import numpy as np
import pytest

from shadowatt.formats.inputs.description import describe
from shadowatt.formats.inputs.power.cpu_load import read_load
from shadowatt.formats.inputs.power.meter import read_power
from shadowatt.models.inputs.by_node import node_matrices
from support.readers import mentions, prometheus, refused, sacct, site_json, timed, wide
from support.workloads import host

SITE = site_json(host(count=3, cores=16, memory=262_144, names="cpu-1-[1-2],gpu-temp"))
A, B = np.array([110, 250, 180, 300]), np.array([290, 130, 210, 170])
NODES = {"cpu-1-1": A.tolist(), "cpu-1-2": B.tolist()}


def by_node(table, column):
    [(_, names, values)] = node_matrices(table, column)
    rounded = values.T.astype(float).round(4).tolist()
    return {name: [None if np.isnan(v) else v for v in row] for name, row in zip(names, rounded, strict=True)}


@pytest.fixture
def power(files):
    def power(content, **options):
        table = files.measured(read_power, content, site=SITE, **options)
        return by_node(table, "node_w"), table["power_w"].to_pylist()

    return power


@pytest.fixture
def load(files):
    return lambda content, **options: by_node(
        files.measured(read_load, content, site=SITE, **options), "cpu_load"
    )


@pytest.mark.parametrize(
    "name", ["{}", "{}.hpc.example:9100", "{} power (W)", "power | {}", "power_{}", "{}_watts", "dc.{}.power"]
)
def test_columns_that_name_hosts_are_kept_apart(power, files, name):
    assert power(wide(**{name.format(node): watts for node, watts in NODES.items()})) == (NODES, [None] * 4)
    assert mentions(files.findings.notes, "nothing for 1 host: gpu-temp")
    assert not files.findings.warnings


def test_a_hosts_name_says_nothing_of_what_is_measured(power):
    assert power(wide(**{"cpu-1-1": A, "gpu-temp": B}))[0] == {"cpu-1-1": A.tolist(), "gpu-temp": B.tolist()}


def test_series_and_rows_name_their_hosts_too(power):
    exporter = {"__name__": "bmc_watts", "instance": "gpu-temp:9290"}
    assert power(prometheus(*((exporter | {"target": node}, w) for node, w in NODES.items())))[0] == NODES
    rows = [f"2025-03-13 08:0{n},{node},{w / 1000}" for node in NODES for n, w in enumerate(NODES[node])]
    assert power("\n".join(["time,machine,kW", *rows]))[0] == NODES


def test_a_node_that_does_not_report_costs_no_row(power, files):
    nodes, _ = power(wide(**{"cpu-1-1": A, "cpu-1-2": [290, None, -1, 170], "gpu-temp": [0] * 4}))
    assert nodes == {"cpu-1-1": A.tolist(), "cpu-1-2": [290, None, None, 170], "gpu-temp": [None] * 4}
    assert mentions(files.findings.warnings, "'gpu-temp' reads 0 W throughout")


def test_a_total_is_the_sites_meter_unless_it_is_just_the_sum(power, files):
    assert power(wide(**NODES, Total=A + B)) == (NODES, [None] * 4)
    assert not files.findings.warnings
    assert power(wide(**NODES, **{"Total (kW)": (A + B + 150) / 1000}))[1] == pytest.approx(A + B + 150)
    assert power(wide(**NODES, feed=(A + B) * 1.1))[1] == pytest.approx((A + B) * 1.1)


def test_columns_that_name_no_host_are_reported_with_the_remedy(power, files):
    assert power(wide(**NODES, **{"cpu-1-10": A + B + 9, "storage": [500] * 4})) == (NODES, [None] * 4)
    assert mentions(files.findings.warnings, "'cpu-1-10', 'storage'", "`names`", "--power-columns")


def test_where_no_column_names_a_host_they_are_summed(files):
    assert list(files.meter(wide(n1=A, n2=B), site=SITE).values()) == (A + B).tolist()
    assert mentions(files.findings.warnings, "no column names a host")


def test_a_hosts_supplies_are_summed_but_not_with_its_own_meter(power):
    supplies = {
        f"{node} PSU{n} (W)": np.array(NODES[node]) * share
        for node in NODES
        for n, share in ((1, 0.75), (2, 0.25))
    }
    assert power(wide(**supplies))[0] == NODES
    assert power(wide(**supplies, **{f"{node} (W)": watts for node, watts in NODES.items()}))[0] == NODES


def test_a_counters_reset_costs_only_that_node_a_reading(power):
    nodes, _ = power(timed("time,cpu-1-1 (Wh),cpu-1-2 (Wh)", "0,50", "10,70", "20,5"), power_kind="counter")
    assert nodes == {"cpu-1-1": [None, 120, 120], "cpu-1-2": [None, 240, None]}


def test_node_meters_in_the_wrong_unit_are_warned_of(files):
    inputs = files.load(sacct(), site=SITE, power=files.write("m.csv", wide(**{"cpu-1-1": A / 1000})))
    assert mentions(inputs.warnings, "--power-unit")


@pytest.mark.parametrize(
    ("name", "cells", "options"),
    [
        ("{}", [0, 0.05, 1], {}),
        ("{}", [0, 5, 100], {}),
        ("{}", ["0%", "5%", "100%"], {}),
        ("{} util (%)", [0, 5, 100], {}),
        ("{}", [0, 0.8, 16], {"load_unit": "cores"}),
    ],
)
def test_a_load_is_read_as_a_share_of_one(load, name, cells, options):
    assert load(wide(**{name.format("cpu-1-2"): cells}), **options) == {"cpu-1-2": [0, 0.05, 1]}


@pytest.mark.parametrize("highest", [1.5, 8, 16, 250])
def test_a_load_whose_unit_is_in_doubt_is_asked_about(load, files, highest):
    text = wide(**{"cpu-1-1": [0.5, highest]})
    with refused("--load-unit"):
        load(text)
    assert load(text, load_unit="fraction") == {"cpu-1-1": [0.5, 1]}
    assert mentions(files.findings.warnings, "above full in 1 value")


def test_one_load_that_names_no_host_is_every_hosts(load):
    assert load(wide(utilisation=[0.5, None])) == {name: [0.5, None] for name in [*NODES, "gpu-temp"]}


def test_other_columns_of_load_need_a_choice(load):
    with refused("'a', 'b'", "`names`", "--load-columns"):
        load(wide(a=[0.5], b=[0.2]))
    text = wide(**{"cpu-1-1 cpu": [0.5], "cpu-1-1 memory": [0.2]})
    with refused("all name 'cpu-1-1'", "--load-columns"):
        load(text)
    assert load(text, load_columns="* cpu") == {"cpu-1-1": [0.5]}


def test_the_loads_zone_is_asked_for_where_meter_and_log_differ(load):
    with refused("--load-timezone Asia/Tokyo or --load-timezone UTC"):
        load(wide(load=[0.5]), power_timezone="Asia/Tokyo")


def test_check_describes_the_nodes_and_every_column(files):
    tables = {"power": wide(**NODES), "load": wide(load=[0.5])}
    inputs = files.load(sacct(), site=SITE, **{key: files.write(key, text) for key, text in tables.items()})
    lines = [" ".join(line) for line in describe(inputs)]
    assert mentions(lines, "Node meters 2 nodes at 4 times")
    assert mentions(lines, "Load 3 nodes at 1 time")
    assert mentions(lines, "its host's meter: power, in W: 'cpu-1-1', 'cpu-1-2'")
