from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.readers import EIGHT_O_CLOCK_MS, Files, mentions, refused


def table(*times, header="time"):
    return f"{header};power\n" + "".join(f"{time};{100 + n}\n" for n, time in enumerate(times))


@pytest.mark.parametrize(
    "time",
    [
        *("2025-03-13T09:00:00", "2025-03-13 09:00", "2025/03/13 9:00:00.000", "20250313090000"),
        *("13-03-2025 09:00", "13.03.25 09:00:00", "3/13/2025 9:00 AM", "13-Mar-25 09:00"),
        *("Mar 13, 2025 @ 09:00:00.000", "Thu Mar 13 09:00:00 CET 2025", "45729,375"),
        *("2025-03-13T08:00:00Z", "2025-03-13T03:00:00-05:00", "2025-03-13 08:00:00 UTC"),
        *("2025-03-13T08:00:00.000000001Z", "Thu Mar 13 2025 02:00:00 GMT-0600 (Central Standard Time)"),
        *("1741852800", "1741852800000", "1741852800000000", "1741852800000000000"),
    ],
)
def test_every_spelling_gives_the_same_instant(files, time):
    assert files.meter(table(time), timezone="Europe/Amsterdam") == {0: 100}


def test_date_and_clock_may_be_two_columns_and_a_day_may_end_at_24(files):
    assert list(files.meter(table("13-03-2025;08:00", "13-03-2025;24:00", header="Date;Time"))) == [0, 57_600]


def test_a_header_that_says_utc_and_the_meters_own_zone_beat_the_timezone(files):
    time, options = "2025-03-13 08:00", {"timezone": "Asia/Tokyo"}
    assert files.meter(table(time, header="Time (UTC)"), **options) == {0: 100}
    assert files.meter(table(time), **options, power_timezone="-01:00") == {3600: 100}


def test_day_and_month_are_told_by_another_row_or_by_the_option(files):
    with refused("line 3", "'03/04/2025 08:00'", "--date-order"):
        files.meter(table("03/03/2025 08:00", "03/04/2025 08:00"))
    april_s, march_s = 21 * 86_400, -9 * 86_400
    assert list(files.meter(table("03/04/2025 08:00", "13/03/2025 08:00"))) == [0, april_s]
    assert list(files.meter(table("03/04/2025 08:00", "03/13/2025 08:00"))) == [march_s, 0]
    assert list(files.meter(table("03/04/2025 08:00"), date_order="mdy")) == [march_s]
    with refused("line 3", "not a date in the order dmy"):
        files.meter(table("13/03/2025 08:00", "03/14/2025 08:00"))


@settings(max_examples=30)
@given(
    st.sampled_from(
        [
            ("Europe/Amsterdam", datetime(2025, 10, 25, 22, tzinfo=UTC)),
            ("Europe/Amsterdam", datetime(2025, 3, 29, 22, tzinfo=UTC)),
            ("America/Chicago", datetime(2025, 11, 2, 4, tzinfo=UTC)),
            ("Australia/Lord_Howe", datetime(2025, 4, 5, 12, tzinfo=UTC)),
        ]
    ),
    st.sampled_from([5, 15, 30]),
    st.sampled_from(["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M", "%b %d %Y %I:%M %p"]),
    st.booleans(),
)
def test_local_times_stay_in_order_through_a_change_of_the_clocks(
    tmp_path_factory, night, minutes, spelling, newest_first
):
    zone, first = night
    times = [first + timedelta(minutes=offset) for offset in range(0, 360, minutes)]
    times = times[::-1] if newest_first else times
    text = table(*(time.astimezone(ZoneInfo(zone)).strftime(spelling) for time in times))
    expected = {time.timestamp() - EIGHT_O_CLOCK_MS / 1000: 100 + n for n, time in enumerate(times)}
    assert Files(tmp_path_factory.mktemp("meter")).meter(text, timezone=zone) == expected


def test_a_repeated_hour_read_as_utc_is_not_lost_in_silence(files):
    files.meter(table(*(f"2025-10-26 0{hour}:00" for hour in (0, 1, 2, 2, 3, 4))))
    assert mentions(files.findings.warnings, "line 5", "--timezone")


def test_small_numbers_count_from_the_workload_in_a_unit_that_must_be_clear(files):
    assert list(files.meter(table(30_000, 60_000))) == [30, 60]
    assert list(files.meter(table(0, 300, header="time_s"))) == [0, 300]
    assert list(files.meter(table(0, 300), power_time_unit="s")) == [0, 300]
    with refused("--power-time-unit"):
        files.meter(table(0, 300))


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("2025-03-30 02:30", "clocks skip that hour"),
        ("2025-03-13 08:00 PST", "names the zone PST"),
        ("08:00:00", "lacks its year"),
        ("2025-02-30 08:00", "is not a time"),
        ("9999-12-31 00:00:00", "between 1970 and 2200"),
    ],
)
def test_a_time_that_cannot_be_placed_is_refused_with_the_cause(files, time, message):
    with refused("line 2", message):
        files.meter(table(time), timezone="Europe/Amsterdam")


@pytest.mark.parametrize(
    ("header", "time"),
    [
        ("Time (UTC-08:00)", "2025-03-13 00:00"),
        ("Time GMT+5:30", "2025-03-13 13:30"),
        ("Time [Europe/Paris]", "2025-03-13 09:00"),
        ("time;tz", "2025-03-13 09:00;Europe/Paris"),
        ("time;offset", "2025-03-13 03:00;-05:00"),
        ("date;heure;date_heure", "2025-03-13;09:00;2025-03-13T09:00:00+01:00"),
        ("time;epoch", "2025-03-13 09:00;1741852800"),
    ],
)
def test_a_zone_that_the_table_states_beats_the_given_one(files, header, time):
    assert files.meter(table(time, header=header), timezone="Asia/Tokyo") == {0: 100}


@pytest.mark.parametrize(
    ("header", "time"), [("Time (CET)", "2025-03-13 09:00"), ("time;zone", "2025-03-13 09:00;CET")]
)
def test_an_abbreviated_zone_needs_the_timezone(files, header, time):
    with refused("CET", "--timezone"):
        files.meter(table(time, header=header))
    assert files.meter(table(time, header=header), timezone="Europe/Berlin") == {0: 100}


@pytest.mark.parametrize(
    ("header", "spelling"),
    [
        ("time", "13.03.2025 {}:00 - {}:00"),
        ("time", "13.03.2025 {} - 13.03.2025 {}"),
        ("time", "2025-03-13 {}-{}"),
        ("time", "2025-03-13T{}Z/2025-03-13T{}Z"),
        ("date;period", "2025-03-13;{} \N{EN DASH} {}"),
    ],
)
def test_a_range_of_times_is_the_interval_that_its_value_is_for(files, header, spelling):
    ranges = [spelling.format(f"08:{minute:02}", f"08:{minute + 15}") for minute in (0, 15, 30)]
    assert files.meter(table(*ranges, header=header)) == {0: None, 900: 100, 1800: 101, 2700: 102}


def test_a_faulty_time_among_many_is_set_aside_with_its_line(files):
    times = [f"13.03.2025 {8 + minute // 60}:{minute % 60:02}" for minute in range(120)]
    assert len(files.meter(table(*times[:50], "33.03.2025 08:50", *times[51:]))) == 119
    assert [t["position"].to_pylist() for t in files.findings.rejected] == [["line 52"]]
    with refused("line 62", "is not a time"):
        files.meter(table(*times[:60], *["n/a"] * 59, times[-1]))
