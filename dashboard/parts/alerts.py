"""How long each alert lasted, and which are open.

An alert's row is written when the trouble is noticed, and never changes. What became of it shows in the
readings that follow.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...formats.run.reader import Run
from ...models.outputs import results
from ...models.scoring.alerts import SHIFT
from ...models.units import DAY_MS
from ..columns import Period, Times, Values, epoch_ms, read_columns
from .listing import MAX_ROWS
from .node_hours import NodeHours

_OF_THE_METER = ("spike", "shift", "meter_silent", "meter_stuck")
KINDS = (*_OF_THE_METER, "control_not_followed", "node_high", "node_low", "node_silent", "peak_forecast")
# A node is like its peers again after this many hours within this share of them, near the alert's load.
_CALM_HOURS, _CALM, _NEAR_LOAD = 3, 0.075, 0.25
_NODE_HOURS = 120_000
_SO_FAR = re.compile(r" for [\d,]+ minutes")  # Until it was noticed, which is not how long it lasted.


@dataclass(frozen=True)
class Episode:
    kind: str
    node: str | None
    message: str
    begin_ms: int
    noticed_ms: int
    until_ms: int | None = None  # None while it is open, and where its end is not known.
    is_open: bool = False

    def ended(self, until_ms: int | None) -> "Episode":
        return replace(self, until_ms=until_ms, is_open=until_ms is None)


def episodes_of(run: Run) -> tuple[list[Episode], int]:
    """The latest alerts, the open ones and the meter's outages, oldest first. And the number of all."""
    table, totals = run.alerts, run.document(results.SIMULATOR_TOTALS)
    if not (totals and len(table)):
        return [], 0
    texts = (table[name].to_pylist() for name in ("kind", "node", "message"))
    times = (epoch_ms(table[name]).tolist() for name in ("timestamp", "end"))
    alerts = [Episode(*row) for row in zip(*texts, *times, strict=True)]
    following: dict[tuple[str, str | None], int] = {}
    wanted: dict[Episode, int | None] = {}  # With the beginning of the next like it.
    for age, alert in enumerate(reversed(alerts)):
        next_ms = following.get((alert.kind, alert.node))
        if age < MAX_ROWS or next_ms is None or alert.kind == "meter_silent":
            wanted[alert] = next_ms
        following[alert.kind, alert.node] = alert.begin_ms
    over = _known_to_be_over(run, run.metadata.get("id"))
    unsettled = (each for each in wanted if each.kind in _OF_THE_METER and not each.node and each not in over)
    first_ms = min((each.begin_ms for each in unsettled), default=0)
    sequel = _Sequel(run, first_ms, totals["end_ms"])
    found = {alert: over.get(alert) or sequel.of(alert, next_ms) for alert, next_ms in wanted.items()}
    # A later forecast may expect the same peak again.
    over |= {
        alert: each for alert, each in found.items() if not (each.is_open or each.kind == "peak_forecast")
    }
    return list(found.values())[::-1], len(alerts)


def alert_lists(run: Run) -> dict[str, Any]:
    episodes, total = episodes_of(run)
    still_open = [episode for episode in episodes if episode.is_open]

    def latest(some: list[Episode]) -> list[dict[str, Any]]:
        return [vars(each) | {"message": _SO_FAR.sub("", each.message)} for each in some[-MAX_ROWS:][::-1]]

    return {
        "count": total,
        "rows": latest(episodes),
        "open": {"count": len(still_open), "rows": latest(still_open)},
        "outages": [[each.begin_ms, each.until_ms] for each in episodes if each.kind == "meter_silent"],
    }


@lru_cache(maxsize=4)
def _known_to_be_over(run: Run, run_id: str | None) -> dict[Episode, Episode]:
    """So that a live page does not read the readings of old alerts again."""
    return {}


