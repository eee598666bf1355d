import os

import pytest

from shadowatt.formats.storage import LOCAL, DiskFull
from support.faults import disk_full_after


def test_a_file_is_synced_before_it_has_its_name_and_each_new_name_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "journal" / "entry", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd), path.exists())))

    LOCAL.write(str(path), b"input")
    LOCAL.write(str(tmp_path / "status"), b"alive", durable=False)

    expected = [(tmp_path, False), (path, False), (path.parent, True)]
    assert [(stat.st_ino, named) for stat, named in synced] == [
        (each.stat().st_ino, named) for each, named in expected
    ]
    assert synced[1][0].st_size == len(b"input")


def test_a_full_disk_is_named_and_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "table"
    path.write_bytes(b"old")

    with disk_full_after(0), pytest.raises(DiskFull, match=f"{path}: No space left on device; make room"):
        LOCAL.write(str(path), b"new")

    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
