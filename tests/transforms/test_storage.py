"""Run folders and inputs on the local disk, and on a file system of the user's own."""

import pytest

from shadowatt.pipelines import backfill
from shadowatt.transforms._runtime.storage import BeamStorage
from support.bucket import upload
from support.live import synthetic_site
from support.workloads import assert_same_tables


@pytest.mark.parametrize("remote", [False, True])
def test_files_are_written_listed_and_removed(remote, tmp_path):
    storage, root = BeamStorage(), "bucket://files/run" if remote else f"{tmp_path}/run[1]"
    for name in ("a.gz", "table/0", "table/1", ".hidden", "table-2/0"):
        storage.write(f"{root}/{name}", b"old")
    storage.write(f"{root}/a.gz", b"new")

    assert storage.names(root) == ["a.gz", "table", "table-2"]
    assert storage.read(f"{root}/a.gz") == b"new"
    storage.move(f"{root}/table/1", f"{root}/other/.1")
    assert storage.files(root) == [".hidden", "a.gz", "other/.1", "table-2/0", "table/0"]
    storage.delete(f"{root}/table")
    storage.delete(f"{root}/absent")
    assert (storage.exists(f"{root}/table"), storage.exists(f"{root}/table-2")) == (False, True)


def test_a_backfill_reads_and_writes_there(tmp_path):
    site = synthetic_site(tmp_path / "site", days=0.1)

    run = backfill(upload(site, "bucket://inputs/backfilled"), "bucket://runs/backfill")

    assert_same_tables(run, backfill(site, tmp_path / "run"))
