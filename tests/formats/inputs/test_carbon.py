import pytest

from shadowatt.config import Settings
from shadowatt.formats.inputs.carbon import read_carbon
from support.readers import EIGHT_O_CLOCK_MS, mentions, refused, timed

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
