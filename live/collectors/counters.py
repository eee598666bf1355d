"""Energy counters: telling one by its query, and its raw samples as power."""

import re

import numpy as np
from numpy.typing import NDArray

from ...formats.inputs.power.counters import RAPL_RANGES_J
from ...formats.inputs.power.headers import JOULES, WATTS
from ...models.errors import InputError

Floats = NDArray[np.float64]

LONGEST_GAP_SECONDS = 150  # Between two samples. In a longer one, a counter may wrap unseen.
_USUAL_PACKAGE_W = 500

_TEXT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_SELECTOR = re.compile(rf"""\s*(?:[A-Za-z_:][\w:]*)?\s*(?:\{{(?:{_TEXT}|[^"'{{}}])*\}})?\s*""")
_ENERGY = re.compile(r"(?i)joules|energy|_[km]?wh(?:_|\b)|watt_?hours")
_RATE = re.compile(r"(?i)rate|increase|delta|deriv|watts\b")
_UNITS_J = {
    r"microjoules|_uj(_|\b)": 1e-6,
    r"millijoules|DCGM_FI_DEV_TOTAL_ENERGY": 1e-3,
    r"kilojoules": 1e3,
    r"kwh|kilowatt_?hours": 3.6e6,
    r"_wh(_|\b)|watt_?hours": 3.6e3,
}
_UNITS_W = {"microwatt": 1e-6, "milliwatt": 1e-3, r"kilowatt|_kw\b": 1e3}


def is_selector(query: str) -> bool:
    return bool(_SELECTOR.fullmatch(query))


def is_counter(query: str, kind: str | None, unit: str | None, flag: str) -> bool:
    """`kind` and `unit` are the user's word, which beats the metric's name."""
    if kind == "interval":
        raise InputError(f"{flag} gives watts or a counter, so --power-kind interval does not go with it")
    names = _metrics(query)
    seems = unit in JOULES if unit else bool(_ENERGY.search(names) and not _RATE.search(names))
    if not (kind == "counter" if kind else seems):
        return False
    if not is_selector(query):
        raise InputError(
            f"{flag}: {query!r} seems to add up energy counters, which hides their resets. Give the counter "
            "alone, whose series are summed for each node, or take its rate(); if it does give watts, add "
            "--power-kind power"
        )
    return True


def factor_of(query: str, unit: str | None, counter: bool) -> float:
    """To joules for a counter, and otherwise to watts. An expression is taken to have done that."""
    if unit and unit not in (JOULES if counter else WATTS):
        raise InputError(
            f"--power-unit {unit} does not go with {'an energy counter' if counter else 'power'}"
        )
    if unit:
        return (JOULES | WATTS)[unit]
    names, units = _metrics(query) if is_selector(query) else "", _UNITS_J if counter else _UNITS_W
    return next((factor for pattern, factor in units.items() if re.search(pattern, names, re.I)), 1.0)


def _metrics(query: str) -> str:
    """The query without the labels' values, other than a metric's name."""
    return re.sub(rf"(__name__\s*=~?\s*(?:{_TEXT}))|{_TEXT}", r"\1", query)


def mean_power(times_s: Floats, levels_j: Floats, edges_s: NDArray[np.int64], is_rapl: bool) -> Floats:
    """Between each two edges. NaN where a reset, a gap or the series' end leaves a part of that unknown."""
    known = np.isfinite(levels_j)
    times_s, levels_j = times_s[known], levels_j[known]
    if len(times_s) < 2:
        return np.full(len(edges_s) - 1, np.nan)
    steps_s, rises_j = np.diff(times_s), np.diff(levels_j)
    if is_rapl and (rises_j < 0).any():
        rises_j = _across_wraps(levels_j, rises_j, steps_s)
    lost = (rises_j < 0) | (steps_s > LONGEST_GAP_SECONDS)
    used_j, lost_s = (
        np.diff(np.interp(edges_s, times_s, np.concatenate([[0], np.cumsum(each)]), np.nan, np.nan))
        for each in (np.where(lost, 0, rises_j), np.where(lost, steps_s, 0))
    )
    return np.where(lost_s == 0, used_j / np.diff(edges_s), np.nan)


def _across_wraps(levels_j: Floats, rises_j: Floats, steps_s: Floats) -> Floats:
    """A fall is a wrap if the counter, going on through its range, gives a likely power."""
    ranges_j = np.where(levels_j[:-1] <= min(RAPL_RANGES_J), min(RAPL_RANGES_J), max(RAPL_RANGES_J))
    wrapped_j, before_w = rises_j + ranges_j, np.concatenate([[0], (rises_j / steps_s)[:-1]])
    is_likely = wrapped_j / steps_s <= np.maximum(3 * before_w, _USUAL_PACKAGE_W)
    return np.where((rises_j < 0) & is_likely, wrapped_j, rises_j)
