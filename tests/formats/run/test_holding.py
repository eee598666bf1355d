import errno
import fcntl
import signal
import subprocess
import sys
import uuid

import pytest

import support.bucket  # noqa: F401
from shadowatt.formats.run import lease
from shadowatt.formats.run.holding import holding
from shadowatt.formats.storage import LOCAL
from shadowatt.models import InputError
from shadowatt.transforms._runtime.storage import BeamStorage

STORAGE = BeamStorage()


@pytest.fixture(params=["disk", "disk without locks", "object storage"])
def folder(request, tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.05)
    if request.param == "disk without locks":
        monkeypatch.setattr(fcntl, "flock", no_locks)
    return f"bucket://runs/{uuid.uuid4()}" if request.param == "object storage" else str(tmp_path)


def test_a_second_writer_is_refused_until_the_first_has_ended(folder):
    with holding([folder, f"{folder}/site"], STORAGE):
        for taken in (folder, f"{folder}/site"):
            with pytest.raises(InputError, match=f"{taken} is in use"), holding([taken], STORAGE):
                pass

    with holding([f"{folder}/site"], STORAGE):
        pass
    assert not any(path.endswith(".lease") for path in STORAGE.files(folder))


def test_a_lease_that_nobody_renews_does_not_block(folder):
    STORAGE.write(f"{folder}/.lease", b"dead 17")

    with holding([folder], STORAGE), pytest.raises(InputError, match="in use"), holding([folder], STORAGE):
        pass


def test_a_writer_whose_lease_was_taken_does_not_succeed(monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.5)
    with pytest.raises(InputError, match="in use"), holding(["bucket://runs/taken"], STORAGE):
        STORAGE.write("bucket://runs/taken/.lease", b"other 0")

    assert STORAGE.read("bucket://runs/taken/.lease") == b"other 0"


def test_a_holder_that_was_killed_does_not_block(tmp_path):
    script = f"""
from shadowatt.formats.run.holding import holding
from shadowatt.formats.storage import LOCAL
with holding([{str(tmp_path)!r}], LOCAL):
    input("held\\n")
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline() == b"held\n"
        with pytest.raises(InputError, match="in use"), holding([str(tmp_path)], LOCAL):
            pass
        holder.send_signal(signal.SIGKILL)

    with holding([str(tmp_path)], LOCAL):
        pass
