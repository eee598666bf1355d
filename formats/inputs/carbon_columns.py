"""Which column of a carbon table holds the intensity, on which basis and in which unit."""

import re
import unicodedata

import numpy as np
import pyarrow as pa

from ...config.inputs import InputSettings
from ...models.errors import InputError
from ..parsing.findings import Findings, listed
from ..parsing.numbers import looks_numeric, numbers, units_beside
from ..parsing.series import time_columns
from ..parsing.source_table import Column, Floats, SourceTable, key, pc, to_numpy, words
from .power.headers import JOULES, names_other_quantity, read_headers

_GRAMS = {
    "g": 1.0,
    "gram": 1.0,
    "kg": 1e3,
    "kilogram": 1e3,
    "t": 1e6,
    "tonne": 1e6,
    "lb": 453.59237,
    "pound": 453.59237,
}
_ENERGY_UNITS = {unit.lower(): unit for unit in JOULES}
_UNIT = re.compile(
    rf"(?<![a-z])({'|'.join(_GRAMS)})s?\.?(?:[-_ .]?(?:of|co2|eq?|equivalents?))*[ _]?(?:/|per|_)[ _]?"
    rf"({'|'.join(_ENERGY_UNITS)})(?![a-z])"
)
_ANY_UNIT = re.compile(rf"(/|per[ _]?)({'|'.join(_ENERGY_UNITS)})(?![a-z])|[%€$£]", re.IGNORECASE)
_CARBON = re.compile("intensity|co2|carbon|emission")
_BASIS_WORDS = {"lifecycle": {"lca", "life", "lifecycle"}, "direct": {"direct"}}
_OTHER_INTENSITIES = {"forecast", "marginal", "production", "import", "export", "discharge"}
_DIRTIEST_GRID = 1300  # gCO2/kWh, of lignite alone.


def require_one_zone(sheet: SourceTable) -> None:
    if (column := sheet.find("zone id", "zone")) and not pa.types.is_nested(column.values.type):
        zones = [str(zone) for zone in column.values.unique().to_pylist() if zone not in (None, "", "None")]
        if len(zones) > 1:
            raise InputError(f"{sheet.source}: it holds the grid zones {listed(zones)}; keep the rows of one")


def rows_on_basis(sheet: SourceTable, basis: str) -> SourceTable:
    """Where a column says of each row which basis it has, the rows of this one."""
    other = _other_basis(basis)
    for column in sheet.columns:
        stated = (
            {cell: key(cell) for cell in column.values.drop_null().unique().to_pylist()}
            if column.is_text
            else {}
        )
        if any(word in _BASIS_WORDS[other] for word in stated.values()):
            others = [cell for cell, word in stated.items() if word in _BASIS_WORDS[other]]
            sheet = sheet.where(~to_numpy(pc.is_in(column.values, pa.array(others))))
            if not len(sheet):
                raise _lacks_basis(basis, sheet.source)
    return sheet


def _other_basis(basis: str) -> str:
    return "direct" if basis == "lifecycle" else "lifecycle"


def _lacks_basis(basis: str, source: str) -> InputError:
    return InputError(f"{source}: it has no {basis} intensity; give --carbon-basis {_other_basis(basis)}")


def intensity_column(sheet: SourceTable, inputs: InputSettings) -> Column:
    if inputs.carbon_column:
        return sheet.chosen(inputs.carbon_column, "--carbon-column")
    times = {column.name for column in time_columns(sheet)} | {"column 1", ""}
    others = [c for c in sheet.columns if c.name not in times and not _is_something_else(c.name)]
    numeric = [column for column in others if looks_numeric(column)]
    named = [
        column
        for column in others
        if (_grams_per_kwh(column.name) or "intensity" in key(column.name))
        and (column in numeric or not column.sample(1))
    ]
    found = named or [c for c in numeric if _CARBON.search(key(c.name)) or key(c.name) == "value"] or numeric
    stated = [column for column in found if _BASIS_WORDS[inputs.carbon_basis] & set(words(column.name))]
    unstated = [c for c in found if not _BASIS_WORDS[_other_basis(inputs.carbon_basis)] & set(words(c.name))]
    if found and not stated and not unstated:
        raise _lacks_basis(inputs.carbon_basis, sheet.source)
    # Beside the average of what was consumed, exports list forecasts and the like.
    found = stated or unstated
    found = [column for column in found if not _OTHER_INTENSITIES & set(words(column.name))] or found
    if len(found) == 1:
        return found[0]
    problem = "several columns may hold" if found else "no column holds"
    names = [column.name for column in found] or sheet.names
    raise InputError(f"{sheet.source}: {problem} the intensity, among {listed(names)}; give --carbon-column")


