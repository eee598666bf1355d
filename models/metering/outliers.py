"""Nodes that draw more or less than like nodes at like load."""

import numpy as np

from ..jit import Array, record_type
from ..scoring.alerts import Alert
from ..units import HOUR_MS

# Applications differ by up to a tenth at equal load, so a node must stand out by this share,
OUTLYING = 0.15
OUTLYING_SPREADS = 3.5  # and by this many standard deviations of its peers,
OUTLYING_HOURS = 2  # for this long if it is idle or twice as far out,
BUSY_HOURS = 8  # and otherwise for up to this long, which few single jobs explain.
CALM_HOURS = 3  # An episode ends after this long without, at the load at which it was last seen.
MIN_PEERS = 3

_LOAD_EDGES = np.array([0.05, 0.25, 0.5, 0.75])

EPISODE = record_type(
    side="i1", hours="i8", proof="f8", since_ms="i8", reported="?", band="i8", calm_hours="i8"
)


def judge_hour(
    episodes: Array, names: Array, types: Array, end_ms: int, means: Array, learned: bool
) -> list[Alert]:
    """`means` are each node's metered watts, the model's and its load, or NaN.

    Peers have the node's type and band of load. With a `learned` model its whole type may stand in for them.
    """
    metered_w, model_w, load = means
    gaps, bands = np.log(metered_w / np.maximum(model_w, 1.0)), np.digitize(load, _LOAD_EDGES)
    peers = types * (len(_LOAD_EDGES) + 1) + bands
    usual = _medians(gaps, peers)
    if learned:
        usual = np.where(np.isnan(usual), _medians(gaps, types), usual)
    excess = np.exp(gaps - usual) - 1
    # A standard deviation that outliers do not move. Jobs differ most at the loads where the curve is steep.
    spreads = 1.4826 * np.fmax(*(_medians(np.abs(excess), groups) for groups in (types, peers)))
    limits = np.maximum(OUTLYING, OUTLYING_SPREADS * spreads)
    sides = np.sign(np.nan_to_num(excess)) * (np.abs(excess) > limits)

    calm = (episodes["side"] * excess < limits / 2) & (bands == episodes["band"])
    episodes["calm_hours"] = np.where(sides, 0, episodes["calm_hours"] + calm)
    lapsed = np.where(episodes["reported"], episodes["calm_hours"] >= CALM_HOURS, ~np.isnan(excess))
    anew = (sides != episodes["side"]) & (lapsed | (sides != 0))
    episodes[anew] = (0, 0, 0, end_ms - HOUR_MS, False, 0, 0)
    episodes["side"][anew] = sides[anew]
    episodes["hours"] += sides != 0
    proof = np.where(bands == 0, 1 / OUTLYING_HOURS, (excess / limits) ** 2 / BUSY_HOURS)
    episodes["proof"] += np.where(sides, proof, 0)
    episodes["band"] = np.where(sides, bands, episodes["band"])
    due = (episodes["hours"] >= OUTLYING_HOURS) & (episodes["proof"] >= 1) & ~episodes["reported"]
    episodes["reported"] |= due
    return [
        Alert(
            int(episodes["since_ms"][node]),
            end_ms,
            "node_high" if sides[node] > 0 else "node_low",
            f"{names[node]} draws {metered_w[node]:,.0f} W at {load[node]:.0%} load, where like nodes draw "
            f"{metered_w[node] / (1 + excess[node]):,.0f} W",
            names[node],
        )
        for node in np.flatnonzero(due)
    ]


def _medians(values: Array, groups: Array) -> Array:
    """For each value the median of its group. NaN in a group with too few."""
    members = np.flatnonzero(~np.isnan(values))
    members = members[np.lexsort([values[members], groups[members]])]
    _, firsts, counts = np.unique(groups[members], return_index=True, return_counts=True)
    middles = (values[members[firsts + (counts - 1) // 2]] + values[members[firsts + counts // 2]]) / 2
    medians = np.full(len(values), np.nan)
    medians[members] = np.repeat(np.where(counts >= MIN_PEERS, middles, np.nan), counts)
    return medians
