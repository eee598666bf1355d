"""Replacing a run so that a failure, or a kill at any moment, leaves the old one or the new one whole."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...models.outputs import results
from ..storage import Storage
from .contents import METADATA, NEXT, PREVIOUS, SETTINGS, own_files, remove_files
from .headers import mend_header, read_spare

# A move first clears its target and then fills it. A file in this folder says which of the two is under way.
_STEPS = ".run-steps"
_MOVES = {"install": (f"/{NEXT}", ""), "set-aside": ("", f"/{PREVIOUS}"), "put-back": (f"/{PREVIOUS}", "")}


@contextmanager
def staging(folder: str, storage: Storage) -> Iterator[str]:
    """Gives the folder for a new run, which takes the place of the present one if the block succeeds."""
    try:
        yield f"{folder}/{NEXT}"
    except BaseException:
        storage.delete(f"{folder}/{NEXT}")
        raise
    _move(folder, "install", storage)
    drop_previous(folder, storage)


@contextmanager
def setting_aside(folder: str, storage: Storage) -> Iterator[None]:
    """For a run that is written in place. The present one comes back if the block fails with no results."""
    if _has_results(folder, storage):
        _move(folder, "set-aside", storage)
    try:
        yield
    except BaseException:
        if storage.exists(f"{folder}/{PREVIOUS}/{METADATA}") and not _has_results(folder, storage):
            _move(folder, "put-back", storage)
        raise
    drop_previous(folder, storage)


def drop_previous(folder: str, storage: Storage) -> None:
    storage.delete(f"{folder}/{PREVIOUS}/{METADATA}")  # First, so that no part of a run is ever put back.
    storage.delete(f"{folder}/{PREVIOUS}")


def is_unsettled(folder: str, storage: Storage) -> bool:
    """Whether a folder without metadata holds a run all the same, which `settle` brings back."""
    return bool(
        storage.names(f"{folder}/{_STEPS}")
        or storage.exists(f"{folder}/{PREVIOUS}/{METADATA}")
        or _has_lost(folder, METADATA, storage)
    )


def settle(folder: str, storage: Storage) -> None:
    """Ends what a writer that died had begun."""
    for step in storage.names(f"{folder}/{_STEPS}")[:1]:
        _go_on(folder, step, storage)
    for leftover in (_STEPS, NEXT):
        storage.delete(f"{folder}/{leftover}")
    for name in (METADATA, SETTINGS):
        if _has_lost(folder, name, storage):
            mend_header(folder, name, storage)
    if storage.exists(f"{folder}/{PREVIOUS}/{METADATA}") and not storage.exists(f"{folder}/{METADATA}"):
        _move(folder, "put-back", storage)


def _has_results(folder: str, storage: Storage) -> bool:
    return storage.exists(f"{folder}/{results.SIMULATOR_TOTALS}")


def _has_lost(folder: str, header: str, storage: Storage) -> bool:
    if storage.exists(f"{folder}/{header}"):
        return False
    return bool(read_spare(folder, header, storage) and storage.names(f"{folder}/journal"))


def _move(folder: str, move: str, storage: Storage) -> None:
    storage.write(f"{folder}/{_STEPS}/{move}.clear", b"\n")
    _go_on(folder, f"{move}.clear", storage)


def _go_on(folder: str, step: str, storage: Storage) -> None:
    """The metadata leaves the run folder first and comes last, so nobody reads a part of a run for all."""
    move = step.partition(".")[0]
    source, target = (folder + part for part in _MOVES[move])
    fill = f"{move}.begin-filling"  # Sorts first, where a move on object storage has left both names.
    if step != fill and storage.exists(f"{source}/{METADATA}"):
        remove_files(target, [METADATA, *own_files(target, storage)], storage)
        storage.move(f"{folder}/{_STEPS}/{step}", f"{folder}/{_STEPS}/{fill}")
        step = fill
    if step == fill:
        paths = sorted(own_files(source, storage), key=METADATA.__eq__, reverse=source == folder)
        for path in paths:
            storage.move(f"{source}/{path}", f"{target}/{path}")
        remove_files(source, paths, storage)
    if source != folder:
        storage.delete(source)
    remove_files(folder, [f"{_STEPS}/{move}.clear", f"{_STEPS}/{fill}", _STEPS], storage)
