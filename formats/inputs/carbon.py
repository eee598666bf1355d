"""Grid carbon intensity: an Electricity Maps export, a table of times and values, or one constant."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...config.given_table import source_of
from ...config.inputs import InputSettings
from ...models import limits
from ...models.errors import InputError
from ...models.site.carbon import CarbonTrace
from ...models.units import to_iso
from ..parsing.documents import parse_json
from ..parsing.findings import Findings, counted, listed
from ..parsing.numbers import looks_numeric, numbers
from ..parsing.series import is_time_name, time_column, time_columns, timed_rows
from ..parsing.source_table import Column, Floats, SourceTable, key, words
from ..parsing.tables import read_sheet
from ..parsing.text import extension, read_text
from ..parsing.time_columns import TimeRules

_CONSTANT = re.compile(
    r"\s*([-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|inf)\s*(g\w*/kWh)?\s*", re.IGNORECASE
)
_UNIT = re.compile(r"(?<![a-z])(g|kg|t|lbs?)[ _]?(?:co[2₂][-_ ]?e?q?)?[ _]?(?:/|per)[ _]?([km])wh")
_GRAMS = {"g": 1.0, "kg": 1e3, "t": 1e6, "lb": 453.59237, "lbs": 453.59237}
_BASIS_WORDS = {"lifecycle": {"lca", "life", "lifecycle"}, "direct": {"direct"}}
_OTHER_INTENSITIES = {"forecast", "marginal", "production", "import", "export", "discharge"}


def is_constant(carbon: str | Path | float) -> bool:
    return not isinstance(carbon, Path) and bool(_CONSTANT.fullmatch(str(carbon)))


def read_carbon(
    carbon: str | Path | float, inputs: InputSettings | None = None, findings: Findings | None = None
) -> CarbonTrace:
    """A trace in gCO2/kWh, from a file's path or a number."""
    if is_constant(carbon):
        return _constant(str(carbon))
    path, inputs, findings = source_of(carbon), inputs or InputSettings(), findings or Findings()
    if isinstance(path, Path) and extension(path) == ".json":
        sheet = _from_api(path)
    else:
        sheet = read_sheet(path, is_time_name, findings, whole=False)
    if not len(sheet):
        raise InputError(f"{path}: there are no rows of carbon intensity")
    _require_one_zone(sheet)
    # An intensity holds from its time on, so an interval's start is the time.
    when = time_column(sheet, None, {"start", "from", "utc"}, "name the time column `timestamp`")
    column = _intensity_column(sheet, inputs)
    grams = numbers(sheet, column, inputs.decimal, _grams_per_kwh_beside) * (_grams_per_kwh(column.name) or 1)
    sheet.refuse(column, grams < 0, "is negative")
    sheet.refuse(
        column,
        grams > limits.MAX_GRAMS_PER_KWH,
        f"is over the limit of {limits.MAX_GRAMS_PER_KWH:,} gCO2/kWh",
    )
    if not _grams_per_kwh(column.name) and 0 < np.fmax.reduce(grams) < 2:
        findings.warnings.append(
            f"{path}: every intensity is below 2 gCO2/kWh; if these are kg, put kgCO2/kWh in the header"
        )
    # OpenDC's traces give whole numbers as milliseconds, however small.
    unit = "ms" if sheet.separator is None and pa.types.is_integer(when.values.type) else None
    timed, times_ms, reading = timed_rows(sheet, when, TimeRules.of(inputs, unit=unit), findings)
    findings.notes.append(f"{path}: carbon intensity from column {column.name!r}; {reading}")
    return _steps(times_ms, grams[timed], str(path), findings)


def _constant(text: str) -> CarbonTrace:
    number = _CONSTANT.sub(r"\1", text)
    grams = float(number.replace(",", "."))
    if not 0 <= grams <= limits.MAX_GRAMS_PER_KWH or re.search(r",\d{3}$", number):
        raise InputError(
            f"carbon: write a constant from 0 to {limits.MAX_GRAMS_PER_KWH} gCO2/kWh, not {text!r}"
        )
    return CarbonTrace.constant(grams)


