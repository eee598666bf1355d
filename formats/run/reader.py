"""Reading a run folder, finished or still being written."""

import json
import os
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from ...config.settings import Settings
from ...models.errors import InputError, suggestion
from ...models.migrations import FORMAT_VERSION
from ...models.outputs import results
from ..storage import LOCAL, Storage
from .contents import BRANCH_KINDS, METADATA, SETTINGS, SUMMARY
from .damage import missing, parsing
from .headers import read_header
from .replacing import is_unsettled
from .segments import Segments, read_parquet


class Run:
    """A run's tables, as Arrow tables, and its documents. Each access reads the folder anew."""

    def __init__(
        self, folder: str | os.PathLike[str], storage: Storage = LOCAL, branch: str | None = None
    ) -> None:
        self.root = os.fspath(folder).rstrip("/")
        self.folder = f"{self.root}/{branch}" if branch else self.root
        self.storage = storage
        if not storage.exists(f"{self.root}/{METADATA}"):
            if is_unsettled(self.root, storage):
                raise missing(f"{self.root}/{METADATA}")
            sites = [
                name for name in storage.names(self.root) if storage.exists(f"{folder}/{name}/{METADATA}")
            ]
            hint = (
                f"name one of its sites, such as {self.root}/{sites[0]}" if sites else f"it has no {METADATA}"
            )
            raise InputError(f"{folder} is not a run folder: {hint}")
        if (version := self.metadata.get("format_version", 0)) > FORMAT_VERSION:
            raise InputError(f"{folder} has format {version}, which needs a newer Shadowatt")

    def __repr__(self) -> str:
        return f"Run({self.folder!r})"

    def table(
        self,
        path: str,
        columns: Sequence[str] | None = None,
        begin_ms: int | None = None,
        end_ms: int | None = None,
    ) -> pa.Table:
        """The table at a path such as `simulator/tasks.parquet`, with no rows if the run lacks it.

        The bounds, both included, are epoch milliseconds and apply to a table that grows over time.
        """
        if path not in results.SCHEMAS:
            raise InputError(f"a run has no table {path!r}; {suggestion(path, results.SCHEMAS)}")
        if path in results.LATEST_TABLES and self.storage.exists(f"{self.folder}/{path}"):
            return read_parquet(f"{self.folder}/{path}", self.storage, results.SCHEMAS[path], columns)
        return Segments(self.folder, path, self.storage).read(columns, begin_ms, end_ms)

    def document(self, path: str) -> Any:
        """A JSON file of the run, or None while there is none."""
        path = f"{self.folder}/{path}"
        if not self.storage.exists(path):
            return None
        data = self.storage.read(path)
        with parsing(path):
            return json.loads(data)

    def branch(self, folder: str) -> "Run":
        """A scenario's or a reference's own tables, by their folder within the run."""
        return Run(self.root, self.storage, folder)

    def scenario(self, name: str) -> "Run":
        if name not in (names := self.scenario_names):
            raise InputError(f"{self.root} has no scenario {name!r}; {suggestion(name, names)}")
        return self.branch(f"scenarios/{name}")

    @property
    def scenario_names(self) -> list[str]:
        return self._branch_names("scenarios")

    @property
    def branch_folders(self) -> list[str]:
        """Those of the scenarios, and of the unchanged sites that they are compared with."""
        return [f"{kind}/{name}" for kind in BRANCH_KINDS for name in self._branch_names(kind)]

    def _branch_names(self, kind: str) -> list[str]:
        """Users keep files of their own there too."""
        folder = f"{self.root}/{kind}"
        signs = results.SAMPLES, results.SIMULATOR_TOTALS
        names = self.storage.names(folder)
        return [
            name for name in names if any(self.storage.exists(f"{folder}/{name}/{path}") for path in signs)
        ]

    @property
    def metadata(self) -> dict[str, Any]:
        return read_header(self.root, METADATA, self.storage)

    @property
    def settings(self) -> Settings:
        return read_header(self.root, SETTINGS, self.storage)

    @property
    def summary(self) -> dict[str, Any]:
        """`summary.json` as last written."""
        return self.document(SUMMARY) or {}

    @property
    def samples(self) -> pa.Table:
        return self.table(results.SAMPLES)

    @property
    def clusters(self) -> pa.Table:
        return self.table(results.CLUSTERS)

    @property
    def service(self) -> pa.Table:
        return self.table(results.SERVICE)

    @property
    def tasks(self) -> pa.Table:
        return self.table(results.ENDED_TASKS)

    @property
    def jobs(self) -> pa.Table:
        """Each run of a job, with its energy, carbon and cost."""
        return self.table(results.JOB_RUNS)

    @property
    def hosts(self) -> pa.Table:
        return self.table(results.HOSTS)

    @property
    def readings(self) -> pa.Table:
        return self.table(results.COMPARED_READINGS)

    @property
    def node_hours(self) -> pa.Table:
        """Each node's meter beside the model, hour by hour."""
        return self.table(results.COMPARED_NODES)

    @property
    def windows(self) -> pa.Table:
        return self.table(results.WINDOWS)

    @property
    def alerts(self) -> pa.Table:
        return self.table(results.ALERTS)

    @property
    def calibrations(self) -> pa.Table:
        return self.table(results.CALIBRATIONS)

    @property
    def topologies(self) -> pa.Table:
        return self.table(results.TOPOLOGIES)

    @property
    def rejected(self) -> pa.Table:
        return self.table(results.REJECTED_RECORDS)
