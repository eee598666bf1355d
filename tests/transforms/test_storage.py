"""Run folders and inputs on a file system that, like object storage, has only files with long names."""

import io

import pytest
from apache_beam.io.filesystem import FileMetadata, FileSystem

from shadowatt.formats.run.status import read_status
from shadowatt.pipelines import backfill, replay, stream
from shadowatt.transforms._runtime.storage import BeamStorage
from support.live import following, synthetic_site
from support.workloads import assert_same_tables

OBJECTS = {}


class Upload(io.BytesIO):
    def __init__(self, path):
        super().__init__()
        self._path = path

    def close(self):
        if not self.closed:
            OBJECTS[self._path] = self.getvalue()
        super().close()


class Bucket(FileSystem):
    """Beam finds it by its scheme, as it does its own for S3 and GCS."""

    @classmethod
    def scheme(cls):
        return "bucket"

    def has_dirs(self):
        return False

    def _list(self, prefix):
        return [
            FileMetadata(path, len(data)) for path, data in list(OBJECTS.items()) if path.startswith(prefix)
        ]

    def create(self, path, *_, **__):
        return Upload(path)

    def open(self, path, *_, **__):
        if (data := OBJECTS.get(path)) is None:
            raise OSError(f"there is no {path}")
        return io.BytesIO(data)

    def rename(self, sources, targets):
        for source, target in zip(sources, targets, strict=True):
            OBJECTS[target] = OBJECTS.pop(source)

    def exists(self, path):
        return path in OBJECTS

    def delete(self, paths):
        for path in paths:
            del OBJECTS[path]

    join = split = mkdirs = copy = size = last_updated = checksum = metadata = None  # The twin uses none.


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = synthetic_site(tmp_path_factory.mktemp("site"), days=0.1)
    for path in folder.iterdir():
        BeamStorage().write(f"bucket://inputs/site/{path.name}", path.read_bytes())
    return folder


@pytest.mark.parametrize("remote", [False, True])
def test_files_are_written_listed_and_removed(remote, tmp_path):
    storage, root = BeamStorage(), "bucket://files/run" if remote else f"{tmp_path}/run[1]"
    for name in ("a.gz", "table/0", "table/1", ".hidden", "table-2/0"):
        storage.write(f"{root}/{name}", b"old")
    storage.write(f"{root}/a.gz", b"new")

    assert storage.names(root) == ["a.gz", "table", "table-2"]
    assert storage.read(f"{root}/a.gz") == b"new"
    storage.delete(f"{root}/table")
    storage.delete(f"{root}/absent")
    assert (storage.exists(f"{root}/table"), storage.exists(f"{root}/table-2")) == (False, True)


def test_a_backfill_reads_and_writes_there(site, tmp_path):
    run = backfill("bucket://inputs/site", "bucket://runs/backfill")

    assert_same_tables(run, backfill(site, tmp_path))


def test_a_stream_reads_writes_and_resumes_there(site, kafka, topic_prefix, tmp_path):
    out, inputs = "bucket://runs/stream", "bucket://inputs/site"
    options = {
        "topic_prefix": topic_prefix,
        "topology": f"{inputs}/topology.json",
        "carbon": f"{inputs}/carbon.parquet",
    }
    with following(kafka.address, out, **options) as live:
        live.wait_for(lambda: (status := read_status(out, BeamStorage())) and status.sequence == 0)
    replay(inputs, kafka.address, topic_prefix=topic_prefix, speed_factor=-1)

    run = stream(kafka.address, out, exit_at_end=True, **options)

    assert_same_tables(run, backfill(site, tmp_path))
