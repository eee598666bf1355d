"""A run's tables as NumPy columns, in which times are epoch milliseconds and unknown is NaN."""

from base64 import b64encode
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..formats.run.reader import Run

Times = NDArray[np.int64]
Values = NDArray[np.float64]


class Period(NamedTuple):
    """Both bounds are included. One that is None is the run's own."""

    begin_ms: int | None = None
    end_ms: int | None = None


def read_columns(run: Run, path: str, names: Sequence[str], period: Period) -> tuple[Times, list[Values]]:
    table = run.table(path, ["timestamp", *names], *period)
    return epoch_ms(table["timestamp"]), [table[name].cast(pa.float64()).to_numpy() for name in names]


def epoch_ms(times: pa.ChunkedArray) -> Times:
    return times.cast(pa.int64()).to_numpy()


def packed(values: Values) -> str:
    """As the page reads many numbers: base64 of float32."""
    return b64encode(values.astype("<f4").tobytes()).decode()


def site_power(actual_w: Values, unmetered_w: Values) -> Values:
    """Of readings. Where only some nodes report, the model stands in for the others."""
    return actual_w + np.nan_to_num(unmetered_w)


def bucket_means(values: Values, edges: Times) -> Values:
    """The mean of the known values in each `values[edges[i]:edges[i + 1]]`."""
    values, counts = values[: edges[-1]], np.diff(edges)
    means, filled = np.full(len(counts), np.nan), counts > 0
    if filled.any():
        firsts, counts = edges[:-1][filled], counts[filled]
        if (unknown := np.isnan(values)).any():
            values, counts = np.where(unknown, 0, values), counts - np.add.reduceat(unknown, firsts)
        means[filled] = np.add.reduceat(values, firsts) / np.where(counts, counts, np.nan)
    return means
