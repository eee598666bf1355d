"""`metadata.json` and `config.yaml`. The journal cannot make them anew, so each has a spare copy."""

import json
from datetime import datetime
from functools import lru_cache
from typing import Any

import yaml

from ...config.settings import Settings
from ...models.errors import InputError, validated
from ..storage import Storage
from .contents import METADATA, SETTINGS, SPARES
from .damage import REPAIR, RESTORE, DamagedFile, parsing, sealed, unsealed, verify


def write_metadata(folder: str, metadata: dict[str, Any], storage: Storage) -> None:
    _write(folder, METADATA, json.dumps(metadata, indent=2).encode() + b"\n", storage)


def write_settings(folder: str, settings: Settings, storage: Storage) -> None:
    _write(folder, SETTINGS, yaml.safe_dump(settings.in_force(), sort_keys=False).encode(), storage)


def read_header(folder: str, name: str, storage: Storage) -> Any:
    """The metadata or the Settings, from the spare copy where the file is damaged."""
    try:
        return check_header(folder, name, storage)
    except DamagedFile:
        if spare := read_spare(folder, name, storage):
            return _parsed(name, spare, f"{folder}/{name}")
        raise


def check_header(folder: str, name: str, storage: Storage) -> Any:
    """The same from the file itself. It has no checksum, since users may edit it."""
    path = f"{folder}/{name}"
    data = storage.read(path)
    try:
        header = _parsed(name, data, path)
    except InputError:
        if not read_spare(folder, name, storage):
            raise
    else:
        # YAML that is cut is often still YAML.
        spare = read_spare(folder, name, storage) if name == SETTINGS else None
        if not (spare and spare.startswith(data) and spare.strip() != data.strip()):
            return header
    raise DamagedFile(f"{path} is cut or corrupt; {REPAIR}")


def read_spare(folder: str, name: str, storage: Storage) -> bytes | None:
    """None where it is damaged, or the run is too old to have one."""
    path = f"{folder}/{SPARES}/{name}"
    data = storage.read(path) if storage.exists(path) else b""
    try:
        return unsealed(data) if verify(data) else None
    except ValueError:
        return None


def mend_header(folder: str, name: str, storage: Storage) -> None:
    """Makes the file from its spare copy or, where that is the damaged one, the copy from the file."""
    _write(folder, name, read_spare(folder, name, storage) or _checked_bytes(folder, name, storage), storage)


def _checked_bytes(folder: str, name: str, storage: Storage) -> bytes:
    check_header(folder, name, storage)
    return storage.read(f"{folder}/{name}")


def _write(folder: str, name: str, data: bytes, storage: Storage) -> None:
    storage.write(f"{folder}/{SPARES}/{name}", sealed(data))
    storage.write(f"{folder}/{name}", data)


def _parsed(name: str, data: bytes, path: str) -> Any:
    with parsing(path, RESTORE):
        if name == SETTINGS:
            return _settings_in(data, path)
        metadata = json.loads(data)
        int(metadata["format_version"])
        datetime.fromisoformat(metadata["created_at"])
        return metadata


@lru_cache(maxsize=16)
def _settings_in(data: bytes, path: str) -> Settings:
    """Each use of `Run.settings` reads the file anew, and YAML is slow to parse."""
    return validated(Settings, {**yaml.safe_load(data)}, path)
