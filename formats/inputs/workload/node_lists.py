"""The nodes that a log records for each job. Each distinct list is read once."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from ....models.site.hostlist import compress, expand, size_of
from ...parsing.source_table import Floats, to_numpy
from .jobs import Indexes


def list_sizes(lists: Any) -> Floats:
    """The number of nodes in each list, without expanding it. 0 where it is absent or cannot be read."""
    encoded = lists.fill_null("").dictionary_encode()
    return np.array([*map(_size, encoded.dictionary.to_pylist())], float)[to_numpy(encoded.indices)]


def _size(text: str) -> int:
    try:
        return 0 if text.endswith("+") else min(size_of(text), 2**53)  # sacct's mark for a value cut short.
    except ValueError:
        return 0


def nodes_at(lists: Any, job: Indexes, place: Indexes) -> Any:
    """The node at each place of each job's list, dictionary-encoded. Null for a job without a list."""
    encoded = lists.fill_null("").dictionary_encode()
    numbers: dict[str, int] = {}
    members, firsts = [], []
    for text in encoded.dictionary.to_pylist():
        firsts.append(len(members))
        members += [numbers.setdefault(node, len(numbers)) for node in expand(text)]
    listed, codes = to_numpy(lists.is_valid())[job], np.zeros(len(job), np.int32)
    positions = np.array(firsts, np.intp)[to_numpy(encoded.indices)][job] + place
    codes[listed] = np.array(members, np.int32)[positions[listed]]
    return pa.DictionaryArray.from_arrays(codes, pa.array(numbers, pa.string()), mask=~listed)


def host_list(names: Iterable[str]) -> str:
    """The names in counting order, compressed."""
    return compress(sorted(names, key=lambda name: [part.zfill(20) for part in re.split(r"([0-9]+)", name)]))
