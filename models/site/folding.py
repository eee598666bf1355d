"""A short form of a topology that lists like hosts one by one, for what is written after every window."""

from itertools import groupby
from typing import Any

Document = dict[str, Any]

MOST_UNFOLDED_GROUPS = 64


def folded(written: Document) -> Document:
    """Past a number of groups, neighbours that differ only in their names become one, named as the first."""
    if sum(len(cluster["hosts"]) for cluster in written["clusters"]) <= MOST_UNFOLDED_GROUPS:
        return written
    clusters = [
        cluster | {"hosts": [_as_one(list(alike)) for _, alike in groupby(cluster["hosts"], _hardware)]}
        for cluster in written["clusters"]
    ]
    return written | {"clusters": clusters}


def _hardware(host: Document) -> tuple[bool, Document]:
    return bool(host.get("names")), host | dict.fromkeys(["name", "names", "count"])


def _as_one(groups: list[Document]) -> Document:
    if not groups[0].get("names"):
        return groups[0] | {"count": sum(group.get("count", 1) for group in groups)}
    lists = (group["names"] for group in groups)
    names = ",".join(each if isinstance(each, str) else ",".join(each) for each in lists)
    return {key: value for key, value in groups[0].items() if key != "count"} | {"names": names}
