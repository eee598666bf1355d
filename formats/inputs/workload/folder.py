"""A workload folder in OpenDT's form: which files it holds, and its `workload.yaml`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from ....config.given_table import GivenTable, Source, is_table, source_of
from ....models import limits
from ....models.errors import InputError, Schema, validated
from ...parsing.documents import read_yaml

_TABLE_ENDINGS = (".parquet", ".csv", ".csv.gz", ".tsv", ".xlsx")

# A path, a DataFrame or Arrow table, a mapping of `tasks` and `fragments` to tables, or None.
Workload = Any


class _Timestamps(Schema):
    consumption_offset_ms: int = Field(default=0, ge=-limits.MAX_SPAN_MS, le=limits.MAX_SPAN_MS)


class _Description(Schema):
    name: str | None = None
    description: str | None = None
    timestamps: _Timestamps | None = None


@dataclass(frozen=True)
class Folder:
    path: Path | None = None
    tasks: Source | None = None
    fragments: Source | None = None
    consumption: Path | None = None
    carbon: Path | None = None
    topology: Path | None = None
    consumption_offset_ms: int = 0


def open_workload(workload: Workload) -> tuple[Source, Folder]:
    """The folder is empty for a workload that is one file or table."""
    if isinstance(workload, Mapping) and "tasks" in workload and {*workload} <= {"tasks", "fragments"}:
        tables = {name: source_of(table, name) for name, table in workload.items()}
        return tables["tasks"], Folder(tasks=tables["tasks"], fragments=tables.get("fragments"))
    if is_table(workload):
        return GivenTable(workload, "workload"), Folder()
    if not isinstance(workload, str | os.PathLike):
        raise InputError(
            "a workload is a path, a DataFrame or Arrow table, or a dict of `tasks` and `fragments`, "
            f"not this {type(workload).__name__}"
        )
    if not os.path.exists(path := Path(workload)):
        raise InputError(f"{path}: there is no such file or folder")
    return path, open_folder(path) if path.is_dir() else Folder()


def open_folder(path: Path) -> Folder:
    try:
        files = {child.name.lower(): child for child in sorted(path.iterdir())}
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None

    def table(name: str) -> Path | None:
        found = [files[name + ending] for ending in _TABLE_ENDINGS if name + ending in files]
        if len(found) > 1:
            raise InputError(f"{path}: it holds both {found[0].name} and {found[1].name}; keep one")
        return found[0] if found else None

    if not table("tasks"):
        raise InputError(
            f"{path}: it holds no tasks.parquet or tasks.csv; for a scheduler log, name the file"
        )
    described = files.get("workload.yaml")
    timestamps = described and validated(_Description, read_yaml(described) or {}, str(described)).timestamps
    return Folder(
        path,
        *(table(name) for name in ("tasks", "fragments", "consumption", "carbon")),
        topology=files.get("topology.json"),
        consumption_offset_ms=timestamps.consumption_offset_ms if timestamps else 0,
    )