def _from_api(path: Path) -> SourceTable:
    """The answer of Electricity Maps' `history` or `past-range`."""
    document = parse_json(read_text(path), path)
    rows = document.get("history", document.get("data")) if isinstance(document, dict) else document
    if not isinstance(rows, list) or not all(isinstance(row, dict) and "datetime" in row for row in rows):
        raise InputError(f"{path}: expected a `history` or `data` list with datetime and carbonIntensity")
    names = ("datetime", "carbonIntensity", "zone")
    cells = {name: pa.array([ascii(row.get(name)).strip("'") for row in rows], pa.string()) for name in names}
    return SourceTable(str(path), [Column(name, values) for name, values in cells.items()])


def _require_one_zone(sheet: SourceTable) -> None:
    if (column := sheet.find("zone id", "zone")) and not pa.types.is_nested(column.values.type):
        zones = [str(zone) for zone in column.values.unique().to_pylist() if zone not in (None, "", "None")]
        if len(zones) > 1:
            raise InputError(f"{sheet.source}: it holds the grid zones {listed(zones)}; keep the rows of one")


def _intensity_column(sheet: SourceTable, inputs: InputSettings) -> Column:
    if inputs.carbon_column:
        return sheet.chosen(inputs.carbon_column, "--carbon-column")
    times = {column.name for column in time_columns(sheet)} | {"column 1"}
    others = [column for column in sheet.columns if column.name not in times]
    numeric = [column for column in others if looks_numeric(column)]
    named = [
        c
        for c in others
        if re.search("intensity|gco2|co2.*wh", key(c.name))
        and (c.name in [n.name for n in numeric] or not c.sample(1))
    ]
    found = named or [column for column in numeric if not re.search("percent|%", column.name.lower())]
    found = _on_basis(found, inputs.carbon_basis, sheet.source)
    # Beside the average of what was consumed, exports list forecasts and the like.
    found = [column for column in found if not _OTHER_INTENSITIES & set(words(column.name))] or found
    if len(found) == 1:
        return found[0]
    problem = "several columns may hold" if found else "no column holds"
    names = [column.name for column in found] or sheet.names
    raise InputError(f"{sheet.source}: {problem} the intensity, among {listed(names)}; give --carbon-column")


def _on_basis(columns: list[Column], basis: str, source: str) -> list[Column]:
    """The columns that name this basis, or else those that name none."""
    other = "direct" if basis == "lifecycle" else "lifecycle"
    stated = [column for column in columns if _BASIS_WORDS[basis] & set(words(column.name))]
    unstated = [column for column in columns if not _BASIS_WORDS[other] & set(words(column.name))]
    if columns and not stated and not unstated:
        raise InputError(f"{source}: it has no {basis} intensity; give --carbon-basis {other}")
    return stated or unstated


def _grams_per_kwh(text: str) -> float | None:
    unit = _UNIT.search(text.lower())
    return _GRAMS[unit[1]] / (1 if unit[2] == "k" else 1000) if unit else None


def _grams_per_kwh_beside(unit: str) -> float | None:
    return 1.0 if unit == "g" or _grams_per_kwh(unit) == 1 else None


def _steps(times_ms: NDArray[np.int64], grams: Floats, source: str, findings: Findings) -> CarbonTrace:
    order = np.lexsort((grams, times_ms))
    times_ms, grams = times_ms[order], grams[order]
    repeats = np.diff(times_ms) == 0
    if (clashes := repeats & (np.diff(grams) > 0)).any():
        raise InputError(
            f"{source}: two rows give different intensities for {to_iso(int(times_ms[clashes.argmax()]))}; "
            "keep one, or give --timezone if the clocks went back"
        )
    first = np.concatenate([[True], ~repeats])
    times_ms, grams = times_ms[first], grams[first]
    known = ~np.isnan(grams)
    if not known.any():
        raise InputError(f"{source}: no row has a carbon intensity")
    if not known.all():
        findings.notes.append(
            f"{source}: the last intensity holds through {counted((~known).sum(), 'empty row')}"
        )
    held = grams[np.maximum.accumulate(np.where(known, np.arange(len(grams)), 0))]
    start = known.argmax()
    return CarbonTrace(times_ms[start:], held[start:])
