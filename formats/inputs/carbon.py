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
from ...models.site.carbon import LONGEST_HOLD_MS, CarbonTrace
from ..parsing.documents import parse_json
from ..parsing.findings import Findings, counted
from ..parsing.series import START_WORDS, is_time_name, one_a_time, time_column, time_parts, timed_rows
from ..parsing.source_table import Column, Floats, SourceTable
from ..parsing.stored_tables import require_width
from ..parsing.tables import read_sheet
from ..parsing.text import extension, read_text
from ..parsing.time_columns import TimeRules
from .carbon_columns import in_grams_per_kwh, intensity_column, require_one_zone, rows_on_basis

_CONSTANT = re.compile(
    r"\s*([-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|inf)\s*(g\w*/kWh)?\s*", re.IGNORECASE
)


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
    sheet = rows_on_basis(sheet, inputs.carbon_basis).tolerant(findings)
    require_one_zone(sheet)
    # An intensity holds from its time on, so an interval's start is the time.
    when = time_column(sheet, None, START_WORDS, "name the time column `timestamp`")
    column = intensity_column(sheet, inputs)
    grams, unit = in_grams_per_kwh(sheet, column, inputs, findings)
    sheet.refuse(column, grams < 0, "is negative")
    over = grams > limits.MAX_GRAMS_PER_KWH
    sheet.refuse(column, over, f"is over the limit of {limits.MAX_GRAMS_PER_KWH:,} gCO2/kWh")
    # OpenDC's traces give whole numbers as milliseconds, however small.
    in_ms = sheet.separator is None and pa.types.is_integer(when.values.type) and isinstance(path, Path)
    rows = timed_rows(sheet, when, TimeRules.of(inputs, unit="ms" if in_ms else None), findings)
    findings.notes.append(f"{path}: carbon intensity from column {column.name!r}, in {unit}; {rows.reading}")
    uses = dict.fromkeys(sheet.names, "left out") | dict.fromkeys(time_parts(when), "the time")
    uses[column.name] = f"carbon intensity, in {unit}"
    findings.record_columns(f"carbon ({path.name})" if isinstance(path, Path) else "carbon", uses.items())
    return _steps(rows.times_ms, np.where(over | (grams < 0), np.nan, grams)[rows.timed], str(path), findings)


def _constant(text: str) -> CarbonTrace:
    number = _CONSTANT.sub(r"\1", text)
    grams = float(number.replace(",", "."))
    if not 0 <= grams <= limits.MAX_GRAMS_PER_KWH or re.search(r",\d{3}$", number):
        raise InputError(
            f"carbon: write a constant from 0 to {limits.MAX_GRAMS_PER_KWH} gCO2/kWh, not {text!r}"
        )
    return CarbonTrace.constant(grams)


def _from_api(path: Path) -> SourceTable:
    """The answer of Electricity Maps' `history` or `past-range`, or of WattTime's `historical`."""
    document = parse_json(read_text(path), path)
    rows = document.get("history", document.get("data")) if isinstance(document, dict) else document
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{path}: expected a `history` or `data` list with datetime and carbonIntensity")
    about = document.get("meta", document) if isinstance(document, dict) else {}
    shared = (
        {name: text for name, text in about.items() if isinstance(text, str)}
        if isinstance(about, dict)
        else {}
    )
    names = list(dict.fromkeys(name for row in [*rows, shared] for name in row))
    require_width(len(names), path)
    if "datetime" in names:  # Its other times say when a row was made.
        names = [name for name in names if not name.endswith("At")]
    cells = [[ascii(row.get(name, shared.get(name))).strip("'") for row in rows] for name in names]
    return SourceTable(
        str(path),
        [Column(ascii(n)[1:-1], pa.array(c, pa.string())) for n, c in zip(names, cells, strict=True)],
    )


def _steps(times_ms: NDArray[np.int64], grams: Floats, source: str, findings: Findings) -> CarbonTrace:
    times_ms, grams = one_a_time(times_ms, grams, source, "intensities")
    known = ~np.isnan(grams)
    if not known.any():
        raise InputError(f"{source}: no row has a carbon intensity")
    if not known.all():
        findings.notes.append(
            f"{source}: the last intensity holds through {counted((~known).sum(), 'empty row')}"
        )
    held = grams[np.maximum.accumulate(np.where(known, np.arange(len(grams)), 0))]
    # Empty rows long after a value are left out, so that they count as a hole in the trace.
    since_ms = times_ms - np.maximum.accumulate(np.where(known, times_ms, 0))
    kept = (np.arange(len(known)) >= known.argmax()) & (since_ms <= LONGEST_HOLD_MS)
    return CarbonTrace(times_ms[kept], held[kept])
