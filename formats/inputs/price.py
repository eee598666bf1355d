"""Electricity prices: a day-ahead export, a table of times and prices, a tariff, or one constant."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...config.given_table import source_of
from ...config.inputs import InputSettings
from ...models import limits
from ...models.errors import InputError
from ...models.site.price import PriceTrace
from ...models.site.zones import Times, zone_named
from ...models.units import HOUR_MS
from ..parsing.findings import Findings, counted, listed
from ..parsing.series import (
    END_WORDS,
    START_WORDS,
    is_time_name,
    one_a_time,
    time_column,
    time_columns,
    time_parts,
    timed_rows,
)
from ..parsing.source_table import Column, SourceTable, key, matches, pc, words
from ..parsing.stated_zones import in_stated_zone
from ..parsing.tables import read_sheet
from ..parsing.time_columns import TimeRules
from .price_units import MAX_PER_KWH, per_kwh, price_column, unit_in
from .tariff import is_tariff, is_tariff_name, read_tariff

_CONSTANT = re.compile(
    r"(?i)\s*(?:[€£$¥]|[a-z]{3} )?\s*(?P<number>[-+]?(?:\d+[.,]?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
    r"\s*(?:[€£$¥¢]|[a-z]{1,5})?\s*(?:(?:/|per )\s*[km]wh)?\s*"
)
_MARKET_ZONES = {"CET": "Europe/Brussels", "EET": "Europe/Athens", "WET": "Europe/Lisbon", "UTC": "UTC"}
_SMARD = re.compile(r"(?i)/MWh\] (Originalaufl|Berechnete Aufl|Original res|Calculated res)")
_ENDS = END_WORDS | {"bis", "until"}
_AREAS = ("area", "zone", "bidding zone", "price area", "region", "country", "map code")
_NEIGHBOURS = 4  # The rows on either side that show a market's period.


def is_constant(price: str | Path | float) -> bool:
    found = None if isinstance(price, Path) else _CONSTANT.fullmatch(str(price))
    return bool(found) and not re.search(r"\d\.[A-Za-z]", str(price))  # 2024.csv is a file.


def read_price(
    price: str | Path | float, inputs: InputSettings | None = None, findings: Findings | None = None
) -> PriceTrace:
    """A trace of prices per kWh, from a file's path, a table or a number."""
    inputs, findings = inputs or InputSettings(), findings or Findings()
    if is_constant(price):
        return _constant(str(price), findings)
    source = source_of(price)
    sheet = read_sheet(source, _is_key_name, findings)
    if not len(sheet):
        raise InputError(f"{source}: there are no rows of prices")
    if is_tariff(sheet):
        return read_tariff(sheet, inputs, findings)
    return _series(_one_market(sheet, findings).tolerant(findings), inputs, findings)


def _is_key_name(name: str) -> bool:
    return is_time_name(name) or is_tariff_name(name) or words(name)[:1] == ["mtu"]


def _constant(text: str, findings: Findings) -> PriceTrace:
    number = _CONSTANT.sub(r"\g<number>", text)
    beside = text.replace(number, " ").strip()
    unit = unit_in(beside)
    price = float(number.replace(",", ".")) * (unit.per_kwh or 1.0)
    if not abs(price) <= MAX_PER_KWH or re.search(r"[1-9]\d*,\d{3}$", number) or (beside and not any(unit)):
        raise InputError(f"price: write a number per kWh, such as 0.25 or '0.25 EUR/kWh', not {text!r}")
    if abs(price) > 5 and not unit.per_kwh:
        findings.warnings.append(
            f"the price {number} is taken per kWh; if not, write '{number} EUR/MWh' or '{number} ct/kWh'"
        )
    return PriceTrace.constant(price, unit.currency)


def _one_market(sheet: SourceTable, findings: Findings) -> SourceTable:
    """ENTSO-E lists a second auction for some zones, which is not the coupled day-ahead market."""
    if (column := sheet.find(*_AREAS)) and column.is_text:
        areas = [area for area in column.values.unique().to_pylist() if area]
        if len(areas) > 1:
            raise InputError(f"{sheet.source}: it holds the areas {listed(areas)}; keep the rows of one")
    if (column := sheet.find("sequence")) and column.is_text:
        later = matches(column.values, r"(?i)sequence [2-9]")
        if later.any() and not later.all():
            findings.notes.append(f"{sheet.source}: {counted(later.sum(), 'row')} of later auctions left out")
            return sheet.where(~later)
    return sheet


