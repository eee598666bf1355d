"""The JSON answer to a Prometheus range query, as a table with a row for each sample."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from ....models.errors import InputError
from ...parsing.documents import parse_json
from ...parsing.findings import Findings
from ...parsing.source_table import Column, SourceTable


def parse_prometheus(text: str, path: Path, findings: Findings) -> SourceTable:
    times, names, values = [], [], []
    for index, series in enumerate(_result(parse_json(text, path), path, findings)):
        samples = series.get("values", [series.get("value")]) if isinstance(series, dict) else None
        if not isinstance(samples, list) or not all(isinstance(s, list) and len(s) == 2 for s in samples):
            raise InputError(f"{path}: result[{index}] needs Prometheus' `values`: [time, value] pairs")
        names += [_name(series.get("metric"), index)] * len(samples)
        times += [ascii(sample[0]).strip("'") for sample in samples]
        values += [ascii(sample[1]).strip("'") for sample in samples]
    cells = {"time": times, "series": names, "value": values}
    return SourceTable(str(path), [Column(name, pa.array(cells[name], pa.string())) for name in cells])


def _result(document: Any, path: Path, findings: Findings) -> list[Any]:
    """The list of series, whether the whole answer was saved or only a part of it."""
    if isinstance(document, dict):
        if document.get("status") == "error":
            raise InputError(f"{path}: the Prometheus query failed: {document.get('error')!r}")
        if document.get("warnings"):
            findings.warnings.append(f"{path}: Prometheus warned: {document['warnings']!r}")
        if document.get("isPartial"):
            findings.warnings.append(
                f"{path}: the answer is partial, so series or samples may be missing; query again"
            )
        data = document.get("data", document)
        document = data.get("result") if isinstance(data, dict) else None
    if not isinstance(document, list):
        raise InputError(f"{path}: expected the answer of Prometheus' /api/v1/query_range, with data.result")
    return document


def _name(metric: Any, index: int) -> str:
    labels = dict(metric) if isinstance(metric, dict) else {}
    name = labels.pop("__name__", "")
    inner = ",".join(
        f"{label}={json.dumps(str(value), ensure_ascii=False)}" for label, value in sorted(labels.items())
    )
    return (
        (f"{name}{{{inner}}}" if inner else str(name or f"series {index + 1}"))
        .encode(errors="replace")
        .decode()
    )
