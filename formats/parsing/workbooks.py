"""An Excel workbook as CSV text, in which a line is a row of the sheet."""

import csv
import io
import warnings
import zipfile
from datetime import datetime, timedelta
from typing import Any

from ...models import limits
from ...models.errors import InputError

Rows = list[list[str]]


def is_workbook(extension: str) -> bool:
    return extension in (".xlsx", ".xlsm", ".xls", ".ods")


def workbook_as_csv(file: Any, source: str) -> tuple[str, list[str]]:
    """The longest sheet and any that begin like it, and the names of the other sheets that are not empty."""
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not used.
            sheets = {name: rows for name, rows in _sheets(file, source).items() if any(rows)}
    except InputError:
        raise
    except Exception as error:  # openpyxl lets the errors of zipfile and of its XML parser through.
        raise InputError(
            f"{source}: cannot be read as a workbook ({error}); save it as .xlsx or CSV"
        ) from None
    longest = max(sheets.values(), key=len, default=[[]])
    alike = [name for name, rows in sheets.items() if rows[0] == longest[0] and len(rows[0]) > 1]
    rows = [row for name in alike for row in sheets[name]] or longest
    width, text = max(map(len, rows)), io.StringIO()
    _require_within(len(rows) * width, source)
    csv.writer(text, lineterminator="\n").writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue(), [name for name in sheets if name not in alike and sheets[name] is not longest]


def _sheets(file: Any, source: str) -> dict[str, Rows]:
    import openpyxl  # It takes a fifth of a second.

    if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > limits.MAX_FILE_CHARACTERS:
        raise InputError(
            f"{source}: its text is over the limit of {limits.MAX_FILE_CHARACTERS // 2**20:,} MiB"
        )
    sheets: dict[str, Rows] = {}
    cells = 0
    for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()  # pyright: ignore[reportAttributeAccessIssue]  # Exporters misstate them.
        rows = sheets[sheet.title] = []
        for row in sheet.iter_rows():
            cells += len(row)
            _require_within(cells, source)
            texts = [_text(cell) for cell in row]
            rows.append(texts if any(texts) else [])
    return sheets


def _require_within(cells: int, source: str) -> None:
    if cells > limits.MAX_WORKBOOK_CELLS:
        raise InputError(
            f"{source}: it is over the limit of {limits.MAX_WORKBOOK_CELLS:,} cells; save it as CSV"
        )


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime):
        is_day = value.time() == datetime.min.time() and "h" not in cell.number_format.lower()
        return str(value.date() if is_day else value)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return "" if value is None else " ".join(str(value).splitlines())
