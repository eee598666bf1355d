"""A stream's run folder: one stream at a time, and only with the settings that its state was made under."""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...config.kafka import ROLES
from ...config.settings import Settings
from ...models.errors import InputError
from ..storage import Storage
from .journal import Journal
from .reader import METADATA, Run
from .status import STATUS_SECONDS, read_status

_IN_PROCESS = "in process"
_SIGNS_OF_LIFE_SECONDS = 4 * STATUS_SECONDS
_FREE_TO_CHANGE = ("archive_every", "max_parallel_workers")  # These decide no row.


@contextmanager
def locked(folder: str, in_process: bool) -> Iterator[bool]:
    """Holds a folder of the local disk. Gives whether its previous stream is certain to have ended."""
    try:
        os.makedirs(folder, exist_ok=True)
        lock = open(f"{folder}/.lock", "a+")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"--out {folder}: cannot write there ({error.strerror})") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _in_use(folder) from None
        lock.seek(0)
        has_ended = lock.read() == _IN_PROCESS
        lock.truncate(0)
        print(_IN_PROCESS if in_process else "on a cluster", end="", file=lock, flush=True)
        yield has_ended


def refuse_if_alive(folders: Sequence[str], storage: Storage) -> None:
    """A job on a cluster outlives the command that began it, and shows itself only by renewing its status."""
    statuses = {folder: read_status(folder, storage) for folder in folders}
    suspects = {folder: status for folder, status in statuses.items() if status and not status.stopped}
    youngest = min((status.age_seconds for status in suspects.values()), default=_SIGNS_OF_LIFE_SECONDS)
    deadline = time.monotonic() + _SIGNS_OF_LIFE_SECONDS - max(youngest, 0)
    while time.monotonic() < deadline:
        time.sleep(STATUS_SECONDS / 4)
        for folder, status in suspects.items():
            if read_status(folder, storage) != status:
                raise _in_use(folder)


def streamed_run(folder: str, storage: Storage) -> Run | None:
    """The run that a stream began in this folder."""
    run = Run(folder, storage) if storage.exists(f"{folder}/{METADATA}") else None
    return run if run and "stream" in run.metadata else None


def has_input(run: Run) -> bool:
    return len(Journal(run.folder, run.storage)) > 0


def check_fit(run: Run, settings: Settings, topic_prefix: str) -> None:
    before = _deciding(run.settings, run.metadata["stream"]["topic_prefix"])
    for key, value in _deciding(settings, topic_prefix).items():
        if value != before[key]:
            raise InputError(
                f"{run.folder} was streamed with {key} = {before[key]!r}, so its saved state does not fit "
                f"{value!r}; restore that setting, or start a new run in another --out"
            )


def _deciding(settings: Settings, topic_prefix: str) -> dict[str, Any]:
    """The settings that a run cannot change on its way, by their keys in the configuration file."""
    rules = settings.twin_spec().rules
    services = settings.with_options(policy=rules.policy, queueing=rules.queueing).in_force()["services"]
    return {
        f"services.{section}.{key}": value
        for section in ("simulator", "calibrator")
        for key, value in services[section].items()
        if key not in _FREE_TO_CHANGE
    } | {f"the {role} topic": settings.kafka.topic(role, topic_prefix).name for role in ROLES}


def _in_use(folder: str) -> InputError:
    return InputError(f"{folder} is in use by another stream; stop that one, or choose another --out")
