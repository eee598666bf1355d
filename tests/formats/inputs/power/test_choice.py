"""What the values and the topology show about the columns of a meter. The site draws 400 to 1,200 W."""

import numpy as np
import pytest

from support.readers import mentions, prometheus, refused, site_json, timed, wide

SITE = site_json()
A, B = np.array([310, 420.5, 380, 505, 350, 460]), np.array([290, 330.5, 480, 405, 520, 310])
WATTS = (A + B).tolist()
IPMI = {"__name__": "ipmi_power_watts"}


def read(files, content, site=SITE, **options):
    return pytest.approx(list(files.meter(content, site=site, **options).values()))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (
            {"PDU 1 (W)": A, "PDU 2 (W)": B, "Chiller (W)": 0.15 * (A + B)},
            "'Chiller (W)' is always 0.15 times",
        ),
        ({"Wirkleistung": A + B, "Blindleistung": 0.2 * (A + B)}, "'Blindleistung' is always 0.2 times"),
        ({"Wirkleistung": A + B, "Spannung": [229, 231] * 3}, "like a voltage"),
        ({"Active (W)": A + B, "Demand (W)": np.roll(A + B, 1)}, "more than the topology can draw"),
        ({"Rack 1": A, "Rack 2": B / 2, "Login nodes": B[::-1] / 2}, "'Login nodes' is not named as power"),
        ({"Total (W)": A, "Rack 1 (W)": A + 9, "Rack 2 (W)": B}, "is called a total, but is less"),
    ],
)
def test_a_column_that_seems_to_be_something_else_is_asked_about(files, columns, cause):
    with refused(cause, "--power-columns"):
        read(files, wide(**columns))
    assert read(files, wide(**columns), power_columns="*") == sum(map(np.array, columns.values())).tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"Row A": A, "Row B": B},
        {"Rack 1 (A)": A, "Rack 1 (B)": B},
        {"Power (W)": A + B, "Power (BTU/hr)": 3.412 * (A + B)},
        {"Nr": range(1, 7), "Rack 1": A, "Rack 2": B, "Voltage": [230] * 6, "Inlet temp": A / 20},
        {"Rack 1": A / 2, "Rack 2": A / 2 + 1, "Rack South": B - 1},
        {"Rack 1 total": A, "Rack 2 total": B, "Rack 1 L1": A - 99, "Rack 1 L2": [99] * 6, "Rack 2 L1": B},
        {"alpha": A / 2, "beta": A / 2, "gamma": B / 2, "delta": B / 2},
    ],
)
def test_parts_are_summed_whatever_their_names(files, columns):
    assert read(files, wide(**columns)) == WATTS
    assert not files.findings.warnings


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"realLoad(watts)": A + B, "calculatedLoad(watts)": A + B}, "has the same values as"),
        ({"feed": A + B, "n1": A, "n2": B}, "never summed with its parts"),
    ],
)
def test_the_same_watts_twice_are_read_once_where_the_topology_settles_it(files, columns, cause):
    assert read(files, wide(**columns)) == WATTS
    assert mentions(files.findings.warnings, cause, "left out")
    with refused(cause, "--power-columns"):
        read(files, wide(**columns), site=None)


def test_equal_halves_are_summed_where_the_hosts_need_both(files):
    assert read(files, wide(north=A / 1.5, south=A / 1.5)) == (A / 0.75).tolist()
    assert mentions(files.findings.warnings, "only the sum of all fits")


def test_unlike_names_without_other_evidence_are_summed_with_a_warning(files):
    assert read(files, wide(pdu1=A, pdu2=B - B[::-1] / 9, storage=B[::-1] / 9)) == WATTS
    assert mentions(files.findings.warnings, "'storage'", "names are unlike", "--power-columns")


def test_like_names_with_the_same_changing_values_are_warned_of(files):
    read(files, wide(pdu1=A, pdu2=B, pdu3=B))
    assert mentions(files.findings.warnings, "'pdu3'", "summed twice")


def test_a_nodes_meter_is_never_summed_with_its_supplies(files):
    shares = {"Power Meter": 1, "Power Supply 1": 0.55, "Power Supply 2": 0.4}
    series = [
        (IPMI | {"instance": node, "id": str(number), "name": name}, [watts * shares[name]] * 3)
        for node, watts in {"n1": 500, "n2": 400}.items()
        for number, name in enumerate(shares)
    ]
    assert read(files, prometheus(*series)) == [900] * 3
    with refused("never summed"):
        read(files, prometheus(*series), site=None)


@pytest.mark.parametrize(
    "label",
    [{"name": "Total Power"}, {"cpu": "Xeon Max 9480"}, {"partition": "all"}, {"dc": "mw"}, {"queue": "gpu"}],
)
@pytest.mark.parametrize("metric", [IPMI, {"__name__": "node_power"}, {}])
def test_a_label_that_only_describes_a_node_has_no_say(files, metric, label):
    series = [(metric | {"instance": "a"} | label, A), (metric | {"instance": "north"}, B)]
    assert read(files, prometheus(*series)) == WATTS
    assert not files.findings.warnings


def test_a_label_that_says_total_is_believed_where_the_values_agree(files):
    series = [(IPMI | {"pdu": name}, watts) for name, watts in {"a": A, "b": B, "total": A + B}.items()]
    assert read(files, prometheus(*series)) == WATTS


def test_a_message_has_the_whole_of_each_name(files):
    with refused(f"'{'x' * 90} input power'", f"'{'x' * 90} output power'"):
        read(files, timed(f"time,{'x' * 90} input power,{'x' * 90} output power", "500,480"))


def test_every_column_is_recorded_with_its_use(files):
    read(files, wide(**{"a (W)": A, "b (W)": B, "Max (W)": A * 3, "Temp": A / 20, "note": "ok" * 3}))
    assert files.findings.facts["columns"]["power"] == {
        "the time": ["time"],
        "summed: power, in W": ["a (W)", "b (W)"],
        "left out: a bound and no reading": ["Max (W)"],
        "left out: neither power nor energy": ["Temp"],
        "left out: no measurement": ["note"],
    }


def test_a_part_that_reads_zero_is_named_with_its_dates(files):
    read(files, wide(pdu1=A, pdu2=[*B[:3], 0, 0, 0], pdu3=[0] * 6))
    first = "'pdu2' reads 0 W from 2025-03-13T08:15:00Z to 2025-03-13T08:25:00Z"
    assert mentions(files.findings.warnings, first, "'pdu3' reads 0 W throughout")


def test_a_part_that_stops_is_named_even_if_it_is_filled(files):
    read(files, wide(pdu1=A, pdu2=[*B[:3], None, None, None]), power_missing="fill")
    assert mentions(files.findings.warnings, "'pdu2' has no value from 2025-03-13T08:15:00Z")


@pytest.mark.parametrize("answer", [{"isPartial": True}, {"warnings": ["partial response"]}])
def test_a_partial_answer_is_warned_of(files, answer):
    read(files, prometheus((IPMI, A), **answer))
    assert mentions(files.findings.warnings, "partial")


@pytest.mark.parametrize("energy", [[0, 50, 100, 150, 200], [50] * 5], ids=["counter", "intervals"])
@pytest.mark.parametrize("watts", [600, 900])
def test_power_is_checked_against_the_energy_beside_it(files, energy, watts):
    files.meter(wide(**{"Energy (Wh)": energy, "Demand (W)": [watts] * 5}))
    assert mentions(files.findings.warnings, "'Demand (W)'", "does not agree") == (watts == 900)
