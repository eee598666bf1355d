import pytest

from shadowatt.config import Settings
from shadowatt.formats.inputs.carbon import read_carbon
from support.readers import EIGHT_O_CLOCK_MS, mentions, refused, sacct, timed
from support.workloads import play

PORTAL = "Datetime (UTC),Zone id,Carbon intensity gCO₂eq/kWh (direct),Carbon intensity gCO₂eq/kWh ({}),RE%"


@pytest.fixture
def read(files):
    def read(text, name="grid.csv", **options):
        trace = read_carbon(
            files.write(name, text), Settings().with_options(**options).inputs, files.findings
        )
        return dict(zip((trace.times_ms - EIGHT_O_CLOCK_MS) / 1000, trace.grams_per_kwh, strict=True))

    return read


@pytest.mark.parametrize("lifecycle", ["LCA", "Life cycle"])
def test_electricity_maps_gives_life_cycle_intensity_in_utc_unless_asked_for_direct(read, lifecycle):
    text = timed(PORTAL.format(lifecycle), "NL,200,250.5,40", "NL,,,", "NL,100,150,60")
    assert read(text, timezone="Europe/Amsterdam") == {0: 250.5, 300: 250.5, 600: 150}
    assert read(text, carbon_basis="direct") == {0: 200, 300: 200, 600: 100}


@pytest.mark.parametrize(
    "text",
    [
        timed("timestamp,carbon_intensity", 250),
        timed("time,kgCO2e/kWh", 0.25),
        timed("time,gCO2/MWh", 250_000),
        timed("time,carbon_intensity_avg,carbon_intensity_direct_avg,carbon_intensity_import_avg", "250,1,2"),
        timed("time,Actual Intensity,Forecast Intensity,Index", "250,260,high"),
        "from,to,intensity\n2025-03-13T08:00Z,2025-03-13T08:30Z,250\n",
        "13-03-2025 08:00;250,0\n",
    ],
)
def test_other_tables_give_grams_from_their_time_on(read, text):
    assert read(text) == {0: 250}


def test_the_answer_of_the_api_is_read(read):
    text = '{"history": [{"zone": "NL", "datetime": "2025-03-13T08:00:00.000Z", "carbonIntensity": 250}]}'
    assert read(text, "grid.json") == {0: 250}


@pytest.mark.parametrize("constant", [250, "250", "250,0", "250 gCO2/kWh"])
def test_one_number_is_a_constant(constant):
    assert read_carbon(constant).grams_per_kwh.tolist() == [250]


@pytest.mark.parametrize("constant", ["-1", "nan", "1e9", "1,200"])
def test_a_constant_that_is_no_intensity_is_refused(constant):
    with refused("carbon", constant):
        read_carbon(constant)


def test_values_that_look_like_kilograms_are_warned_of(read, files):
    read(timed("time,intensity", 0.25, 0.3))
    assert mentions(files.findings.warnings, "kgCO2/kWh")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (timed("time,intensity", 1, -5), "line 3, column 'intensity': '-5' is negative"),
        (timed("time,intensity", 1, 2, minutes=0), "two rows give different intensities"),
        (timed("time,intensity (direct)", 1), "--carbon-basis direct"),
        (timed("time,NL,DE", "1,2"), "--carbon-column"),
        (timed("time,zone,intensity", "NL,1", "DE,2"), "'NL', 'DE'"),
        (timed("time,intensity", ""), "no row has a carbon intensity"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(read, text, message):
    with refused("grid.csv", message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (timed("time,CO2 intensity (pounds per MWh)", 1000), {}),
        (timed("time,(lbs of CO2/MWh)", 1000), {}),
        (timed(",Carbon intensity (lbs/MWh)", 1000), {}),
        (timed("point_time,value,units", "1000,lbs_co2_per_mwh"), {}),
        (timed("time,intensity", "1000 lb/MWh"), {}),
        (timed("time,Price (EUR/MWh),lb CO₂e/MWh", "80,1000"), {}),
        (timed("time,co2_moer", 1000), {"carbon_unit": "lb/MWh"}),
    ],
)
def test_pounds_are_converted_wherever_they_are_stated(read, files, text, options):
    assert read(text, **options) == {0: pytest.approx(453.59237)}
    assert not files.findings.warnings


def test_the_unit_of_an_answer_may_be_in_its_meta(read):
    text = '{"data": [{"point_time": "2025-03-13T08:00Z", "value": 1000}], "meta": {"units": "lbs/MWh"}}'
    assert read(text, "grid.json") == {0: pytest.approx(453.59237)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (timed("time,Price (EUR/MWh)", 80), "no column holds the intensity"),
        (timed("time,spot_price", 80), "no column holds the intensity"),
        (timed("time,Load (MW)", 80), "no column holds the intensity"),
        (timed("time,value,unit", "80,EUR/MWh"), "'EUR/MWh'"),
        (timed("time,co2_moer", 1000), "--carbon-unit"),
        (timed("time,CO2 (oz/kWh)", 16), "--carbon-unit"),
    ],
)
def test_what_may_be_no_intensity_in_grams_is_asked_about(read, text, message):
    with refused(message):
        read(text)


def test_a_column_that_does_not_say_what_it_is_is_warned_of(read, files):
    assert read(timed("time,NL", 250)) == {0: 250}
    assert mentions(files.findings.warnings, "'NL'", "gCO2/kWh")


def test_rows_that_state_their_basis_are_only_used_on_it(read):
    row = '{{"datetime": "2025-03-13T08:00:00Z", "carbonIntensity": {}, "emissionFactorType": "{}"}}'
    lifecycle, direct = row.format(300, "lifecycle"), row.format(200, "direct")
    assert read(f"[{lifecycle}, {direct}]", "grid.json", carbon_basis="direct") == {0: 200}
    with refused("no direct intensity"):
        read(f"[{lifecycle}]", "grid.json", carbon_basis="direct")


def test_a_faulty_cell_among_many_is_set_aside(read, files):
    assert set(read(timed("time,intensity", *[250] * 60, -999, *[250] * 60)).values()) == {250}
    assert mentions(files.findings.warnings, "line 62", "is negative")


@pytest.mark.parametrize("lost", ["rows", "values"])
def test_a_hole_in_the_run_is_warned_of(files, lost):
    lines = timed("time,intensity", 1, 2, 3, *[""] * 10, 4, minutes=60).splitlines()
    carbon = files.write("grid.csv", "\n".join(line for line in lines if lost == "values" or line[-1] != ","))
    inputs = files.load(sacct({"Elapsed": "13:00:00", "End": "2025-03-13T21:00:00"}), carbon=carbon)
    assert mentions(inputs.warnings, "1 hole", "to 2025-03-13T21:00:00Z")
    assert (
        play(inputs.site, inputs.tasks).totals["carbon_covered_ms"]
        == (3 if lost == "rows" else 6) * 3_600_000
    )
    assert not mentions(files.load(sacct(), carbon=carbon).warnings, "hole")
