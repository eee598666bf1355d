from datetime import datetime
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt.config.inputs import InputSettings
from shadowatt.formats.inputs.price import is_constant, read_price
from shadowatt.models.errors import InputError
from shadowatt.models.site.price import PriceTrace
from shadowatt.models.units import HOUR_MS, to_ms


def at(text):
    return to_ms(datetime.fromisoformat(text))


def hourly(trace, first, hours, step_ms=HOUR_MS):
    return trace.just_before(at(first) + 1 + step_ms * np.arange(hours)).tolist()


@pytest.fixture
def read(tmp_path):
    def reading(text, **options):
        (tmp_path / "price.csv").write_text(text)
        return read_price(tmp_path / "price.csv", InputSettings(**options))

    return reading


@pytest.mark.parametrize("timezone", ["UTC", "America/Chicago"])
@pytest.mark.parametrize(
    ("name", "column", "first", "per_mwh", "hours"),
    [
        ("entsoe-2022.csv", None, "2022-10-29T23:00Z", [100.37, 99.96, 97.23, 98.29], 73),
        ("entsoe-2025.csv", None, "2025-03-29T23:00Z", [46.31, 7.47, 4.34], 71),
        ("smard-2024.csv", "Deutschland", "2024-03-30T23:00Z", [75.70, 66.71, 64.98], 71),
    ],
)
def test_exports_keep_their_own_clocks_across_a_change(shared, timezone, name, column, first, per_mwh, hours):
    trace = read_price(shared / "prices" / name, InputSettings(price_column=column, timezone=timezone))
    assert hourly(trace, first, len(per_mwh)) == pytest.approx(np.array(per_mwh) / 1000)
    assert (trace.currency, trace.covered_ms(0, at("2030-01-01T00:00Z"))) == ("EUR", hours * HOUR_MS)


def test_a_years_export_with_a_skipped_hour_a_hole_and_no_prices_yet_at_its_end(read):
    hours = np.arange("2023-01-01", "2024-01-01T01", dtype="datetime64[h]").astype(datetime)
    rows = ['"MTU (CET/CEST)","Day-ahead Price [EUR/MWh]","Currency","BZN|NL"']
    for begin, end in pairwise(hours):
        name = f"{begin:%d.%m %H}"
        price = {"26.03 02": "", "01.06 12": "N/A"}.get(name, "-" if begin >= hours[-25] else -begin.hour)
        rows += [f'"{begin:%d.%m.%Y %H:%M} - {end:%d.%m.%Y %H:%M}","{price}","EUR"'] * (
            1 + (name == "29.10 02")
        )
    trace = read("\n".join(rows))
    assert trace.holes(at("2022-12-31T23:00Z"), at("2023-12-31T23:00Z")) == [
        (at("2023-06-01T10:00Z"), at("2023-06-01T11:00Z")),
        (at("2023-12-30T23:00Z"), at("2023-12-31T23:00Z")),
    ]
    assert hourly(trace, "2023-03-26T00:00Z", 2) == [-0.001, -0.003]


def test_quarter_hours_follow_hours_and_the_repeated_hour_names_its_zone(read):
    rows = [f"25/10/2025 {h}:00:00 - 25/10/2025 {h + 1}:00:00,BZN|AT,Sequence 1,{h}" for h in range(17, 24)]
    clocks = [(0, ""), (1, ""), (2, " (CEST)"), (2, " (CET)"), (3, "")]
    for n, (hour, zone, minute) in enumerate((*clock, m) for clock in clocks for m in range(0, 60, 15)):
        period = f"26/10/2025 0{hour}:{minute:02}:00{zone}"
        rows += [f"{period} - {period},BZN|AT,Sequence {s},{n * s}" for s in (1, 2)]
    trace = read("\n".join(["MTU (CET/CEST),Area,Sequence,Day-ahead Price (EUR/MWh)", *rows]))
    assert hourly(trace, "2025-10-25T21:00Z", 24, HOUR_MS // 4) == pytest.approx(np.r_[[23] * 4, 0:20] / 1000)


@pytest.mark.parametrize(
    "text",
    [
        "days,from,to,price (EUR/kWh)\n,,,0.1\nMon-Fri,07:00,23:00,0.3",
        "days;hours;ct/kWh\nweekdays;7-23;30\nweekdays;23-7;10\nSat, Sun;all;10",
        "day,start,price\nMon-Fri,07:00,€0.30\nMon-Fri,11pm,€0.10\nweekend,00:00,€0.10",
    ],
)
def test_a_tariff_follows_the_sites_clocks(read, text):
    trace = read(text, timezone="Europe/Amsterdam")
    changes = ["2025-03-28T06:00Z", "2025-03-28T22:00Z", "2025-03-31T05:00Z", "2025-03-31T21:00Z"]
    assert trace.changes(at("2025-03-28T00:00Z"), at("2025-04-01T00:00Z")).tolist() == [*map(at, changes)]
    assert hourly(trace, "2025-03-31T04:00Z", 2) == pytest.approx([0.1, 0.3])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.sampled_from(["Europe/Berlin", "Australia/Lord_Howe", "+05:30"]), st.integers(0, 2**32))
def test_a_tariff_changes_exactly_where_its_price_does(zone, seed):
    random, quarter_ms = np.random.default_rng(seed), HOUR_MS // 4
    times_ms = np.union1d([0], random.integers(0, 16, 3)) * quarter_ms
    trace = PriceTrace(times_ms, random.integers(0, 3, (12, 7, len(times_ms))) * 1.0, None, zone)
    quarters_ms = np.arange(at("2025-03-25T00:00Z"), at("2025-04-10T00:00Z"), quarter_ms)
    differs = np.diff(trace.just_before(quarters_ms + 1)) != 0
    assert trace.changes(quarters_ms[0], quarters_ms[-1]).tolist() == quarters_ms[1:][differs].tolist()


def test_a_list_of_changes_holds_each_price_until_the_next_or_its_own_end(read):
    trace = read("date,price\n2025-01-01,0.2\n2025-01-03,-0.1\n2025-03-01,0.3")
    assert hourly(trace, "2025-02-28T23:00Z", 2) == [-0.1, 0.3]
    trace = read("start,end,USD/MWh\n2025-01-01,2025-01-02,20\n2025-01-03,2025-06-01,30")
    assert trace.holes(at("2025-01-01T00:00Z"), at("2025-06-01T00:00Z")) == [
        (at("2025-01-02T00:00Z"), at("2025-01-03T00:00Z"))
    ]


@pytest.mark.parametrize(
    ("text", "price", "currency"),
    [(0.25, 0.25, None), ("-0,05", -0.05, None), ("€0.25", 0.25, "EUR"), ("85 USD/MWh", 0.085, "USD")],
)
def test_constants(text, price, currency):
    assert not is_constant(f"{text}.csv") and not is_constant("2024.csv")
    assert is_constant(text) and read_price(text) == PriceTrace.constant(price, currency)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,price\n2025-01-01 00:00,85\n2025-01-01 01:00,90", "states no unit"),
        ("time,DE [€/MWh],FR [€/MWh]\n2025-01-01 00:00,85,90", "give --price-column"),
        ("time,price,currency\n2025-01-01 00:00,1,PLN\n2025-01-01 01:00,1,EUR", "'EUR', 'PLN'"),
        ("time,price\n2025-01-01 00:00,1\n2025-01-01 00:00,2", "different prices"),
        ("from,to,price\n07:00,19:00,1\n18:00,23:00,2", "line 2 and line 3"),
        ("days,price\nholidays,1", "write it like Mon-Fri"),
    ],
)
def test_doubtful_tables_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
