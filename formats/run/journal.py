"""A site's journal: every Arrivals, in order. All rows of a run can be made again from it.

Each entry starts as a file of its own, so that an append costs the same however long the run is.
Every so often the newest files are joined into one. A file is named for its first and last sequence.
The oldest entries may be dropped. A stub that is named for all of them then takes their place.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa

from ...models import codec
from ...models.errors import InputError
from ...models.inputs.arrivals import Arrivals
from ..storage import LOCAL, Storage
from .damage import RESTORE, DamagedFile, parsing, sealed, unsealed

ROLL_ENTRIES = 256  # A year of 5-minute windows makes 410 files.
ROLL_BYTES = 8 * 2**20

_FRAME = struct.Struct("<QQ")  # An entry's size as stored, and as encoded.
_STUB = sealed(b"dropped")
_COMPRESSION = "zstd"
_NAME = re.compile(r"(\d{10})-(\d{10})\.entries")


class Dropped(InputError):
    """The entries that are asked for were dropped on purpose."""


class Span(NamedTuple):
    first: int
    last: int

    @property
    def name(self) -> str:
        return f"{self.first:010d}-{self.last:010d}.entries"

    @classmethod
    def named(cls, name: str) -> "Span":
        return cls(*map(int, _NAME.findall(name)[0]))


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
            self._storage.write(self._path(Span(tail.sequence, tail.sequence)), sealed(frame))
        self._tail = _Tail(tail.sequence + 1, frames)

    def read(self, first: int = 0) -> Iterator[Arrivals]:
        """The entries from sequence `first` on."""
        spans = self._spans()
        while spans := [span for span in spans if span.last >= first]:
            span = spans[0]
            if span.first > first:
                raise DamagedFile(f"{self._folder}: entry {first} is missing; {RESTORE}")
            try:
                frames = self._frames(span)
            except OSError:
                spans = self._spans()  # The writer may have just joined that file with others.
                if span in spans:
                    raise
                continue
            for frame in frames[first - span.first :]:
                with parsing(self._path(span), RESTORE):
                    arrivals = codec.decode(_expanded(frame))
                yield arrivals
            first = span.last + 1

    def check(self, name: str) -> None:
        """Raises DamagedFile for a file that is cut or corrupt."""
        with suppress(Dropped):
            self._frames(Span.named(name))

    def require(self, first: int = 0) -> None:
        """Raises Dropped if the entries from `first` on are no longer all kept."""
        for span in self._spans()[:1]:
            if span.last >= first:
                with suppress(DamagedFile):
                    self._frames(span)

    def drop(self, before: int, closed_before_ms: float) -> None:
        """Drops the joined files whose entries all precede this sequence and this event time."""
        self._tail = tail = self._tail or self._find_tail()
        last, before = None, min(before, tail.sequence - max(len(tail.frames), 1))
        for span in (span for span in self._spans() if span.last < before):
            try:
                closed_ms = next(self.read(span.last)).cursor.get("closed_ms") or 0
            except (Dropped, DamagedFile):
                continue
            if closed_ms >= closed_before_ms:
                break
            last = span.last
        if last is not None:
            self._storage.write(self._path(stub := Span(0, last)), _STUB)
            for name in filter(_NAME.fullmatch, self._storage.names(self._folder)):
                if (span := Span.named(name)).last <= last and span != stub:
                    self._storage.delete(self._path(span))

    def gaps(self) -> list[str]:
        """The names that files with the missing entries would have."""
        pairs = pairwise([Span(-1, -1), *self._spans()])
        return [
            Span(one.last + 1, other.first - 1).name for one, other in pairs if other.first > one.last + 1
        ]

    def _frames(self, span: Span) -> list[memoryview]:
        if (data := self._storage.read(self._path(span))) == _STUB:
            raise Dropped(
                f"{self._folder}: --keep-days has dropped entries 0 to {span.last:,}, so this run cannot be "
                "simulated again, as an archive or lost rows would need. Restore the folder from a copy, or "
                "make a new run with `follow --since`"
            )
        with parsing(self._path(span), RESTORE):
            frames = _split(content := unsealed(data))
            has_no_checksum = content is data
            if len(frames) != span.last - span.first + 1:
                raise ValueError("the file has lost entries")
            if has_no_checksum and not all(codec.is_whole(_expanded(frame)) for frame in frames):
                raise ValueError("an entry is not as long as it says")
        return frames

    def _roll(self, frames: list[bytes], last: int) -> None:
        first = last - len(frames) + 1
        self._storage.write(self._path(Span(first, last)), sealed(b"".join(frames)))
        for sequence in range(first, last):
            self._storage.delete(self._path(Span(sequence, sequence)))

    def _find_tail(self) -> _Tail:
        spans = self._spans()
        tail = _Tail(spans[-1].last + 1 if spans else 0)
        with suppress(DamagedFile, Dropped):  # Such a file stays apart, so that it spoils no other entry.
            for span in reversed(spans):
                sequence = tail.sequence - len(tail.frames) - 1
                if span != (sequence, sequence) or len(frame := self._frames(span)[0]) >= ROLL_BYTES:
                    break
                tail.frames.insert(0, bytes(frame))
        return tail

    def _spans(self) -> list[Span]:
        """The files in order, less those that an interrupted roll left beside their joined copy."""
        found = map(Span.named, filter(_NAME.fullmatch, self._storage.names(self._folder)))
        spans: list[Span] = []
        for span in sorted(found, key=lambda span: (span.first, -span.last)):
            if not spans or span.last > spans[-1].last:
                spans.append(span)
        return spans

    def _path(self, span: Span) -> str:
        return f"{self._folder}/{span.name}"


def _pack(arrivals: Arrivals) -> bytes:
    encoded = codec.encode(arrivals)
    stored = pa.Codec(_COMPRESSION, compression_level=1).compress(encoded, asbytes=True)
    return _FRAME.pack(len(stored), len(encoded)) + stored


def _expanded(frame: memoryview) -> bytes:
    _, size = _FRAME.unpack_from(frame)
    return pa.decompress(frame[_FRAME.size :], size, _COMPRESSION, asbytes=True)


def _split(data: bytes) -> list[memoryview]:
    frames, rest = [], memoryview(data)
    while rest:
        end = _FRAME.size + _FRAME.unpack_from(rest)[0]
        if end > len(rest):
            raise ValueError("the last entry is cut")
        frames.append(rest[:end])
        rest = rest[end:]
    return frames
