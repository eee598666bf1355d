"""A site's journal: every Arrivals, in order. All rows of a run can be made again from it.

Each entry starts as a file of its own, so that an append costs the same however long the run is.
Every so often the newest files are joined into one. A file is named for its first and last sequence.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from ...models import codec
from ...models.errors import InputError
from ...models.inputs.arrivals import Arrivals
from ..storage import LOCAL, Storage

ROLL_ENTRIES = 256  # A year of 5-minute windows makes 410 files.
ROLL_BYTES = 8 * 2**20

_FRAME = struct.Struct("<QQ")  # An entry's size as stored, and as encoded.
_COMPRESSION = "zstd"
_SUFFIX = ".entries"


class _Span(NamedTuple):
    first: int
    last: int

    @property
    def name(self) -> str:
        return f"{self.first:010d}-{self.last:010d}{_SUFFIX}"


@dataclass
class _Tail:
    """Where the next entry goes, and the entries before it that still have a file each."""

    sequence: int
    frames: list[bytes] = field(default_factory=list)


class Journal:
    """One process appends at a time. Any number may read, also while it does."""

    def __init__(self, folder: str, storage: Storage = LOCAL) -> None:
        self._folder = f"{folder}/journal"
        self._storage = storage
        self._tail: _Tail | None = None

    def __len__(self) -> int:
        spans = self._spans()
        return spans[-1].last + 1 if spans else 0

    def append(self, arrivals: Arrivals) -> None:
        """Adds the next entry. One that the journal already holds stays as it is, as a retry needs."""
        tail = self._tail = self._tail or self._find_tail()
        if arrivals.sequence < tail.sequence:
            return
        if arrivals.sequence > tail.sequence:
            raise ValueError(f"the journal needs entry {tail.sequence} next, not {arrivals.sequence}")
        frame = _pack(arrivals)
        frames = [*tail.frames, frame]
        if len(frames) >= ROLL_ENTRIES or sum(map(len, frames)) >= ROLL_BYTES:
            self._roll(frames, last=tail.sequence)
            frames = []
        else:
            self._storage.write(self._path(_Span(tail.sequence, tail.sequence)), frame)
        self._tail = _Tail(tail.sequence + 1, frames)

    def read(self, first: int = 0) -> Iterator[Arrivals]:
        """The entries from sequence `first` on."""
        spans = self._spans()
        while spans := [span for span in spans if span.last >= first]:
            span = spans[0]
            if span.first > first:
                raise InputError(f"{self._folder}: entry {first} is missing; restore the folder's files")
            try:
                data = self._storage.read(self._path(span))
            except OSError:
                spans = self._spans()  # The writer may have just joined that file with others.
                if span in spans:
                    raise
                continue
            yield from (_unpack(frame) for frame in _frames(data)[first - span.first :])
            first = span.last + 1

    def _roll(self, frames: list[bytes], last: int) -> None:
        first = last - len(frames) + 1
        self._storage.write(self._path(_Span(first, last)), b"".join(frames))
        for sequence in range(first, last):
            self._storage.delete(self._path(_Span(sequence, sequence)))

    def _find_tail(self) -> _Tail:
        spans = self._spans()
        tail = _Tail(spans[-1].last + 1 if spans else 0)
        for span in reversed(spans):
            frame = self._storage.read(self._path(span)) if span.first == span.last else None
            if frame is None or len(frame) >= ROLL_BYTES:
                break
            tail.frames.insert(0, frame)
        return tail

    def _spans(self) -> list[_Span]:
        """The files in order, less those that an interrupted roll left beside their joined copy."""
        names = [name for name in self._storage.names(self._folder) if name.endswith(_SUFFIX)]
        found = [_Span(*map(int, name.removesuffix(_SUFFIX).split("-"))) for name in names]
        spans: list[_Span] = []
        for span in sorted(found, key=lambda span: (span.first, -span.last)):
            if not spans or span.last > spans[-1].last:
                spans.append(span)
        return spans

    def _path(self, span: _Span) -> str:
        return f"{self._folder}/{span.name}"


def _pack(arrivals: Arrivals) -> bytes:
    encoded = codec.encode(arrivals)
    stored = pa.Codec(_COMPRESSION, compression_level=1).compress(encoded, asbytes=True)
    return _FRAME.pack(len(stored), len(encoded)) + stored


def _unpack(frame: memoryview) -> Arrivals:
    _, size = _FRAME.unpack_from(frame)
    return codec.decode(pa.decompress(frame[_FRAME.size :], size, _COMPRESSION, asbytes=True))


def _frames(data: bytes) -> list[memoryview]:
    frames, rest = [], memoryview(data)
    while rest:
        end = _FRAME.size + _FRAME.unpack_from(rest)[0]
        frames.append(rest[:end])
        rest = rest[end:]
    return frames
