"""A run's files through Beam's file systems: the local disk, HDFS, S3, GCS or Azure."""

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems

from ...formats.storage import LOCAL, temporary_name


def is_local(path: str) -> bool:
    return FileSystems.get_scheme(path) is None


class BeamStorage:
    """The `Storage` of a pipeline's workers.

    Local folders are listed and removed directly: Beam would walk the whole tree to list one, and would
    take a bracket in its name for a pattern.
    """

    def read(self, path: str) -> bytes:
        with FileSystems.open(path, compression_type=CompressionTypes.UNCOMPRESSED) as file:
            return file.read()

    def write(self, path: str, data: bytes) -> None:
        temporary = temporary_name(path)
        with FileSystems.create(temporary, compression_type=CompressionTypes.UNCOMPRESSED) as file:
            file.write(data)
        FileSystems.rename([temporary], [path])

    def exists(self, path: str) -> bool:
        # Object storage has no folders, only files whose names begin alike.
        return FileSystems.exists(path) or bool(_files_below(path, limit=1))

    def names(self, folder: str) -> list[str]:
        if is_local(folder):
            return LOCAL.names(folder)
        prefix = folder.rstrip("/") + "/"
        found = {path.removeprefix(prefix).split("/")[0] for path in _files_below(folder)}
        return sorted(name for name in found if name and not name.startswith("."))

    def delete(self, path: str) -> None:
        if is_local(path):
            LOCAL.delete(path)
        elif paths := [path] if FileSystems.exists(path) else _files_below(path):
            FileSystems.delete(paths)


def _files_below(folder: str, limit: int | None = None) -> list[str]:
    if is_local(folder):
        return []  # A local folder exists in its own right.
    (found,) = FileSystems.match([folder.rstrip("/") + "/**"], [limit])
    return [file.path for file in found.metadata_list]
