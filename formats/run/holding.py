"""One writer at a time in a run folder."""

import fcntl
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from ...models.errors import InputError
from ..storage import DiskFull, Storage, is_remote, make_folder, writing
from .lease import in_use, leased
from .replacing import settle
from .status import STATUS_SECONDS, read_status

_IN_PROCESS, _ON_CLUSTER = b"in process", b"on a cluster"
_SIGNS_OF_LIFE_SECONDS = 4 * STATUS_SECONDS


@contextmanager
def holding(folders: Sequence[str], storage: Storage, in_process: bool = True) -> Iterator[None]:
    """Refuses folders that another writer holds, and settles those that a dead one left.

    `in_process` says that nothing writes to them once this process has ended.
    """
    folders = list(dict.fromkeys(folders))
    with ExitStack() as held:
        locks = {folder: lock for folder in folders if (lock := held.enter_context(_locked(folder)))}
        if unlocked := [folder for folder in folders if folder not in locks]:
            held.enter_context(leased(unlocked, storage))
        ended = [folder for folder, lock in locks.items() if lock.read() == _IN_PROCESS]
        _refuse_if_alive([folder for folder in folders if folder not in ended], storage)
        for folder in folders:
            settle(folder, storage)
        for lock in locks.values():
            with writing(lock.name):
                lock.truncate(0)
                lock.write(_IN_PROCESS if in_process else _ON_CLUSTER)
        yield


@contextmanager
def _locked(folder: str) -> Iterator[BinaryIO | None]:
    """The system lifts the lock when its process ends. None on a file system that has no locks."""
    if is_remote(folder):
        yield None
        return
    try:
        with writing(folder):
            make_folder(Path(folder))
            lock = open(f"{folder}/.lock", "a+b", buffering=0)  # noqa: SIM115
    except DiskFull:
        raise
    except OSError as error:
        raise InputError(f"--out: {error}") from None
    with lock:
        lock.seek(0)
        yield lock if _take(lock, folder) else None


def _take(lock: BinaryIO, folder: str) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise in_use(folder) from None
    except OSError:  # As on Lustre without the mount option `flock`.
        return False
    return True


def _refuse_if_alive(folders: Sequence[str], storage: Storage) -> None:
    """A job on a cluster outlives the command that began it, and shows itself only by renewing its status."""
    statuses = {folder: read_status(folder, storage) for folder in folders}
    suspects = {folder: status for folder, status in statuses.items() if status and not status.stopped}
    youngest = min((status.age_seconds for status in suspects.values()), default=_SIGNS_OF_LIFE_SECONDS)
    deadline = time.monotonic() + _SIGNS_OF_LIFE_SECONDS - max(youngest, 0)
    while time.monotonic() < deadline:
        time.sleep(STATUS_SECONDS / 4)
        for folder, status in suspects.items():
            if read_status(folder, storage) != status:
                raise in_use(folder)
