"""The channels that may be part of the reading, as far as their names tell."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ....config.inputs import InputSettings
from ....models.errors import InputError, suggestion
from ...parsing.findings import listed
from ...parsing.source_table import key, words
from .families import owner_key, telling_labels
from .headers import JOULES, NODE_WORD, Header, Labels, plain_words, unit_named, word_set

_BOUNDS = word_set("min minimum max maximum peak cap limit budget capacity rated threshold")
# Columns that differ in these words measure different things, or one thing twice.
_QUALIFIERS = _BOUNDS | word_set(
    "avg average mean input output inlet cpu gpu dram memory mem package pkg rapl fan fans cooling it "
    "facility system ups simulated predicted estimated forecast model"
)
_TOTAL = word_set("total totals totaal gesamt sum all overall aggregate site")

Uses = dict[str, str]  # By a channel's name, what it was taken for.


def asked_for(headers: Sequence[Header], patterns: str, flag: str, source: str) -> list[Header]:
    def matching(pattern: str) -> set[str]:
        glob = pattern.strip().lower().replace("[", "[[]")
        return {header.name for header in headers if fnmatchcase(header.name.lower(), glob)}

    names = matching(patterns)  # A name may hold a comma itself.
    for pattern in [] if names else patterns.split(","):
        if not (found := matching(pattern)):
            known = suggestion(pattern, [header.name for header in headers])
            raise InputError(f"{source}: {flag}: no column of numbers matches {pattern!r}; {known}")
        names |= found
    return [header for header in headers if header.name in names]


def candidates(headers: Sequence[Header], inputs: InputSettings, uses: Uses) -> list[Header]:
    """Those of one quantity, each in one unit, that are no bounds."""
    alike = _of_one_quantity(headers, inputs)
    for header in set(headers) - set(alike):
        stated = {"other": "neither power nor energy", "unstated": "it states no unit, and others do"}
        uses[header.name] = (
            f"left out: {stated.get(header.quantity, f'{header.quantity} beside the reading')}"
        )
    once = _once_a_unit(alike)
    uses |= {header.name: "left out: the same in another unit" for header in set(alike) - set(once)}
    kinds = zip(once, telling_labels(once), strict=True)
    measured = [header for header, labels in kinds if not _said(labels, _BOUNDS)] or once
    uses |= {header.name: "left out: a bound and no reading" for header in set(once) - set(measured)}
    return measured


def _of_one_quantity(headers: Sequence[Header], inputs: InputSettings) -> list[Header]:
    if _are_one_a_node(headers):
        return list(headers)
    wants_energy = inputs.power_unit in JOULES or inputs.power_kind in ("interval", "counter")
    for quantity in ("energy", "power", "unstated") if wants_energy else ("power", "energy", "unstated"):
        if found := [header for header in headers if header.quantity == quantity]:
            return [header for header in found if key(header.name) == "powerdraw"] or found
    return []


def _are_one_a_node(headers: Sequence[Header]) -> bool:
    """Whether they are one metric without a unit, of which only labels that describe a node say anything."""
    if not (label := owner_key(headers)) or len({header.labels.get(label) for header in headers}) < len(
        headers
    ):
        return False
    is_one_metric = len({(header.labels.get(""), header.unit) for header in headers}) == 1
    return is_one_metric and any(header.quantity == "unstated" for header in headers)


def _once_a_unit(headers: list[Header]) -> list[Header]:
    """Without `power_kw` where `power_w` came before it."""
    units: dict[tuple[str, ...], str | None] = {}
    bare = [tuple(word for word in words(header.name) if not unit_named(word)) for header in headers]
    return [h for h, name in zip(headers, bare, strict=True) if units.setdefault(name, h.unit) == h.unit]


def _said(labels: Labels, known: frozenset[str]) -> frozenset[str]:
    """The known words in a name. A label's value must be just that, or else name a quantity."""
    found: set[str] = set()
    for label, text in labels.items():
        # In `gpu-20-1` and `gpu node 3` the word is part of a node's name.
        text = re.sub(rf"(?i)(cpu|gpu|mem)[-_ ]?(\d|{NODE_WORD})", "", text)
        plain = plain_words(text)
        if not label or label.isdigit() or set(plain) <= known or len(plain) < len(words(text)):
            found |= known & set(plain)
    return frozenset(found)


def require_one_metric(headers: Sequence[Header], source: str) -> None:
    names_by_kind = {
        (_metric_name(header), _said(labels, _QUALIFIERS)): header.name
        for header, labels in reversed(list(zip(headers, telling_labels(headers), strict=True)))
    }
    if len(names_by_kind) > 1:
        raise InputError(
            f"{source}: {listed(sorted(names_by_kind.values()))} seem to be different metrics, which are "
            "never summed; choose with --power-columns, in which * stands for any text"
        )


def _metric_name(header: Header) -> tuple[str, ...]:
    """Of a name in several parts, the one that says what is measured."""
    if "{" in header.name:
        return (header.labels.get("", ""),)
    parts = [text for label, text in header.labels.items() if label.isdigit() or not label]
    metric = [text for text in parts if "|" in header.name and len(plain_words(text)) < len(words(text))]
    named = plain_words(re.sub(r"\d", "", " ".join(metric)))
    return tuple(word for word in named if len(word) > 1 and word not in _TOTAL)


def named_totals(headers: Sequence[Header], among: Sequence[Header] = ()) -> list[int]:
    """The channels that are called a total where the others, and those `among` which they stand, are not."""
    everyone = [*headers, *among]
    owner = owner_key(everyone) or ""
    said = [
        _said(labels | {owner: header.labels.get(owner, "")}, _TOTAL)
        for header, labels in zip(everyone, telling_labels(everyone), strict=True)
    ]
    common = frozenset.intersection(*said)
    return [number for number in range(len(headers)) if said[number] - common]
