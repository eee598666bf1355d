"""Which channels are of one family: their names differ only in a number, a letter or a node."""

import re
from collections.abc import Sequence
from functools import lru_cache

from .headers import NODE_WORD, Header, Labels, plain_words

_HASH = re.compile(r"[0-9a-f-]{12,}")


def owner_key(headers: Sequence[Header]) -> str | None:
    """The label that tells nodes apart, if there is one."""
    values = _values_by_key(headers)
    keys = [
        label
        for label, texts in values.items()
        if len(texts) > 1 and (re.match(NODE_WORD, label.lower()) or all(map(_HASH.fullmatch, texts)))
    ]
    return max(keys, key=lambda label: len(values[label]), default=None)


def telling_labels(headers: Sequence[Header]) -> list[Labels]:
    """Of each channel's labels, its metric and those that tell one node's channels apart.

    Any other label only describes the node, whatever it says.
    """
    label = owner_key(headers)
    by_owner: dict[str | None, list[Header]] = {}
    for header in headers:
        by_owner.setdefault(header.host or header.labels.get(label or "\n"), []).append(header)
    varying = {
        other
        for owned in by_owner.values()
        for other, texts in _values_by_key(owned).items()
        if len(texts) > 1 and other != label
    }
    return [{key: text for key, text in h.labels.items() if key in varying or not key} for h in headers]


def _values_by_key(headers: Sequence[Header]) -> dict[str, set[str]]:
    keys = dict.fromkeys(label for header in headers for label in header.labels)
    return {label: {header.labels.get(label, "") for header in headers} for label in keys}


def families_of(headers: Sequence[Header]) -> list[list[int]]:
    """The channels' numbers by family, the largest first."""
    families: dict[tuple[str, ...], list[int]] = {}
    for number, labels in enumerate(telling_labels(headers)):
        families.setdefault(tuple(word for text in labels.values() for word in _stem(text)), []).append(
            number
        )
    for stem in list(families):  # Beside `Rack 1` and `Rack 2`, a word may take the place of the number.
        kin = families.get(stem[:-1], []) if len(stem) > 1 else []
        if len(kin) > 1 and not any(re.search(r"\d", headers[number].name) for number in families[stem]):
            kin += families.pop(stem)
    return sorted(families.values(), key=len, reverse=True)


@lru_cache(maxsize=1024)
def _stem(text: str) -> list[str]:
    named = plain_words(re.sub(r"\d+", " ", _HASH.sub("", text)))
    return [word for word in named if len(word) > 1]
