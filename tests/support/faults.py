"""Faults of the disk at a chosen moment, and what a folder holds."""

import errno
import os
from contextlib import contextmanager

import pytest

from shadowatt.formats.storage import LocalStorage
from shadowatt.models.outputs import results
from shadowatt.transforms._runtime import storage as beam_storage

from .workloads import assert_same_tables


class Killed(BaseException):
    pass


@contextmanager
def killed_after(changes):
    """Storage takes so many changes and then no more, so nothing can be tidied up. Gives the paths tried."""
    tried = []

    def counted(change):
        def attempt(self, path, *more, **options):
            tried.append(path)
            if len(tried) > changes:
                raise Killed
            change(self, path, *more, **options)

        return attempt

    with pytest.MonkeyPatch.context() as patch:
        for kind in (LocalStorage, beam_storage._Remote):
            for name in ("write", "move", "delete"):
                patch.setattr(kind, name, counted(getattr(kind, name)))
        try:
            yield tried
        except BaseException:  # Beam wraps what a step raises.
            if len(tried) <= changes:
                raise


@contextmanager
def disk_full_after(files):
    """Each later file fails as it is synced, which is when a network file system tells."""
    sync, synced = os.fsync, []

    def fsync(descriptor):
        if os.path.isfile(descriptor):
            synced.append(descriptor)
            if len(synced) > files:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        yield synced


def cut(path, share=0.5):
    os.truncate(path, int(path.stat().st_size * share))
    return path


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position % len(data)] ^= 1
    path.write_bytes(data)
    return path


def content_of(folder, storage=None):
    storage = storage or beam_storage.BeamStorage()
    return {path: storage.read(f"{folder}/{path}") for path in storage.files(str(folder)) if path != ".lock"}


def assert_same_run(run, expected):
    assert_same_tables(run, expected)
    assert run.scenario_names == expected.scenario_names
    for name in expected.scenario_names:
        assert_same_tables(run.scenario(name), expected.scenario(name), results.SCENARIO_TABLES)
    assert run.metadata["finished"]
    assert run.summary["energy_kwh"] == pytest.approx(expected.summary["energy_kwh"], rel=1e-9)
