"""Which column of a table holds the price, in which currency and for how much energy."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from ...config.inputs import InputSettings
from ...models.errors import InputError
from ..parsing.findings import listed
from ..parsing.numbers import looks_numeric, numbers
from ..parsing.source_table import Column, Floats, SourceTable, key, pc, words

MAX_PER_KWH = 1e6
_DEAREST_UNSTATED = 5  # A usual price above this is likelier per MWh, or in cents.
_SIGNS = {"€": "EUR", "£": "GBP", "$": "$", "¥": "¥", "euro": "EUR"}
_CODES = [
    "EUR",
    "USD",
    "GBP",
    "CHF",
    "SEK",
    "NOK",
    "DKK",
    "ISK",
    "PLN",
    "CZK",
    "HUF",
    "RON",
    "BGN",
    "RSD",
    "UAH",
    "TRY",
    "CAD",
    "MXN",
    "BRL",
    "CLP",
    "AUD",
    "NZD",
    "JPY",
    "CNY",
    "KRW",
    "TWD",
    "HKD",
    "SGD",
    "INR",
    "IDR",
    "MYR",
    "THB",
    "ILS",
    "AED",
    "SAR",
    "ZAR",
]
_CURRENCY = re.compile(rf"[€£$¥]|(?<![a-z])(?:euro|{'|'.join(_CODES)})(?![a-z])", re.IGNORECASE)
_HUNDREDTHS = re.compile(r"(?i)¢|(?<![a-z])(?:(?:euro)?cents?|ct|pence|öre|øre|rp|[cp](?= ?/))(?![a-z])")
_ENERGY = re.compile(r"(?i)(?<![a-z])(?:per)?([km])wh(?![a-z])")
_PRICE = re.compile("pri[cjx]|preis|tarif|rate|cost|lmp|rrp")
_NUMBER = r"[-+\x{2212}]?[\d.,]*\d"


class Unit(NamedTuple):
    currency: str | None
    per_kwh: float | None  # What a price of 1 is, in whole currency units for a kWh. None if not stated.


def unit_in(text: str) -> Unit:
    text = unicodedata.normalize("NFKC", text)
    named = sorted(_CURRENCY.findall(text), key=len)  # USD says more than $.
    energy, is_hundredths = _ENERGY.search(text), bool(_HUNDREDTHS.search(text))
    factor = (0.01 if is_hundredths else 1.0) / (1000 if energy and energy[1] in "Mm" else 1)
    currency = _SIGNS.get(named[-1].lower(), named[-1].upper()) if named else None
    return Unit(currency, factor if energy or is_hundredths else None)


def price_column(sheet: SourceTable, taken: set[str], name: str | None) -> Column:
    """`name` may be a part of a header. The `taken` columns tell the time."""
    others = [column for column in sheet.columns if column.name not in taken]
    if name:
        found = [column for column in others if key(column.name) == key(name)]
        found = found or [column for column in others if key(name) in key(column.name)]
        found = found or [sheet.chosen(name, "--price-column")]
    else:
        numeric = [column for column in others if looks_numeric(_bare(column))]
        named = [c for c in others if _PRICE.search(key(c.name)) or unit_in(c.name).currency]
        found = [column for column in named if column in numeric] or ([] if named else numeric)
        found = [column for column in found if "dayahead" in key(column.name)] or found
        found = found or named[:1]
    if len(found) == 1:
        return found[0]
    problem = "several columns may hold" if found else "no column holds"
    names = [column.name for column in found] or sheet.names
    raise InputError(f"{sheet.source}: {problem} the price, among {listed(names, 20)}; give --price-column")


def per_kwh(sheet: SourceTable, column: Column, inputs: InputSettings) -> tuple[Floats, str | None, str]:
    """The prices, their currency, and the unit that they were read in."""
    stated = [unit_in(text) for text in (column.name, *_beside(column), *_in_unit_columns(sheet))]
    currencies, factors = (sorted({part for part in parts if part}) for parts in zip(*stated, strict=True))
    currencies = [name for name in currencies if name != "$"] or currencies
    if len(currencies) > 1 or len(factors) > 1:
        mixed = listed(currencies) if len(currencies) > 1 else "more than one unit"
        raise InputError(f"{sheet.source}: the prices are in {mixed}; keep the rows of one")
    factor, currency = (factors or [1.0])[0], next(iter(currencies), None)
    prices = numbers(sheet, _bare(column), inputs.decimal) * factor
    sheet.refuse(
        column, wild := np.abs(prices) > MAX_PER_KWH, f"is over the limit of {MAX_PER_KWH:,.0f} a kWh"
    )
    prices[wild] = np.nan
    if np.isnan(prices).all():
        raise InputError(f"{sheet.source}: no row has a price in column {column.name!r}")
    if not factors and (usual := np.nanmedian(np.abs(prices))) > _DEAREST_UNSTATED:
        raise InputError(
            f"{sheet.source}: column {column.name!r} states no unit, and {usual:,.4g} is much for a kWh; put "
            "the unit in its header, such as `price (EUR/MWh)`, `price (ct/kWh)` or `price (JPY/kWh)`"
        )
    unit = {1.0: "per kWh", 0.01: "in hundredths per kWh", 0.001: "per MWh"}.get(
        factor, "in hundredths per MWh"
    )
    return prices, currency, unit if factors else "per kWh, which it does not state"


def _beside(column: Column) -> set[str]:
    """What stands beside the numbers in the cells."""
    if not column.is_text:
        return set()
    return set(pc.replace_substring_regex(column.values.drop_null(), _NUMBER, " ").unique().to_pylist())


def _bare(column: Column) -> Column:
    if not column.is_text:
        return column
    money = rf"(?i)\s*(?:[€£$¥¢]|euro|{'|'.join(_CODES)}|cents?|ct|[cp]?\s*/\s*[km]wh)\s*"
    return Column(column.name, pc.replace_substring_regex(column.values, money, ""))


def _in_unit_columns(sheet: SourceTable) -> list[str]:
    named = (c for c in sheet.columns if c.is_text and words(c.name) in (["currency"], ["unit"], ["units"]))
    return [cell for column in named for cell in column.values.drop_null().unique().to_pylist()]
