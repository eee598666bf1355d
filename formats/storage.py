"""Where a run's files live. Pipelines pass Beam's file systems; everything else uses the local disk."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

TEMPORARY_NAME = r"\.(?P<name>[^/]+)\.[0-9a-f]{8}\.tmp"

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class DiskFull(OSError):
    """The message names the file that found no room."""


class Storage(Protocol):
    def read(self, path: str) -> bytes: ...

    def write(self, path: str, data: bytes, durable: bool = True) -> None:
        """Replaces the file, so that a reader sees all of the old content or all of the new.

        A durable file outlasts a power cut from the moment that this returns.
        """

    def exists(self, path: str) -> bool: ...

    def names(self, folder: str) -> list[str]:
        """What lies directly in a folder, sorted, without names that begin with a dot."""
        ...

    def files(self, folder: str) -> list[str]:
        """The paths within a folder of the files at any depth, sorted, hidden ones too."""
        ...

    def move(self, source: str, target: str) -> None:
        """Of a file. If it is cut off, the source is whole or the target is."""

    def delete(self, path: str) -> None:
        """Removes a file or a whole folder, if it is there."""


def is_remote(path: str) -> bool:
    return "://" in path


def temporary_name(path: str) -> str:
    """A sibling of `path` that Parquet readers pass over, because its name begins with a dot."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.{uuid.uuid4().hex[:8]}.tmp")


@contextmanager
def writing(path: str) -> Iterator[None]:
    """Makes an OSError one message that names the file. Beam turns one with a number into a RuntimeError."""
    try:
        yield
    except OSError as error:
        problem = f"cannot write {path}: {error.strerror or error}"
        if error.errno in _NO_ROOM:
            raise DiskFull(f"{problem}; make room, and give the same command again") from None
        raise type(error)(problem) from None


class LocalStorage:
    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def write(self, path: str, data: bytes, durable: bool = True) -> None:
        temporary = Path(temporary_name(path))
        with writing(path):
            make_folder(temporary.parent)
            try:
                with temporary.open("wb") as file:
                    file.write(data)
                    file.flush()
                    if durable:
                        os.fsync(file.fileno())
                temporary.replace(path)
            except BaseException:
                temporary.unlink(missing_ok=True)
                raise
            if durable:
                _sync_names(temporary.parent)

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError, NotADirectoryError):
            return sorted(name for name in os.listdir(folder) if not name.startswith("."))
        return []

    def files(self, folder: str) -> list[str]:
        paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
        return sorted(path.removeprefix(folder).lstrip("/") for path in paths)

    def move(self, source: str, target: str) -> None:
        with writing(target):
            make_folder(Path(target).parent)
            shutil.move(source, target)
            _sync_names(Path(target).parent)

    def delete(self, path: str) -> None:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            Path(path).unlink(missing_ok=True)


LOCAL = LocalStorage()


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_names(folder.parent)


def _sync_names(folder: Path) -> None:
    """A new name is only on the disk once its folder is. Some network file systems cannot sync one."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES):
            raise
