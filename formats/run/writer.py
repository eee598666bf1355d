"""Starting a run folder, adding a step's rows to it, and finishing it."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pyarrow as pa
import yaml

from ...config.settings import Settings
from ...models.codec import stored
from ...models.errors import InputError
from ...models.migrations import FORMAT_VERSION
from ...models.outputs import results
from ...models.outputs.results import Rows
from ..storage import LOCAL, Storage
from .reader import METADATA, SETTINGS, SUMMARY, Run
from .recent_waiting import RecentWaiting
from .segments import Segments, to_parquet
from .summary import summarise

# All that a run puts in its folder. Nothing else there is ever removed.
_OWN_NAMES = (
    *("simulator", "comparison", "calibrator", "scenarios", "references", "journal", "state", ".checkpoints"),
    *(results.REJECTED_RECORDS, results.CONFIGURED_TOPOLOGY, "report.html", "status.json", SUMMARY, SETTINGS),
    METADATA,  # Last, so that a folder whose clearing was cut off is still known for a run.
)
_WRITERS = 2


def check_vacant(folder: str, storage: Storage = LOCAL, overwrite: bool = False) -> None:
    """Refuses a folder in which a new run would replace a result, or files that are no run's."""
    if storage.exists(f"{folder}/{METADATA}") and "format_version" in (
        metadata := Run(folder, storage).metadata
    ):
        if not overwrite and (metadata.get("finished") or "stream" in metadata):
            kind = "finished" if metadata.get("finished") else "streamed"
            raise InputError(f"{folder} holds a {kind} run; choose another --out, or add --overwrite")
    elif taken := [name for name in _OWN_NAMES if storage.exists(f"{folder}/{name}")]:
        raise InputError(
            f"{folder} is not a run folder, and a run would replace its {taken[0]}; choose another --out"
        )


def create_run(
    folder: str,
    settings: Settings,
    metadata: dict[str, Any],
    storage: Storage = LOCAL,
    overwrite: bool = False,
) -> Run:
    """An empty run. The summary repeats the metadata's `facts`, `notes` and `warnings`."""
    check_vacant(folder, storage, overwrite)
    for name in _OWN_NAMES:
        storage.delete(f"{folder}/{name}")
    header = {
        "format_version": FORMAT_VERSION,
        "version": version("shadowatt"),
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "finished": False,
    }
    try:
        write_json(f"{folder}/{METADATA}", header | metadata, storage)
    except OSError as error:
        raise InputError(f"--out {folder}: cannot write there ({error.strerror or error})") from None
    storage.write(f"{folder}/{SETTINGS}", yaml.safe_dump(settings.in_force(), sort_keys=False).encode())
    _begin_tables(folder, settings, storage)
    return Run(folder, storage)


def upgrade_run(run: Run) -> None:
    """Before rows are added: a Parquet reader takes a table's columns from its first file alone."""
    write_json(f"{run.folder}/{METADATA}", run.metadata | {"format_version": FORMAT_VERSION}, run.storage)
    _begin_tables(run.folder, run.settings, run.storage)
    branches = (
        f"{run.folder}/{kind}/{name}"
        for kind in ("scenarios", "references")
        for name in run.storage.names(f"{run.folder}/{kind}")
    )
    for folder in (run.folder, *branches):
        for path in results.SCHEMAS.keys() - results.LATEST_TABLES:
            Segments(folder, path, run.storage).conform()


def _begin_tables(folder: str, settings: Settings, storage: Storage) -> None:
    for path in (*results.SITE_TABLES, *([results.HOSTS] if settings.services.simulator.hosts_table else [])):
        Segments(folder, path, storage).begin()


def write_summary(run: Run, waiting: RecentWaiting | None = None) -> None:
    write_json(f"{run.folder}/{SUMMARY}", summarise(run, waiting), run.storage)


def finish_run(run: Run) -> None:
    write_summary(run)
    write_json(f"{run.folder}/{METADATA}", run.metadata | {"finished": True}, run.storage)


def write_json(path: str, document: Any, storage: Storage) -> None:
    storage.write(path, json.dumps(document, indent=2).encode() + b"\n")


@stored
@dataclass
class RowWriter:
    """Writes one branch's Rows in order. Its state is how many rows each table has been given."""

    counts: dict[str, int] = field(default_factory=dict)

    def write(self, rows: Rows, run_folder: str, storage: Storage) -> None:
        folder = f"{run_folder}/{rows.folder}" if rows.folder else run_folder

        def append(path: str) -> None:
            segments = Segments(folder, path, storage)
            if path not in self.counts:
                segments.begin()
            segments.write(self.counts.get(path, 0), rows.appended[path])

        with ThreadPoolExecutor(_WRITERS) as pool:
            list(pool.map(append, rows.appended))
        self.counts |= {path: self.counts.get(path, 0) + len(table) for path, table in rows.appended.items()}
        for path, content in rows.replaced.items():
            if isinstance(content, pa.Table):
                storage.write(f"{folder}/{path}", to_parquet(content))
            else:
                write_json(f"{folder}/{path}", content, storage)
