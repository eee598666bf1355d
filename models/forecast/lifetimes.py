"""How long jobs last, by their time limits and their users' history.

A job's age counts in shares of its limit, in bins that each have a constant rate of ending. A rate is the
ends seen in the bin over the time that jobs spent there, so jobs that still run count too.
"""

from dataclasses import dataclass, field

import numpy as np

from ..registry import stored
from ..units import DAY_MS, MINUTE_MS
from .known_jobs import Records
from .steps import Floats, Ints, kept_an_hour

_EDGES = np.concatenate(
    [[0], 2 ** np.arange(-12, -2, 0.5), np.arange(3, 10) / 10, [0.97, 1, 1.03, 1.5, 3, 1e9]]
)
_BEGINS, _WIDTHS = _EDGES[:-1], np.diff(_EDGES)
_WITHOUT_LIMIT_MS = 7 * DAY_MS  # It stands in for the limit, as a unit of age alone.
# Before any job has ended: the longer one has run the longer it will, but hardly past a limit.
_FIRST_RATES = np.stack([0.5 / (_BEGINS + 0.01), np.where(_BEGINS < 1, 0.3 / (_BEGINS + 0.05), 200.0)])
# By level of kind, the jobs that the wider kind's rates count as. Jobs come in batches, which tell less.
_DOUBTS = 50.0, 20.0, 5.0, 2.0
_KEPT = kept_an_hour(28)
_MOST_KINDS = 2000


@dataclass(frozen=True)
class Survival:
    """The chances of some jobs, from their present ages on."""

    rates: Floats  # By job and bin, as is the next.
    hazards: Floats  # The sum of the rates up to the bin.
    unit_ms: Floats
    age_ms: Floats

    def chance(self, leads_ms: Ints) -> Floats:
        """By job and lead, that it still runs."""
        hazards = self._hazard(self.age_ms[:, None] + np.append(0, leads_ms))
        return np.exp(hazards[:, :1] - hazards[:, 1:])

    def left_ms(self, chances: Floats) -> Floats:
        """By job, the time that it has this chance to outlast."""
        rows, hazard = np.arange(len(chances)), self._hazard(self.age_ms[:, None])[:, 0] - np.log(chances)
        bins = (self.hazards <= hazard[:, None]).sum(1) - 1
        ages = _BEGINS[bins] + (hazard - self.hazards[rows, bins]) / self.rates[rows, bins]
        return ages * self.unit_ms - self.age_ms

    def _hazard(self, ages_ms: Floats) -> Floats:
        ages = ages_ms / self.unit_ms[:, None]
        bins = np.searchsorted(_BEGINS, ages, side="right") - 1
        cells = bins + len(_BEGINS) * np.arange(len(ages))[:, None]
        return self.hazards.take(cells) + self.rates.take(cells) * (ages - _BEGINS[bins])


@stored
@dataclass
class Lifetimes:
    kinds: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # Sorted.
    seen_ms: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    # By kind: the ends, and the time spent; by bin.
    counts: Floats = field(default_factory=lambda: np.zeros((0, 2, len(_BEGINS))))

    def add(self, runs: Records, begin_ms: int, end_ms: int) -> None:
        """Learns from the RUNs of an hour. One that reaches `end_ms` has not ended."""
        runs = runs[distinct(runs, "user", "limit_ms", "start_ms", "end_ms")[0]]  # A job's tasks count once.
        unit_ms = _unit_ms(runs)
        first, last = (np.maximum(ms - runs["start_ms"], 0) / unit_ms for ms in (begin_ms, runs["end_ms"]))
        counts = np.zeros((len(runs), 2, len(_BEGINS)))
        counts[np.arange(len(runs)), 0, np.searchsorted(_BEGINS, last, "right") - 1] = runs["end_ms"] < end_ms
        counts[:, 1] = np.diff(_EDGES.clip(first[:, None], last[:, None]))
        kinds = _kinds_of(runs)
        self._make_room(np.unique(kinds[kinds >= 0]), end_ms)
        self.counts *= _KEPT
        for level in kinds:
            known = np.flatnonzero(level >= 0)
            order = known[np.argsort(level[known], kind="stable")]
            present, firsts = np.unique(level[order], return_index=True)
            self.counts[np.searchsorted(self.kinds, present)] += np.add.reduceat(counts[order], firsts)
        if len(self.kinds) > _MOST_KINDS:
            kept = np.sort(np.lexsort([self.kinds, -self.seen_ms])[:_MOST_KINDS])
            self.kinds, self.seen_ms, self.counts = self.kinds[kept], self.seen_ms[kept], self.counts[kept]

    def survival(self, jobs: Records, now_ms: int) -> Survival:
        """Each narrower kind of job corrects the rates of the wider one, as far as its evidence goes."""
        firsts, rows = distinct(jobs, "user", "limit_ms")
        rates = _FIRST_RATES[(jobs["limit_ms"][firsts] > 0).astype(int)]
        for level, doubt in zip(_kinds_of(jobs[firsts]), _DOUBTS, strict=True) if len(self.kinds) else ():
            found = np.searchsorted(self.kinds, level).clip(max=len(self.kinds) - 1)
            counts = self.counts[found] * (self.kinds[found] == level)[:, None, None]
            ends = -doubt * np.expm1(-rates * _WIDTHS)  # Of so many jobs that enter each bin.
            rates = np.maximum((counts[:, 0] + ends) / (counts[:, 1] + ends / rates), 1e-9)
        hazards = np.zeros_like(rates)
        hazards[:, 1:] = np.cumsum(rates * _WIDTHS, axis=1)[:, :-1]
        return Survival(
            rates[rows], hazards[rows], _unit_ms(jobs), np.maximum(now_ms - jobs["start_ms"], 0.0)
        )

    def _make_room(self, kinds: Ints, now_ms: int) -> None:
        if len(new := np.setdiff1d(kinds, self.kinds, assume_unique=True)):
            rows = np.searchsorted(self.kinds, new)
            self.kinds, self.seen_ms = np.insert(self.kinds, rows, new), np.insert(self.seen_ms, rows, 0)
            self.counts = np.insert(self.counts, rows, 0.0, axis=0)
        self.seen_ms[np.searchsorted(self.kinds, kinds)] = now_ms


def distinct(records: Records, *names: str) -> tuple[Ints, Ints]:
    """One row for each combination of these fields, and for every record which of those it has."""
    order = np.lexsort([records[name] for name in names])
    begins = np.ones(len(order), bool)
    begins[1:] = np.any([np.diff(records[name][order]) != 0 for name in names], axis=0)
    rows = np.empty(len(order), np.int64)
    rows[order] = np.cumsum(begins) - 1
    return order[begins], rows


def _unit_ms(jobs: Records) -> Floats:
    return np.where(jobs["limit_ms"] > 0, jobs["limit_ms"], float(_WITHOUT_LIMIT_MS))


def _kinds_of(jobs: Records) -> Ints:
    """By level and job: all jobs, those of a like limit, the user's, and the user's of that limit; or -1."""
    limited, user = jobs["limit_ms"] > 0, jobs["user"] << 16
    octaves = np.log2(np.maximum(jobs["limit_ms"] / MINUTE_MS, 1))
    coarse, fine = 2 + (octaves / 2).astype(np.int64), 2 + (octaves * 4).astype(np.int64)
    applies = [np.ones_like(limited), limited, user > 0, limited & (user > 0)]
    return np.where(applies, [limited, coarse, user + limited, user + fine], -1)
