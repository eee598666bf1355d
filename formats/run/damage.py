"""A file of a run that is cut, corrupt or gone: the error that names it, and the checksum that shows it."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from ...models.errors import InputError

REPAIR = "mend the folder with `shadowatt repair`"
RESTORE = "restore it from a copy, or make the run anew with --overwrite"

_MARK = b"shadowatt-crc32:"
_DIGITS = 8
BLANK_CHECKSUM = _MARK + b"0" * _DIGITS


class DamagedFile(InputError, OSError):
    """The message names the file and the remedy."""


def missing(path: str, remedy: str = REPAIR) -> DamagedFile:
    return DamagedFile(f"{path} is missing; {remedy}")


@contextmanager
def parsing(path: str, remedy: str = REPAIR) -> Iterator[None]:
    """Each library has errors of its own for bytes that it cannot parse."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise DamagedFile(f"{path} is cut or corrupt; {remedy}") from error


def with_checksum(data: bytes) -> bytes:
    """Fills in the last BLANK_CHECKSUM of the data."""
    head, tail = _around_digits(data, data.rindex(_MARK))
    return b"".join([head, _checksum(head, tail), tail])


def verify(data: bytes) -> bool:
    """Whether the data has a checksum, which format 1 has not. One that does not match raises ValueError."""
    if (mark := data.rfind(_MARK)) < 0:
        return False
    head, tail = _around_digits(data, mark)
    if data[len(head) : len(head) + _DIGITS] != _checksum(head, tail):
        raise ValueError("the checksum does not match")
    return True


def sealed(data: bytes) -> bytes:
    """The data, and then its checksum."""
    return with_checksum(data + BLANK_CHECKSUM)


def unsealed(data: bytes) -> bytes:
    """A cut takes the checksum away, so the data must also tell its own length."""
    return data[: -len(BLANK_CHECKSUM)] if verify(data) else data


def _around_digits(data: bytes, mark: int) -> tuple[memoryview, memoryview]:
    view, digits = memoryview(data), mark + len(_MARK)
    return view[:digits], view[digits + _DIGITS :]


def _checksum(head: memoryview, tail: memoryview) -> bytes:
    return b"%08x" % zlib.crc32(tail, zlib.crc32(head))
