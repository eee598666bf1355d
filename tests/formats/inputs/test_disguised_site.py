"""Any mix of disguises of a meter and a carbon table gives the clean figures, or names its cause."""

import io
import zipfile
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt.models import InputError
from support.calibration import learn
from support.readers import Files, sacct
from support.slurm_logs import HOUR, clock, job

STEP, STEPS = 300, 72
TIMES = np.arange(STEPS + 1) * STEP
GRAMS = np.array([310.0, 280, 255, 240, 330, 405, 380])
RAPL_UJ = 262_143_328_850


class Disguise(NamedTuple):
    apply: object
    causes: tuple = ()  # One of these must be said where the figures differ, or the file is refused.


def total(columns):
    return sum(values for name, values in columns.items() if name.startswith("Rack"))


def beside(name, values_of):
    return Disguise(lambda columns: columns | {name: values_of(columns)}, (name,))


def renamed(old, new):
    return lambda columns: {name.replace(old, new): values for name, values in columns.items()}


def as_counters(unit, per_joule, wrap=np.inf):
    def apply(columns):
        return {
            name.replace("(W)", f"counter ({unit})"): values.cumsum() * STEP * per_joule % wrap
            if "(W)" in name
            else values
            for name, values in columns.items()
        }

    return apply


EXTRA_COLUMNS = [
    beside("Main feed (W)", total),
    beside("Total (W)", total),
    beside("Left PDU (W)", lambda columns: columns["Rack 1 (W)"]),
    beside("Spannung", lambda _: 230 + np.sin(TIMES)),
    beside("Chiller (W)", lambda columns: 0.3 * total(columns)),
    beside("Demand (kW)", lambda columns: np.maximum.accumulate(total(columns)) / 1000),
    beside("Inlet (°C)", lambda _: 21 + np.cos(TIMES)),
    Disguise(
        lambda columns: columns | {"Rack 2 (W)": columns["Rack 2 (W)"] * (TIMES < 3 * HOUR)}, ("Rack 2",)
    ),
]
FORMS = [
    Disguise(dict),
    Disguise(renamed("Rack 4 (W)", "Login nodes"), ("Login nodes",)),
    Disguise(
        lambda columns: renamed("(W)", "(kW)")({n: v / 1000 ** ("(W)" in n) for n, v in columns.items()})
    ),
    Disguise(as_counters("Wh", 1 / 3600)),
    Disguise(as_counters("uJ", 1e6, RAPL_UJ), ("wrap",)),
]
GRIDS = [
    ("Time,Intensity (gCO2/kWh)", lambda at, grams: f"{clock(at)},{grams}", ()),
    ("Time,Intensity (lbs/MWh)", lambda at, grams: f"{clock(at)},{grams / 0.45359237}", ()),
    ("Time,value,units", lambda at, grams: f"{clock(at)},{grams / 0.45359237},lbs_co2_per_mwh", ()),
    ("Time (UTC-08:00),gCO2/kWh", lambda at, grams: f"{clock(at - 8 * HOUR)},{grams}", ()),
    ("Time,Zone,gCO2/kWh", lambda at, grams: f"{clock(at + HOUR)},UTC+01:00,{grams}", ()),
    ("Time,Price (EUR/MWh),gCO2/kWh", lambda at, grams: f"{clock(at)},{grams / 3},{grams}", ()),
    ("Time,Price (EUR/MWh)", lambda at, grams: f"{clock(at)},{grams / 3}", ("Price",)),
    ("Time,gCO2/kWh (direct)", lambda at, grams: f"{clock(at)},{0.8 * grams}", ("--carbon-basis",)),
    ("Time,gCO2/kWh", lambda at, grams: "" if HOUR < at < 6 * HOUR else f"{clock(at)},{grams}", ("hole",)),
]
TEXTS = [
    lambda text: text.replace(",", ";").replace(".", ","),
    lambda text: text.replace("2025-03-13T", "13/03/2025 "),
    lambda text: f"Messwerte für Halle 2\n\n{text}\nExported on 20-03-2025 08:00\n",
    lambda text: text.replace("\n", "\r\n"),
]


def site_of(seed):
    """A log that has one job at a time for each of four hosts, and their watts, which are 120 to 360."""
    random, jobs, columns = np.random.default_rng(seed), [], {}
    for rack in range(1, 5):
        loads = random.integers(1, 17, 6) / 16
        jobs += [job(hour * HOUR, HOUR, load=load) for hour, load in enumerate(loads)]
        columns[f"Rack {rack} (W)"] = 120 + 240 * np.append(0, loads.repeat(HOUR // STEP))
    return sacct(*jobs), columns


def meter_text(columns):
    rows = (
        [clock(int(at)), *(f"{v:.6f}" for v in row)]
        for at, *row in zip(TIMES, *columns.values(), strict=True)
    )
    return "\n".join(",".join(row) for row in [["Time", *columns], *rows]) + "\n"


def grid_text(header, row, _):
    return "\n".join([header, *(row(hour * HOUR, grams) for hour, grams in enumerate(GRAMS))]) + "\n"


def saved(files, name, text, changes=(), encoding="utf-8", packs=False):
    for change in (each for each in TEXTS if each in changes):
        text = change(text)
    if not packs:
        return files.write(f"{name}.csv", text.encode(encoding))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(f"{name}.csv", text.encode(encoding))
    return files.write(f"{name}.zip", packed.getvalue())


def figures(inputs):
    totals = learn(inputs.site, inputs.tasks, inputs.readings).totals
    return totals["energy_j"], totals["carbon_g"]


@settings(max_examples=30)
@given(
    st.integers(0, 20),
    st.lists(st.sampled_from(EXTRA_COLUMNS), max_size=3, unique_by=id),
    st.sampled_from(FORMS),
    st.sampled_from(GRIDS),
    st.tuples(st.sets(st.sampled_from(TEXTS)), st.sampled_from(["utf-8", "utf-16", "cp1252"]), st.booleans()),
)
def test_the_figures_are_the_clean_ones_or_the_cause_is_named(
    tmp_path_factory, seed, extras, form, grid, saving
):
    files, (log, columns) = Files(tmp_path_factory.mktemp("site")), site_of(seed)
    clean = {
        "power": saved(files, "a", meter_text(columns)),
        "carbon": saved(files, "b", grid_text(*GRIDS[0])),
    }
    expected = figures(files.load(log, **clean))
    for disguise in [*extras, form]:
        columns = disguise.apply(columns)
    power, carbon = (
        saved(files, "pdu", meter_text(columns), *saving),
        saved(files, "grid", grid_text(*grid), *saving),
    )
    of_meter = [cause.removesuffix(" (W)") for disguise in [*extras, form] for cause in disguise.causes]

    try:
        inputs = files.load(log, power=power, carbon=carbon)
    except InputError as error:
        assert any(cause in str(error) for cause in [*of_meter, *grid[2]]), error
        return

    (energy_j, carbon_g), said = figures(inputs), " ".join(inputs.warnings)
    assert energy_j == pytest.approx(expected[0], rel=0.005) or any(cause in said for cause in of_meter), said
    intensity = pytest.approx(expected[1] / expected[0], rel=0.005)
    if not any(cause in said for cause in [*grid[2], *of_meter]):
        assert carbon_g / energy_j == intensity, said
