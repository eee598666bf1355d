"""The reader's decisions, with the clock in the test's hand."""

import json
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt.config import Settings
from shadowatt.formats.storage import LocalStorage
from shadowatt.live.intake.batch import MAX_PAYLOAD_BYTES
from shadowatt.live.intake.intake import INPUT_ROLES, Intake
from shadowatt.live.intake.live_site import LiveSite
from shadowatt.models import Site, codec
from shadowatt.models.inputs.scenario import ScenarioSpec
from shadowatt.models.scenarios.what_if import WhatIf
from shadowatt.models.twin.twin import Twin
from shadowatt.models.units import to_iso
from shadowatt.models.windowing.windows import WindowCloser
from support.live import encoded, end_marker, heartbeat, iso, reading, task_message, topology_message
from support.workloads import host, ms, topology

DAY = 86_400
SITE = LiveSite("site", "unused", site=Site(topology()))


class Record(NamedTuple):
    offset: int
    value: bytes | None
    timestamp: int = 0
    headers: tuple = ()


class Reader:
    def __init__(self, site=SITE, last=None):
        self.intake = Intake(site, Settings(), last and codec.decode(codec.encode(last)))
        for role in () if last else INPUT_ROLES:
            self.intake.add_new_cursor(role, 0, 0)
        self.first = None if last else self.intake.release(now=0)

    def take(self, role, *messages, sent_ms=0):
        cursor = self.intake.cursors[role, 0]
        for message in messages:
            self.intake.take(cursor, Record(cursor.offset, encoded(message), sent_ms))
            cursor.end = max(cursor.end, cursor.offset)

    def first_window(self):
        self.take("workload", heartbeat(0), heartbeat(300))
        self.take("power", reading(300))
        return self.intake.release(now=0)


def test_a_window_closes_only_once_the_topics_without_event_time_are_read_that_far():
    reader = Reader()
    reader.intake.cursors["topology", 0].end = 1
    assert reader.first_window() is None

    reader.intake.cursors["topology", 0].end = 5  # OpenDT never stops sending it.
    reader.take("topology", topology_message(host(count=2)))
    arrivals = reader.intake.release(now=0)

    assert (arrivals.heartbeat_ms, arrivals.first_ms) == (ms(300), ms(0))
    assert [change.site.topology.total_hosts for change in arrivals.sites] == [2]


@pytest.mark.parametrize("roles", [("topology", "sim_topology"), ("sim_topology", "topology")])
@pytest.mark.parametrize(
    ("sent_ms", "backlog_end", "hosts"),
    [(1000, 1, [2]), (3000, 1, [2, 3]), (1000, 0, [2, 3])],
    ids=["sent earlier", "sent later", "a slow clock"],
)
def test_of_two_topologies_in_a_backlog_the_one_sent_last_stands(roles, sent_ms, backlog_end, hosts):
    def message(role, count):
        written = topology(host(count=count)).as_written()
        return written if role == "sim_topology" else topology_message(host(count=count))

    reader, (first, second) = Reader(), roles
    reader.intake.cursors[second, 0].backlog_end = backlog_end
    reader.take(first, message(first, 2), sent_ms=2000)
    reader.take(second, message(second, 3), sent_ms=sent_ms)

    assert [change.site.topology.total_hosts for change in reader.first_window().sites] == hosts


def test_a_topology_may_say_when_it_applies():
    reader = Reader()
    reader.take("topology", topology_message(host(count=2), effective_from=iso(900)))
    reader.take("sim_topology", topology(host(count=3)).as_written() | {"effective_from": iso(1200)})

    assert [change.from_ms for change in reader.first_window().sites] == [ms(900), ms(1200)]


def test_a_message_may_name_a_trace_only_by_file_name_inside_the_carbon_folder(tmp_path):
    (tmp_path / "offered").mkdir()
    for name in ("offered/grid.csv", "private.csv"):
        (tmp_path / name).write_text(f"timestamp,carbon_intensity\n{iso(0)},250\n")
    reader = Reader(LiveSite("site", "unused", carbon_dir=str(tmp_path / "offered")))
    for path in ("/app/workload/grid.csv", "../private.csv", str(tmp_path / "private.csv")):
        reader.take("sim_topology", topology(powerSource={"carbonTracePath": path}).as_written())

    assert [len(change.site.carbon) for change in reader.first_window().sites] == [1, 0, 0]


