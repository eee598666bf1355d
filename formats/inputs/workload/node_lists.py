"""The nodes that a log records for each job."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ....models.site.hostlist import compress, expand
from ...parsing.source_table import Floats, to_numpy

Indexes = NDArray[np.intp]


@dataclass(frozen=True)
class NodeLists:
    names: list[str]  # Each node once, as the log spells it.
    members: Indexes  # Into `names`: all distinct lists, end to end.
    firsts: Indexes  # For each job, where its list begins in `members`.
    counts: Indexes  # For each job. 0 where its list is absent or not whole.

    @classmethod
    def of(cls, lists: Any, node_counts: Floats) -> Self:
        """Expands each distinct list once. One that disagrees with its job's number of nodes is not whole."""
        encoded = lists.fill_null("").dictionary_encode()
        numbers: dict[str, int] = {}
        members, lengths = [], np.zeros(len(encoded.dictionary), np.intp)
        for index, text in enumerate(encoded.dictionary.to_pylist()):
            nodes = _nodes_in(text)
            members += [numbers.setdefault(node, len(numbers)) for node in nodes]
            lengths[index] = len(nodes)
        codes = to_numpy(encoded.indices)
        counts = np.where((node_counts > 0) & (node_counts != lengths[codes]), 0, lengths[codes])
        return cls(list(numbers), np.array(members, np.intp), (np.cumsum(lengths) - lengths)[codes], counts)

    def nodes_at(self, job: Indexes, place: Indexes) -> Any:
        """The node at each place of each job's list, dictionary-encoded. Null for a job without a list."""
        listed, codes = self.counts[job] > 0, np.zeros(len(job), np.int32)
        codes[listed] = self.members[(self.firsts[job] + place)[listed]]
        return pa.DictionaryArray.from_arrays(codes, pa.array(self.names, pa.string()), mask=~listed)


def host_list(names: Iterable[str]) -> str:
    """The names in counting order, compressed."""
    return compress(sorted(names, key=lambda name: [part.zfill(20) for part in re.split(r"([0-9]+)", name)]))


def _nodes_in(text: str) -> list[str]:
    if text.endswith("+"):  # sacct's mark for a value that it cut short.
        return []
    try:
        return list(dict.fromkeys(expand(text)))
    except ValueError:
        return []
