"""The greenest or cheapest time for a job to start, for one who knows the trace in advance."""

import numpy as np
from numpy.typing import NDArray

from ..site.site import Site
from ..site.zones import Times

_MOST_CELLS = 2_000_000


def best_releases_ms(site: Site, follow: str, releases_ms: Times, run_ms: Times, reach_ms: int) -> Times:
    """For each job the earliest time within reach at which the trace's sum over its run is lowest."""
    if not len(releases_ms):
        return releases_ms
    edges_ms, values = _steps(
        site, follow, int(releases_ms.min()), int((releases_ms + run_ms).max()) + reach_ms
    )
    sums = np.append(0, np.cumsum(values * np.diff(edges_ms)))
    # The sum is lowest with the job's start or its end on a step, or at either end of its reach.
    most = int(
        (np.searchsorted(edges_ms, edges_ms + reach_ms, side="right") - np.arange(len(edges_ms))).max()
    )
    best_ms, size = np.empty_like(releases_ms), max(_MOST_CELLS // most, 1)
    for first in range(0, len(releases_ms), size):
        from_ms, length_ms = releases_ms[first : first + size, None], run_ms[first : first + size, None]
        on_steps = [
            edges_ms[
                np.minimum(np.searchsorted(edges_ms, from_ms + shift_ms) + np.arange(most), len(edges_ms) - 1)
            ]
            - shift_ms
            for shift_ms in (0, length_ms)
        ]
        starts_ms = np.sort(
            np.hstack([from_ms, from_ms + reach_ms, *on_steps]).clip(from_ms, from_ms + reach_ms)
        )
        means = (
            np.interp(starts_ms + length_ms, edges_ms, sums) - np.interp(starts_ms, edges_ms, sums)
        ) / length_ms
        lowest = means.min(1, keepdims=True)
        chosen = (means <= lowest + 1e-6 * np.abs(lowest) + 1e-9).argmax(1)
        best_ms[first : first + size] = starts_ms[np.arange(len(chosen)), chosen]
    return best_ms


def _steps(site: Site, follow: str, begin_ms: int, end_ms: int) -> tuple[Times, NDArray[np.float64]]:
    """Hours without a price count as the dearest, so that no job waits for them."""
    traces = [site.price] if follow == "price" and site.price else list(site.carbon.values())
    edges_ms = np.unique(
        np.concatenate([[begin_ms, end_ms], *(each.changes(begin_ms, end_ms) for each in traces)])
    )
    values = sum((each.just_before(edges_ms[1:]) for each in traces), np.zeros(len(edges_ms) - 1))
    return edges_ms, np.nan_to_num(values, nan=np.nanmax(site.price.per_kwh) if site.price else 0.0)
