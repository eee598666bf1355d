"""Which columns of a meter's export are summed, and in which unit."""

import pytest

from support.readers import mentions, prometheus, refused, timed


@pytest.mark.parametrize(
    ("name", "watts"),
    [
        *((name, 2) for name in ("power", "value", "Watts", "Active Power [W]", "kwh_meter_power (W)")),
        *(
            (name, 2000)
            for name in ("kW", "power_kw", "POWER KW", "Pwr.kW", "PowerKW", "Leistung in kilowatt")
        ),
        ("load (MW)", 2e6),
        ("power (mW)", 0.002),
        ("host_power_microwatts", 2e-6),
    ],
)
def test_the_header_gives_the_unit_and_otherwise_it_is_watts(files, name, watts):
    assert files.meter(timed(f"time,{name}", 2)) == {0: watts}


def test_the_option_beats_the_headers_unit_with_a_warning(files):
    assert files.meter(timed("time,power (W)", 2), power_unit="kw") == {0: 2000}
    assert mentions(files.findings.warnings, "--power-unit kW overrules")


@pytest.mark.parametrize(
    "names",
    [
        "cpu01,gpu01,login",
        "10.0.0.1,10.0.0.2,10.0.0.3",
        "rack_v,rack_w,rack_x",
        "power | cpu-1-1,power | gpu-2-1,power | mem-3-1",
        "n1 Power_Usage,n2 Power_Usage,n3 Power_Usage",
        "L1 (W),L2 (W),L3 (W)",
    ],
)
def test_columns_of_one_metric_are_summed(files, names):
    assert files.meter(timed(f"time,{names}", "100,110,120")) == {0: 330}


@pytest.mark.parametrize(
    ("names", "values"),
    [
        ("Total (W),L1 (W),L2 (W)", "300,100,200"),
        ("Active Power (W),Apparent Power (VA),Voltage (V),Energy (kWh)", "300,310,230,9"),
        ("Pwr.kW,Pwr Max.kW,Temp.C,Ph I.A", "0.3,0.4,20,1"),
        ("Average,Peak", "300,400"),
        ("power_w,power_kw", "300,0.3"),
        ("n1-Power,n1-CPU1 Temp,n2-Power,n2-Fan speed", "100,40,200,9000"),
    ],
)
def test_what_is_not_part_of_the_reading_is_left_out_and_named(files, names, values):
    assert files.meter(timed(f"time,{names}", values)) == {0: 300}
    assert mentions(files.findings.notes + files.findings.warnings, "not part of the reading")


@pytest.mark.parametrize(
    "names",
    [
        "n1|power,n1|cpu_power",
        "input_power,output_power",
        "rapl_power,ipmi_power",
        "Inlet 1 (W),Outlet 1 (W)",
        "measured,predicted",
    ],
)
def test_different_metrics_are_never_summed(files, names):
    text = timed(f"time,{names}", "300,100")
    with refused("different metrics", "--power-columns"):
        files.meter(text)
    assert files.meter(text, power_columns=names.split(",")[1].upper()) == {0: 100}


def test_a_price_or_an_intensity_is_no_energy(files):
    with refused("no column holds power or energy"):
        files.meter(timed("time,Price (EUR/kWh),Intensity gCO₂eq/kWh", "0.3,250"))


def test_a_total_that_is_not_named_so_is_never_summed_with_its_parts(files):
    text = timed("time,feed,n1,n2", "305,100,200", "406,150,250", "355,120,230")
    with refused("'feed' equals the sum", "--power-columns"):
        files.meter(text)
    assert list(files.meter(text, power_columns="n*").values()) == [300, 400, 350]
    with refused("no column of numbers matches 'fed'", "did you mean 'feed'"):
        files.meter(text, power_columns="fed")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,node,power", "{time},n{node},{watts}"),
        ("Series,Time,Value", "n{node},{time},{watts}"),
        ("time,value,node,name", "{time},{watts},{node},total_power"),
        ("name,tags,time,mean", "power,host=n{node},{time},{watts}"),
        (",result,table,_start,_time,_value,_field,host", ",,{node},2025-03-01,{time},{watts},power,n{node}"),
        ("itemid,clock,value,ns", "{node},{time},{watts},555"),
    ],
)
def test_a_row_for_each_node_and_time_is_summed_by_time(files, header, row):
    rows = [
        row.format(time=f"2025-03-13T08:0{minute}:00Z", node=node, watts=100 * node + minute)
        for node in (1, 2)
        for minute in (0, 5)
    ]
    assert files.meter("\n".join([header, *rows])) == {0: 300, 300: 310}


def test_nodes_that_are_polled_in_turn_are_interpolated_to_common_times(files):
    rows = [f"{1_741_852_800 + second},{1 + second // 30 % 2},{second}" for second in range(0, 240, 30)]
    assert files.meter("\n".join(["time,node_id,power", *rows])) == {60: 120, 120: 240, 180: 360}


def test_rows_that_repeat_times_without_naming_their_node_are_refused(files):
    with refused("--power-node-column"):
        files.meter(timed("time,power", 1, 2, minutes=0))


def test_prometheus_series_of_one_metric_are_summed(files):
    name = {"__name__": "pdu_power_kilowatts", "job": "energy"}
    series = [(name | {"pdu": "a"}, [1, 2]), (name | {"pdu": "b"}, [3, 4])]
    assert files.meter(prometheus(*series)) == {0: 4000, 30: 6000}
    assert files.meter(prometheus(({"job": "energy"}, [1, 2]))) == {0: 1, 30: 2}
    with refused("different metrics"):
        files.meter(prometheus(*series, ({"__name__": "bmc_power_watts"}, [5, 6])))


def test_a_prometheus_counter_is_known_by_its_name(files):
    assert files.meter(prometheus(({"__name__": "rapl_joules_total"}, [50, 3050]))) == {0: None, 30: 100}


def test_a_failed_prometheus_query_is_refused(files):
    with refused("query failed", "too many points"):
        files.meter('{"status": "error", "error": "too many points"}')
