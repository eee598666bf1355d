"""DataFrames and Arrow tables in place of files."""

import json
import pickle

import pandas
import pyarrow as pa
import pytest

from shadowatt.config import Settings
from support.readers import EIGHT_O_CLOCK_MS, refused, sacct

TIMES = pandas.date_range("2025-03-13 09:00", periods=2, freq="5min")
FRAME = pandas.DataFrame({"power_kw": [0.5, 0.6]}, index=TIMES)
FORMS = {
    "time as index": FRAME,
    "time as column": FRAME.reset_index(names="when"),
    "zoned": FRAME.tz_localize("Europe/Amsterdam").tz_convert("Asia/Tokyo"),
    "periods": FRAME.to_period("5min"),
    "series": FRAME["power_kw"],
    "numbered columns": pandas.DataFrame([[200, 300], [250, 350]], index=TIMES),
    "numbers and text": pandas.DataFrame({"W": [500, "600"]}, index=TIMES),
    "stacked": pandas.DataFrame({"n1": [200, 250], "n2": [300, 350]}, index=TIMES).stack(),
    "categories": pandas.DataFrame(
        {"time": [*TIMES, *TIMES], "node": pandas.Categorical(list("aabb")), "W": [200, 250, 300, 350]}
    ),
    "arrow": pa.table({"time": TIMES, "W": [500, 600]}),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_meter_in_memory_is_read_like_its_file(files, form):
    readings = files.load(sacct(), power=FORMS[form], timezone="Europe/Amsterdam").readings
    assert readings["time_ms"].to_pylist() == [EIGHT_O_CLOCK_MS, EIGHT_O_CLOCK_MS + 300_000]
    assert readings["power_w"].to_pylist() == [500, 600]


def test_load_and_carbon_may_be_in_memory(files):
    inputs = files.load(
        sacct(), load=FRAME.set_axis(["load"], axis=1), carbon=FRAME.set_axis(["kg/kWh"], axis=1)
    )
    assert inputs.loads["cpu_load"][0].as_py() == [0.5] * 4
    assert inputs.site.carbon["C"].grams_per_kwh.tolist() == [500, 600]


def test_what_is_stored_or_sent_describes_the_table_and_does_not_hold_it(files):
    inputs, described = files.load(sacct(), power=FRAME), "<power: DataFrame 2 x 1>"
    assert json.loads(json.dumps(inputs.files))["power"] == described
    assert inputs.settings.in_force()["inputs"]["power"] == described
    assert type(pickle.loads(pickle.dumps(inputs.settings)).inputs.power) is str


def test_messages_name_the_table(files):
    with refused("<power: DataFrame 2 x 1>", "no column holds times"):
        files.load(sacct(), power=FRAME.reset_index(drop=True))
    with refused("power", "string"):
        Settings().with_options(power={"W": [1]})
