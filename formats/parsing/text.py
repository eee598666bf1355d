"""A file's text, plain or compressed."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...models import limits
from ...models.errors import InputError
from .source_table import pc

_BLOCK_CHARACTERS = 2**23
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def extension(path: Path) -> str:
    """The ending that names the content: `.swf` for `LOG.SWF.gz`."""
    return (Path(path.stem) if path.suffix.lower() in _OPENERS else path).suffix.lower()


@contextmanager
def _opened(path: Path, errors: str) -> Iterator[TextIO]:
    opener = _OPENERS.get(path.suffix.lower(), open)
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors=errors) as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8, and a workbook as CSV") from None
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None


def _require_within(characters: int, limit: int, path: Path) -> None:
    if characters > limit:
        raise InputError(f"{path}: its text is over the limit of {limit // 2**20:,} MiB")


def read_text(path: Path, limit: int = limits.MAX_FILE_CHARACTERS, errors: str = "strict") -> str:
    """UTF-8 text in which every line ends in a line feed."""
    with _opened(path, errors) as file:
        text = file.read(limit + 1)
    _require_within(len(text), limit, path)
    return text


def first_lines(path: Path) -> list[str]:
    """Enough of a log to tell its kind. Job names come in any encoding, and are not used."""
    with _opened(path, "replace") as file:
        return file.read(2**20).split("\n", 200)[:200]


def line_blocks(path: Path) -> Iterator[tuple[Any, NDArray[np.int64]]]:
    """A log's lines and their numbers, a block at a time, so that it is never in memory as a whole."""
    lines_read = characters = 0
    with _opened(path, "replace") as file:
        while block := file.read(_BLOCK_CHARACTERS):
            block += file.readline(_BLOCK_CHARACTERS)
            characters += len(block)
            _require_within(characters, limits.MAX_LOG_CHARACTERS, path)
            lines = pc.split_pattern(pa.array([block.removesuffix("\n")]), "\n").flatten()
            yield lines, np.arange(len(lines)) + lines_read + 1
            lines_read += len(lines)
