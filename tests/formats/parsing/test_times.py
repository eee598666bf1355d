from datetime import UTC, datetime

import pytest

from shadowatt.formats.parsing.times import parse_time
from support.readers import refused


@pytest.mark.parametrize(
    ("text", "zone"),
    [
        ("2025-03-13T08:00:00Z", "Asia/Tokyo"),
        ("2025-03-13 09:00", "europe/amsterdam"),
        ("13 March 2025 9:00", "UTC+1"),
        ("3/13/2025 2:30 AM", "-05:30"),
        ("2025-03-13", "-8"),
    ],
)
def test_a_time_without_a_zone_is_in_the_given_one(text, zone):
    assert parse_time(text, zone) == datetime(2025, 3, 13, 8, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("03/04/2025", "day/month or month/day"),
        ("2025-10-26 02:30", "change of the clocks"),
        ("March", "lacks"),
    ],
)
def test_an_ambiguous_time_is_refused(text, message):
    with refused(text, message):
        parse_time(text, "Europe/Amsterdam")