def test_a_restart_keeps_offsets_and_held_messages_and_repeats_no_launch_input():
    reader = Reader()
    assert len(reader.first.sites) == 1
    reader.first_window()
    reader.take("workload", heartbeat(DAY))

    again = Reader(last=reader.intake.flush())
    assert again.intake.cursors["workload", 0].offset == 3
    again.take("workload", heartbeat(DAY + 60))
    again.take("power", reading(DAY), reading(DAY + 30))
    arrivals = again.intake.release(now=0)

    assert (arrivals.sequence, arrivals.heartbeat_ms, arrivals.sites) == (3, ms(DAY + 30), [])


def test_a_restart_with_another_topology_file_changes_the_site():
    last = Reader().first_window()

    again = Reader(LiveSite("site", "unused", site=Site(topology(host(count=5)))), last)

    assert [change.site.topology.total_hosts for change in again.intake.flush().sites] == [5]


def test_the_end_marker_sets_aside_what_was_never_confirmed_and_later_messages_bring_a_warning():
    reader = Reader()
    reader.first_window()
    reader.take("power", reading(30 * DAY))
    reader.take("workload", end_marker(400))

    last = reader.intake.release(now=0)
    reader.take("workload", heartbeat(600))

    assert (last.final, last.snapshot, reader.intake.release(now=1e6)) == (True, True, None)
    assert "no later message confirms" in last.rejected["reason"][0].as_py()
    assert "after the end marker" in reader.intake.warnings[-1]


@pytest.mark.parametrize(
    ("role", "message", "reason"),
    [
        ("workload", b"x" * 100_000, "Invalid JSON"),
        ("workload", b"[" * 5000, "Invalid JSON"),
        ("workload", {"message_type": "task", "timestamp": iso(1)}, "needs a task"),
        ("workload", task_message(1, at=1, mhz=-1), "cpu_usage"),
        ("workload", task_message(1, at=1, release_time=iso(40 * DAY)), "over 31 days after"),
        ("power", b'{"power_draw": NaN, "timestamp": 1740960001000}', "finite"),
        ("power", {"power_draw": 1, "timestamp": "noon"}, "timestamp"),
        ("topology", {"topology": {"clusters": []}}, "clusters"),
        ("control", {"action": "rapl.set_power_cap_watts"}, "needs capWatts"),
        ("scenarios", {"name": "reference"}, "reserved"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_message_that_cannot_be_used_is_set_aside_with_its_place_and_reason(role, message, reason):
    reader = Reader()
    reader.take(role, message)

    (row,) = reader.first_window().rejected.to_pylist()

    assert reason in row["reason"]
    assert (row["source"], row["position"]) == (Settings().kafka.topic(role).name, "partition 0, offset 0")
    assert row["payload"].encode() == encoded(message)[:MAX_PAYLOAD_BYTES]


TERM = {"matchExpressions": [{"key": "joulie.io/power-profile", "operator": "In", "values": ["eco"]}]}
AFFINITY = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [TERM]}}}
OPTIONAL = {
    "job_id": 7,
    "release_time": iso(20),
    "cpu_sensitivity": 0.5,
    "one_per_host": True,
    "affinity": AFFINITY,
    "node": "H",
    "partition": "batch",
}
CAP = {"timestamp": iso(30), "node": "H", "action": "rapl.set_power_cap_watts", "capWatts": 120}
THROTTLE = {"timestamp": iso(30), "action": "dvfs.set_throttle_pct", "throttlePct": 30}
VALID = [
    ("workload", task_message(1, at=10, **OPTIONAL) | {"sequence": 3}),
    ("power", reading(30) | {"averaged": True}),
    ("topology", topology_message(host(count=2, frequencyControl={"capWatts": 200}), effective_from=iso(0))),
    ("power", {"timestamp": iso(30), "nodes": {"H": 150}, "cpu_load": {"H": 0.5}}),
    ("control", CAP),
    ("control", THROTTLE),
    (
        "scenarios",
        {"name": "a", "hosts": "H", "set": {"cpu.coreCount": 2}, "scale": {"count": 2}, "carbon": 50},
    ),
    (
        "scenarios",
        {"name": "b", "controls": [CAP, THROTTLE], "topology": topology().as_written(), "policy": "Mem"},
    ),
]
ODD = [
    None,
    True,
    0,
    -1,
    0.5,
    1e-320,
    2**63,
    10**400,
    1e308,
    float("nan"),
    "",
    "x",
    "1",
    "\0",
    [],
    [[]],
    {},
    {"a": 1},
]