def _series(sheet: SourceTable, inputs: InputSettings, findings: Findings) -> PriceTrace:
    timely = [*time_columns(sheet), *(c for c in sheet.columns if "period" in words(c.name))]
    column = price_column(sheet, {each.name for each in timely}, inputs.price_column)
    prices, currency, unit = per_kwh(sheet, column, inputs)
    rules, ends = TimeRules.of(inputs), None
    if published := _as_published(sheet, rules):
        # Such a file has an empty row for the hour that the clocks skip.
        priced = ~np.isnan(prices)
        when, rules, prices = published[0].where(priced), published[1], prices[priced]
        sheet = replace(sheet, columns=[published[0], column]).where(priced)
    else:
        when = time_column(sheet, None, START_WORDS | {"von"}, "name the time column `timestamp`")
        ends = next(
            (c for c in timely if c.name not in time_parts(when) and _ENDS & set(words(c.name))), None
        )
    rows = timed_rows(sheet, when, rules, findings)
    findings.notes.append(f"{sheet.source}: prices from column {column.name!r}, {unit}; {rows.reading}")
    times_ms, prices = one_a_time(rows.times_ms, prices[rows.timed], sheet.source, "prices")
    until_ms = times_ms + _lengths_ms(times_ms)
    if ends:
        stated = in_stated_zone(sheet, ends, [], rules)
        stated_ms = np.where(
            stated.early_ms[rows.timed] > rows.times_ms,
            *np.array([stated.early_ms, stated.late_ms])[:, rows.timed],
        )
        usable = stated_ms > rows.times_ms
        until_ms[np.searchsorted(times_ms, rows.times_ms[usable])] = stated_ms[usable]
    elif _ENDS & set(words(when.name)) and not START_WORDS & set(words(when.name)) and len(times_ms) > 1:
        times_ms, until_ms = times_ms - _lengths_ms(-times_ms[::-1])[::-1], times_ms
    holes_ms = until_ms[until_ms < np.append(times_ms[1:], limits.MAX_TIME_MS)]
    times_ms, prices = np.append(times_ms, holes_ms), np.append(prices, np.full(len(holes_ms), np.nan))
    order = np.argsort(times_ms)
    return PriceTrace(times_ms[order], prices[order], currency)


def _as_published(sheet: SourceTable, rules: TimeRules) -> tuple[Column, TimeRules] | None:
    """The periods' starts in an export of ENTSO-E or SMARD, which have clocks of their own."""
    for column in sheet.columns:
        zone = re.fullmatch(r"mtu(cet|eet|wet|utc)\w*", key(column.name))
        if zone and column.is_text:
            starts = pc.replace_substring_regex(column.values, r"^(.*?\d:\d\d(?::\d\d)?).*$", r"\1")
            own = zone_named(_MARKET_ZONES[zone[1].upper()])
            return Column("MTU", starts), replace(rules, zone=own, date_order=_day_first(column))
    if any(map(_SMARD.search, sheet.names)):
        when = time_column(sheet, None, START_WORDS | {"von"}, "export it again")
        return when, replace(rules, zone=zone_named("Europe/Berlin"))
    return None


def _day_first(column: Column) -> str | None:
    """A spreadsheet leaves a range of times as text, so the publisher's order of day and month holds."""
    return None if matches(column.head, r"^\d{4}").any() else "dmy"


def _lengths_ms(times_ms: Times) -> Times:
    """How long each price holds: for a market's period, or in a list of changes until the next one."""
    if len(times_ms) == 1:
        return np.array([limits.MAX_TIME_MS])
    gaps_ms = np.diff(times_ms)
    gaps_ms = np.append(gaps_ms, gaps_ms[-1])
    if len(gaps_ms) <= _NEIGHBOURS or np.isin(gaps_ms, HOUR_MS // np.array([1, 2, 4, 12])).mean() < 0.6:
        return gaps_ms
    around_ms = sliding_window_view(
        np.pad(gaps_ms[:-1], (_NEIGHBOURS, _NEIGHBOURS + 1), "reflect"), 2 * _NEIGHBOURS + 1
    )
    return np.minimum(np.median(around_ms, axis=1).astype(np.int64), np.minimum(gaps_ms, HOUR_MS))