def _is_something_else(name: str) -> bool:
    """A price, a share or a power."""
    if _grams_per_kwh(name):
        return False
    is_carbon = bool(_CARBON.search(key(name)))
    if _ANY_UNIT.search(name):
        return not is_carbon or "%" in name
    return "intensity" not in key(name) and (names_other_quantity(name) or bool(read_headers([name])[0].unit))


def _grams_per_kwh(text: str) -> float | None:
    unit = _UNIT.search(unicodedata.normalize("NFKC", text).lower())
    return _GRAMS[unit[1]] / (JOULES[_ENERGY_UNITS[unit[2]]] / JOULES["kWh"]) if unit else None


def in_grams_per_kwh(
    sheet: SourceTable, column: Column, inputs: InputSettings, findings: Findings
) -> tuple[Floats, str]:
    """The values, and their unit: the given one, or that of the header, the cells or a column of units."""
    beside = [unit for unit in units_beside(column) if _grams_per_kwh(unit)]
    stated = (
        [column.name] if _grams_per_kwh(column.name) else beside[:1] or _in_unit_column(sheet, column, inputs)
    )
    unit = inputs.carbon_unit or next(iter(stated), None)
    factor = _grams_per_kwh(unit or "") or 1.0

    def relative(written: str) -> float | None:
        grams = 1.0 if written == "g" else _grams_per_kwh(written)
        return grams and grams / factor

    grams = numbers(sheet, column, inputs.decimal, relative) * factor
    if unit is None:
        _review_unstated(sheet, column, np.fmax.reduce(grams), inputs, findings)
        return grams, "g/kWh, which it does not state"
    if stated and _grams_per_kwh(stated[0]) != factor:
        findings.warnings.append(f"{sheet.source}: --carbon-unit {unit} overrules {stated[0]!r}")
    parts = _UNIT.findall(unicodedata.normalize("NFKC", unit).lower())[0]
    return grams, f"{parts[0]}/{_ENERGY_UNITS[parts[1]]}"


def _in_unit_column(sheet: SourceTable, column: Column, inputs: InputSettings) -> list[str]:
    for other in sheet.columns:
        if other is not column and other.is_text and any(map(_is_unit, other.sample(5))):
            units = [unit for unit in other.values.unique().to_pylist() if unit and _is_unit(unit)]
            if len({_grams_per_kwh(unit) for unit in units}) == 1 and _grams_per_kwh(units[0]):
                return units[:1]
            if not inputs.carbon_unit:
                raise InputError(
                    f"{sheet.source}: column {other.name!r} gives the unit as {listed(units)}, which is not "
                    "one unit of carbon intensity; give --carbon-unit if the values are one"
                )
    return []


def _is_unit(text: str) -> bool:
    return len(text) < 40 and bool(
        _grams_per_kwh(text) or re.search(r"(?i)[a-z€$£] ?(/|_?per[ _])[km]wh|^percent", text)
    )


def _review_unstated(
    sheet: SourceTable, column: Column, highest: float, inputs: InputSettings, findings: Findings
) -> None:
    texts = [column.name, *(cell for other in sheet.columns if other.is_text for cell in other.sample(1)[:1])]
    said = {word.removesuffix("s") for word in words(" ".join(texts))}
    # WattTime's marginal operating emissions rate comes in pounds.
    in_pounds = "moer" in said or any(_GRAMS.get(word) == _GRAMS["lb"] for word in said)
    if _ANY_UNIT.search(column.name) or in_pounds:
        raise InputError(
            f"{sheet.source}: column {column.name!r} does not seem to be in g/kWh; give --carbon-unit, such "
            "as lb/MWh"
        )
    if 0 < highest < 2:
        doubt = "every intensity is below 2 gCO2/kWh; if these are kg, put kgCO2/kWh in the header"
    elif highest > _DIRTIEST_GRID:
        doubt = f"the intensity reaches {highest:,.0f} gCO2/kWh, which no grid does; it may be in lb/MWh"
    elif not (inputs.carbon_column or _CARBON.search(key(" ".join(texts)))):
        doubt = f"nothing says that column {column.name!r} is a carbon intensity; it is taken as gCO2/kWh"
    else:
        return
    findings.warnings.append(f"{sheet.source}: {doubt} (see --carbon-unit)")
