"""Node names: Slurm's host lists, such as `c[001-128],gpu[1,3]`, and the labels under which nodes report."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, product

from ..limits import MAX_HOSTS

_ENTRY = re.compile(r"(?:[^\s,\[\]]|\[[^\[\]]*\])+")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_RANGE = re.compile(r"\s*([0-9]{1,18})(?:\s*-\s*([0-9]{1,18}))?\s*")
_NUMBERED = re.compile(r"(.*?)([0-9]{0,18})", re.DOTALL)
_PORT = re.compile(r":[0-9]+$")


def expand(hostlist: str) -> list[str]:
    """The names in the order written. A range has the width of its first number. Raises ValueError."""
    names: list[str] = []
    for entry, parts, ranges, size in _entries(hostlist):
        if len(names) + size > MAX_HOSTS:
            raise ValueError(f"the host list {entry!r} is over the limit of {MAX_HOSTS:,} hosts")
        choices = [[text] for text in parts]
        choices[1::2] = [[f"{n:0{width}}" for numbers, width in each for n in numbers] for each in ranges]
        names += map("".join, product(*choices))
    return names


def size_of(hostlist: str) -> int:
    """The number of names, without making them. Raises ValueError."""
    return sum(size for *_, size in _entries(hostlist))


def _entries(hostlist: str) -> Iterator[tuple[str, list[str], list[list[tuple[range, int]]], int]]:
    if _ENTRY.sub("", hostlist).replace(",", "").strip():
        raise ValueError(f"the brackets of the host list {hostlist!r} do not pair up")
    for entry in _ENTRY.findall(hostlist):
        parts = _BRACKETS.split(entry)
        ranges = [_ranges(text, entry) for text in parts[1::2]]
        yield entry, parts, ranges, math.prod(sum(len(numbers) for numbers, _ in each) for each in ranges)


def _ranges(text: str, entry: str) -> list[tuple[range, int]]:
    ranges = []
    for part in text.split(","):
        if not (found := _RANGE.fullmatch(part)) or int(found[2] or found[1]) < int(found[1]):
            raise ValueError(f"{part!r} in the host list {entry!r} is not a number or a rising range")
        ranges.append((range(int(found[1]), int(found[2] or found[1]) + 1), len(found[1])))
    return ranges


def compress(names: Iterable[str]) -> str:
    """A host list that expands to these names, in this order."""
    split = (_NUMBERED.fullmatch(name).groups() for name in names)  # pyright: ignore[reportOptionalMemberAccess]
    entries = []
    for (stem, numbered), members in groupby(split, lambda parts: (parts[0], bool(parts[1]))):
        numbers = [number for _, number in members]
        if numbered and len(numbers) > 1:
            entries.append(f"{stem}[{_as_ranges(numbers)}]")
        else:
            entries += [stem + number for number in numbers]
    return ",".join(entries)


def abridged(names: Sequence[str], most: int = 50) -> str:
    """A host list for a message."""
    return compress(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _as_ranges(numbers: list[str]) -> str:
    runs = [[numbers[0], numbers[0]]]
    for number in numbers[1:]:
        first, last = runs[-1]
        if number == f"{int(last) + 1:0{len(first)}}":
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in runs)


class NodeIndex:
    """Finds the host that a label names. Case, a port and a domain count only where they tell hosts apart."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._exact = {name: number for number, name in enumerate(self.names)}
        self._loose: dict[str, int | None] = {}
        for number, name in enumerate(self.names):
            for key in set(_looser(name)):
                self._loose[key] = None if key in self._loose else number

    def number_of(self, label: str) -> int | None:
        if label in self._exact:
            return self._exact[label]
        whole, short = _looser(label)
        number = self._loose.get(whole)
        if number is None and (number := self._loose.get(short)) is not None:
            # Two names that each have a domain, and not the same one, are two machines.
            return number if short in (whole, _looser(self.names[number])[0]) else None
        return number

    def name_of(self, label: str) -> str | None:
        number = self.number_of(label)
        return None if number is None else self.names[number]


def _looser(label: str) -> tuple[str, str]:
    """Without its port, and also without its domain. An IP address has none."""
    whole = _PORT.sub("", label.strip().lower())
    return whole, whole if whole.replace(".", "").isdigit() else whole.partition(".")[0]