class _Sequel:
    """What followed the alerts from `first_ms` on. Each table is read once, if an alert needs it."""

    def __init__(self, run: Run, first_ms: int, now_ms: int) -> None:
        self._run, self._first_ms, self._now_ms = run, first_ms, now_ms

    def of(self, alert: Episode, next_ms: int | None) -> Episode:
        if alert.kind == "control_not_followed":
            episode = alert.ended(self._control_end(alert))
        elif alert.kind == "peak_forecast":
            episode = replace(alert, is_open=self._expects_peak)
        elif alert.node:
            episode = self._of_node(alert)
        else:
            episode = alert.ended(self._meter_end(alert, next_ms))
        return replace(episode, is_open=False) if next_ms is not None else episode

    @cached_property
    def _readings(self) -> tuple[Times, Values, Values]:
        """Their times, their gaps to the model, and whether the meter was stuck."""
        names = ["actual_power", "power_model", "stuck"]
        times_ms, (actual_w, model_w, stuck) = read_columns(
            self._run, results.COMPARED_READINGS, names, Period(self._first_ms)
        )
        return times_ms, actual_w / np.maximum(model_w, 1.0) - 1, stuck

    def _meter_end(self, alert: Episode, next_ms: int | None) -> int | None:
        times_ms, gaps, stuck = self._readings
        bounds_ms = [alert.begin_ms - 1, alert.noticed_ms, self._now_ms if next_ms is None else next_ms]
        begin, noticed, end = np.searchsorted(times_ms, bounds_ms, side="right")
        later, seen = slice(noticed, end), gaps[begin:noticed]
        gap = float(np.median(seen)) if len(seen) else 0.0
        if alert.kind == "meter_silent":
            is_over = np.ones(len(gaps[later]), bool)
        elif alert.kind == "meter_stuck":
            is_over = stuck[later] != 1
        else:
            is_over = np.sign(gap) * gaps[later] < (SHIFT if alert.kind == "shift" else abs(gap)) / 2
        return _first(times_ms[later], is_over)

    @cached_property
    def _controls(self) -> Times:
        return epoch_ms(self._run.table(results.CONTROLS_APPLIED, ["timestamp"])["timestamp"])

    def _control_end(self, alert: Episode) -> int | None:
        """The twin drops such a control, so nothing shows an end. The next control, or a day, closes it."""
        end_ms = int(
            self._controls[self._controls >= alert.noticed_ms].min(initial=alert.noticed_ms + DAY_MS)
        )
        return end_ms if end_ms <= self._now_ms else None

    @cached_property
    def _expects_peak(self) -> bool:
        limit_w = self._run.settings.services.forecaster.contracted_peak_watts
        power_w = self._run.table(results.LATEST_FORECAST, ["power"])["power"].to_numpy()
        return bool(limit_w and (power_w > limit_w).any())

    @cached_property
    def _hours(self) -> NodeHours | None:
        return NodeHours.read(self._run, Period(), _NODE_HOURS)

    @cached_property
    def _numbers(self) -> dict[str | None, int]:
        return {name: number for number, name in enumerate(self._hours.names if self._hours else [])}

    @cached_property
    def _excess(self) -> Values:
        """By hour and node: its meter over its model, as a share more than that of the median node."""
        assert self._hours
        ratios = self._hours.metered_w / np.maximum(self._hours.model_w, 1.0)
        return ratios / np.ma.median(np.ma.masked_invalid(ratios), axis=1).filled(1.0)[:, None] - 1

    def _of_node(self, alert: Episode) -> Episode:
        """Judged by whole hours. An alert from before those that were read may have ended at any time."""
        if not (hours := self._hours) or (number := self._numbers.get(alert.node)) is None:
            return replace(alert, is_open=not hours)
        rule = self._node_rules.get(alert.kind, _is_heard)
        until_ms = _first(hours.begins_ms, rule(hours, number, alert) & (hours.ends_ms > alert.noticed_ms))
        if until_ms is not None and alert.noticed_ms < hours.begins_ms[0]:
            return alert
        return alert.ended(until_ms and max(until_ms, alert.noticed_ms))

    @property
    def _node_rules(self) -> dict[str, Callable[[NodeHours, int, Episode], NDArray[np.bool_]]]:
        return {"node_high": self._is_calm, "node_low": self._is_calm, "meter_stuck": _has_moved}

    def _is_calm(self, hours: NodeHours, number: int, alert: Episode) -> NDArray[np.bool_]:
        """Marks each hour that begins a row of calm ones."""
        load, excess = hours.load[:, number], self._excess[:, number]
        telling = ~np.isnan(excess) & (hours.ends_ms > alert.noticed_ms)
        if len(then := load[hours.ends_ms == alert.noticed_ms]):
            telling &= np.abs(load - then[0]) <= _NEAR_LOAD
        calm = (excess if alert.kind == "node_high" else -excess)[telling] < _CALM
        ahead = np.cumsum(np.concatenate([[0], calm, np.zeros(_CALM_HOURS - 1)]))
        marks = np.zeros(len(load), bool)
        marks[telling] = ahead[_CALM_HOURS:] - ahead[:-_CALM_HOURS] == _CALM_HOURS
        return marks


def _is_heard(hours: NodeHours, number: int, alert: Episode) -> NDArray[np.bool_]:
    return ~np.isnan(hours.metered_w[:, number]) & (hours.begins_ms >= alert.begin_ms)


def _has_moved(hours: NodeHours, number: int, alert: Episode) -> NDArray[np.bool_]:
    metered_w, heard = hours.metered_w[:, number], _is_heard(hours, number, alert)
    return heard & ~np.isclose(metered_w, metered_w[heard.argmax()])


def _first(times_ms: Times, marks: NDArray[np.bool_]) -> int | None:
    return int(times_ms[marks.argmax()]) if marks.any() else None