def places(document, path=()):
    yield path
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document)):
            yield from places(document[key], (*path, key))


def replaced(document, path, value):
    if not path:
        return value
    document = json.loads(json.dumps(document))
    document[path[0]] = replaced(document[path[0]], path[1:], value)
    return document


SPOTS = [(role, message, path) for role, message in VALID for path in places(message)]


def survives(role, message):
    """A message that passed the reader and broke a later step would break it again at every restart."""
    reader, spec = Reader(), Settings().twin_spec()
    reader.take("workload", heartbeat(0), task_message("other", at=0))
    reader.take(role, json.dumps(message).encode())
    closer, twin, what_ifs = WindowCloser(spec), Twin(spec), {}
    for arrivals in (reader.first, reader.first_window() or reader.intake.release(now=10)):
        outcome = twin.step(closer.step(codec.decode(codec.encode(arrivals))))
        for scenario_input in outcome.scenario_inputs:
            what_ifs.setdefault(scenario_input.branch.folder, WhatIf()).step(scenario_input)
    return codec.decode(codec.encode(outcome)).scores.end_ms == ms(300)


@settings(max_examples=300)
@given(st.sampled_from(SPOTS), st.sampled_from(ODD))
def test_no_odd_value_anywhere_in_a_message_stops_the_twin(spot, value):
    role, message, path = spot

    assert survives(role, replaced(message, path, value))


def by_node(at, key="nodes", **values):
    return {"timestamp": iso(at), key: values}


def test_a_window_waits_for_further_messages_of_its_last_time_where_nodes_report():
    reader = Reader()
    reader.take("workload", heartbeat(0), heartbeat(300))
    reader.take("power", by_node(240, a=100), reading(300))
    assert reader.intake.release(now=0) is None

    again = Reader(last=reader.intake.flush())
    again.take("power", by_node(300, a=100))
    assert again.intake.release(now=0) is None
    again.take("power", by_node(300, b=200), by_node(300, "cpu_load", a=0.5), by_node(360, a=100))
    arrivals = again.intake.release(now=5)

    assert arrivals.heartbeat_ms == ms(300)
    assert (arrivals.readings["node_w"].to_pylist(), len(arrivals.rejected)) == ([[100], [200], [100]], 0)
    assert arrivals.loads.to_pylist() == [{"time_ms": ms(300), "nodes": "a", "cpu_load": [0.5]}]


def test_without_a_later_message_it_closes_after_the_grace():
    reader = Reader()
    reader.take("workload", heartbeat(0), heartbeat(300))
    reader.take("power", by_node(300, a=100))

    assert reader.intake.release(now=0) is reader.intake.release(now=9) is None
    assert reader.intake.release(now=10).heartbeat_ms == ms(300)


def test_loads_keep_the_time_of_a_site_without_workload_messages():
    reader = Reader()
    reader.take("power", *(by_node(at, "cpu_load", a=0.5) for at in (70, 130)))

    again = Reader(last=reader.intake.flush())
    again.take("power", by_node(370, "cpu_load", a=1))
    assert again.intake.release(now=0) is None  # A scheduler may yet speak.
    arrivals = again.intake.release(now=10)
    again.take("workload", end_marker(400))
    last = again.intake.release(now=10)

    assert (arrivals.first_ms, arrivals.heartbeat_ms) == (ms(70), ms(370) - 1)
    assert (last.final, len(last.rejected)) == (True, 0)


def test_loads_close_no_window_while_the_workload_has_unread_messages():
    reader = Reader()
    reader.intake.cursors["workload", 0].end = 5
    reader.take("power", *(by_node(at, "cpu_load", a=0.5) for at in (0, 400)))

    assert reader.intake.release(now=0) is reader.intake.release(now=100) is None


def test_a_scenario_may_name_a_price_in_that_folder_whose_times_are_the_sites(tmp_path):
    (tmp_path / "price.csv").write_text("time,price (EUR/kWh)\n2025-01-01 01:00,0.1\n2025-01-01 02:00,0.3\n")
    site = LiveSite("site", "unused", carbon_dir=str(tmp_path), timezone="CET")

    scenario = site.scenario_of(ScenarioSpec(name="tariff", price="price.csv"), LocalStorage())

    assert list(scenario.price.per_kwh[:2]) == [0.1, 0.3]
    assert to_iso(int(scenario.price.times_ms[0])).startswith("2025-01-01T00:00")
