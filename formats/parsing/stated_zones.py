"""A time zone that a table states apart from its times: in their header, or in a column of its own."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from ...models.errors import InputError
from ...models.units import HOUR_MS, MINUTE_MS
from .source_table import Column, SourceTable, matches, pc, to_numpy, words
from .time_columns import TimeRules, Times, read_times
from .times import from_wall_clock, zone_named

_OFFSET = r"(?:(?:UTC|GMT) ?[-+]\d\d?(?::?[0-5]\d)?|[-+][01]\d:[0-5]\d)(?!\d)"
_PLACE = r"[A-Z][a-z]+/[A-Z][A-Za-z_/-]+"
_ABBREVIATION = r"(?<![A-Za-z])[A-Z]{2,4}T(?![A-Za-z])"


def in_stated_zone(sheet: SourceTable, column: Column, others: list[Column], rules: TimeRules) -> Times:
    """Times that name no zone take the one in their header, or in another column, before the given one."""
    clock = read_times(sheet, column, replace(rules, zone=UTC)) if _may_be_bare(column) else None
    if clock is None or clock.zoned:
        return clock or read_times(sheet, column, rules)
    if zones := _zone_column(sheet):
        return _in_zones(sheet, clock, zones, rules)
    if twin := _zoned_twin(sheet, others, clock, rules):
        return twin
    stated = _zone_in_header(column.name, rules.zone, sheet.source)
    times = read_times(sheet, column, replace(rules, zone=stated or rules.zone))
    return replace(times, zoned=stated is not None)


def _may_be_bare(column: Column) -> bool:
    """A cell that ends in an abbreviation needs the given zone to be read."""
    return not (column.is_text and matches(column.values, r"\b[A-Z]{2,4}T\b").any())


def _in_zones(sheet: SourceTable, clock: Times, zones: Column, rules: TimeRules) -> Times:
    early_ms, late_ms = clock.early_ms.copy(), clock.early_ms.copy()
    for name in zones.values.unique().to_pylist():
        rows = to_numpy(pc.equal(zones.values.fill_null(""), name or ""))
        zone = _zone_in_cell(name or "", rules.zone, sheet.source)
        early_ms[rows], late_ms[rows] = from_wall_clock(clock.early_ms[rows], zone)
    return Times(early_ms, np.maximum(early_ms, late_ms), f"times in the zone of column {zones.name!r}", True)


def _zoned_twin(sheet: SourceTable, others: list[Column], clock: Times, rules: TimeRules) -> Times | None:
    """Another column's times, where they have a zone and are these but for its offset."""
    for other in others:
        try:
            times = read_times(replace(sheet, faults=None), other, replace(rules, zone=UTC, origin_ms=None))
        except InputError:
            continue
        offsets_ms = np.unique((clock.early_ms - times.early_ms)[~np.isnan(clock.early_ms)])
        is_offset = (offsets_ms % (15 * MINUTE_MS) == 0) & (np.abs(offsets_ms) <= 14 * HOUR_MS)
        if times.zoned and 0 < len(offsets_ms) <= 2 and is_offset.all() and np.ptp(offsets_ms) <= HOUR_MS:
            return replace(times, reading=f"times from column {other.name!r}, which carry their zone")
    return None


def _zone_in_header(name: str, given: tzinfo, source: str) -> tzinfo | None:
    """The zone of `Time (UTC-08:00)`, `time_utc`, `Time [Europe/Paris]` or `Time (PST)`."""
    name = name.replace("\N{MINUS SIGN}", "-")
    if offset := re.search(_OFFSET, name, re.IGNORECASE):
        stated = zone_named(offset[0])
        # Windows names a zone by its offset in winter, even while the clocks are on summer time.
        return given if stated.utcoffset(None) == min(_seasons(given).values()) else stated
    if {"utc", "gmt"} & set(words(name)):
        return UTC
    if (place := re.search(_PLACE, name)) and place[0] in _places():
        return ZoneInfo(place[0])
    named = [word for word in re.findall(_ABBREVIATION, name) if word in _abbreviations()]
    if named and given is UTC:
        raise InputError(
            f"{source}: column {name!r} names the zone {named[0]}; give the --timezone that it means"
        )
    return given if named else None


def _zone_in_cell(text: str, given: tzinfo, source: str) -> tzinfo:
    if not re.fullmatch(_ABBREVIATION, text) or text == "GMT":
        return zone_named(text) if _is_zone(text) else given
    if text not in _seasons(given):
        raise InputError(
            f"{source}: a column names the zone {text}; give a --timezone that uses this abbreviation"
        )
    return timezone(_seasons(given)[text])


def _zone_column(sheet: SourceTable) -> Column | None:
    """A column whose values are all zones or offsets."""
    for column in sheet.columns:
        if (
            column.is_text
            and (cells := set(column.head.to_pylist()) - {"", None})
            and all(map(_is_zone, cells))
        ):
            return column
    return None


def _is_zone(text: str) -> bool:
    if re.fullmatch(_PLACE, text):
        return text in _places()
    return bool(
        re.fullmatch(f"{_OFFSET}|UTC", text)
        or (re.fullmatch(_ABBREVIATION, text) and text in _abbreviations())
    )


def _seasons(zone: tzinfo) -> dict[str, timedelta]:
    seasons = (datetime(2024, month, 1, tzinfo=zone) for month in (1, 7))
    return {season.tzname() or "": season.utcoffset() or timedelta() for season in seasons}


_places = cache(available_timezones)


@cache
def _abbreviations() -> set[str]:
    return {name for place in _places() for name in _seasons(ZoneInfo(place))}
