"""Looking through a run folder for files that are cut, corrupt or gone."""

import json
import os
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ..storage import Storage
from .contents import REPORT, SPARES, Kind, own_files
from .damage import RESTORE, DamagedFile, missing, parsing, verify
from .headers import check_header, read_spare
from .journal import Journal
from .segments import first_gap
from .snapshots import checked_state
from .status import Status


class Damage(NamedTuple):
    path: str  # Within the run folder.
    kind: Kind
    message: str


def find_damage(folder: str, storage: Storage) -> list[Damage]:
    files = own_files(folder, storage)
    found = (check_file(folder, path, kind, storage) for path, kind in files.items())
    return [*filter(None, found), *find_gaps(folder, files, storage)]


def check_file(folder: str, path: str, kind: Kind, storage: Storage) -> Damage | None:
    try:
        _check(folder, path, kind, storage)
    except DamagedFile as error:
        return Damage(path, kind, str(error))
    except FileNotFoundError:  # A stream has just joined or pruned it.
        pass
    return None


def find_gaps(folder: str, files: dict[str, Kind], storage: Storage) -> list[Damage]:
    """The segments and journal entries that are gone from among others."""
    tables: dict[str, list[str]] = {}
    for path in (path for path, kind in files.items() if kind == "segment"):
        tables.setdefault(os.path.dirname(path), []).append(os.path.basename(path))
    segments = [f"{table}/{name}" for table, names in tables.items() if (name := first_gap(table, names))]
    return [
        *(Damage(path, "segment", str(missing(f"{folder}/{path}"))) for path in segments),
        *(lost_entries(folder, name) for name in Journal(folder, storage).gaps()),
    ]


def lost_entries(folder: str, name: str) -> Damage:
    return Damage(f"journal/{name}", "journal", str(missing(f"{folder}/journal/{name}", RESTORE)))


def _check(folder: str, path: str, kind: Kind, storage: Storage) -> None:
    name, full_path = os.path.basename(path), f"{folder}/{path}"
    if kind in ("archive", "scratch"):  # Nothing reads them.
        return
    if kind == "journal":
        Journal(folder, storage).check(name)
    elif kind == "header" and not path.startswith(SPARES):
        check_header(folder, name, storage)
    else:
        data = storage.read(full_path)
        with parsing(full_path):
            if kind == "header":
                _require(read_spare(folder, name, storage))
            else:
                _parse(name, kind, data)


def _parse(name: str, kind: Kind, data: bytes) -> None:
    if name.endswith(".parquet"):
        if not verify(data):
            pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
    elif name.endswith(".state"):
        checked_state(data)
    elif name == REPORT:
        _require(data.rstrip().endswith(b"</html>"))
    elif kind == "status":
        Status.model_validate_json(data)
    else:
        json.loads(data)


def _require(is_whole: object) -> None:
    if not is_whole:
        raise ValueError("the file is not whole")
