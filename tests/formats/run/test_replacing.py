"""A kill at each step of a replacement leaves one run whole, and the user's files as they were."""

import uuid
from contextlib import suppress
from itertools import count

import pytest

import support.bucket  # noqa: F401
from shadowatt.formats import Run
from shadowatt.formats.run.replacing import setting_aside, settle, staging
from shadowatt.models import InputError
from shadowatt.transforms._runtime.storage import BeamStorage
from support.faults import content_of, killed_after

STORAGE = BeamStorage()
MINE = {
    "scenarios/mine.yaml": b"mine",
    "scenarios/big/topology.json": b"mine",
    "simulator/notes.txt": b"mine",
}


def run_files(mark, scenario):
    metadata = b'{"format_version": 2, "created_at": "2025-01-01", "name": "%s"}' % mark
    paths = [
        "simulator/totals.json",
        f"scenarios/{scenario}/topology.json",
        f"scenarios/{scenario}/simulator/totals.json",
    ]
    return {"metadata.json": metadata} | dict.fromkeys(paths, mark)


OLD, NEW = run_files(b"old", "cap"), run_files(b"new", "fewer")


def write(folder, files):
    for path, data in files.items():
        STORAGE.write(f"{folder}/{path}", data)


def replace_by_a_backfill(folder):
    with staging(folder, STORAGE) as staged:
        write(staged, NEW)


def replace_by_a_stream_that_fails(folder):
    with suppress(ConnectionError), setting_aside(folder, STORAGE):
        raise ConnectionError


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(
    ("replace", "last"), [(replace_by_a_backfill, NEW), (replace_by_a_stream_that_fails, OLD)]
)
def test_a_kill_at_any_step_leaves_the_old_run_or_the_new(replace, last, remote, tmp_path):
    for changes in count():
        folder = f"bucket://runs/{uuid.uuid4()}" if remote else f"{tmp_path}/{changes}"
        write(folder, OLD | MINE)
        with killed_after(changes) as tried:
            replace(folder)

        seen = {path: data for path, data in content_of(folder).items() if "/." not in f"/{path}"}
        if "metadata.json" in seen:
            assert seen in (OLD | MINE, last | MINE)
        else:
            with pytest.raises(InputError, match="shadowatt repair"):
                Run(folder, STORAGE)
        settle(folder, STORAGE)
        assert content_of(folder) in (OLD | MINE, last | MINE)
        if len(tried) <= changes:
            break

    assert changes > 10
    assert content_of(folder) == last | MINE


def test_a_stream_that_fails_after_its_first_results_stays(tmp_path):
    write(tmp_path, OLD)

    with suppress(ConnectionError), setting_aside(str(tmp_path), STORAGE):
        write(tmp_path, NEW)
        raise ConnectionError

    assert Run(tmp_path).metadata["name"] == "new"
