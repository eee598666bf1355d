"""A file with one JSON object a line, in which a few lines may be faulty."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ...models.errors import InputError
from ..parsing.documents import json_line, parse_json
from ..parsing.findings import Faults, Findings
from ..parsing.source_table import are_few
from ..parsing.text import read_text

Record = TypeVar("Record")


def read_records(
    path: Path, convert: Callable[[dict[str, Any], int], Record], findings: Findings
) -> dict[int, Record]:
    """What `convert` makes of each object and its line's number, by line. It may raise InputError."""
    lines = {number: line for number, line in enumerate(_lines(path), 1) if line.strip()}
    records, errors = {}, {}
    for number, line in lines.items():
        try:
            records[number] = convert(json_line(line, path, number), number)
        except InputError as error:
            errors[number] = error
            if not are_few(len(errors), len(lines)):
                raise next(iter(errors.values())) from None
    reasons = [str(error).removeprefix(f"{path}: line {n}").lstrip(":, ") for n, error in errors.items()]
    positions, payloads = [f"line {n}" for n in errors], [lines[n][:1000] for n in errors]
    Faults(str(path), findings).add("", list(errors), positions, reasons, payloads)
    return records


def _lines(path: Path) -> list[str]:
    """The same objects may have been saved as one JSON list, whose entries then count as its lines."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        with suppress(InputError):  # The lines then name the fault.
            return [json.dumps(entry) for entry in parse_json(text, path)]
    return text.split("\n")
