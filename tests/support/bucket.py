"""`bucket://`, a file system that, like object storage, has only files with long names."""

import io

from apache_beam.io.filesystem import FileMetadata, FileSystem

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


def upload(folder, url):
    for path in folder.iterdir():
        OBJECTS[f"{url}/{path.name}"] = path.read_bytes()
    return url
