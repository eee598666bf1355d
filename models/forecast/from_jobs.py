"""Forecasts from the jobs: those that run, those that wait, and those that are yet to come."""

from dataclasses import dataclass, field

import numpy as np

from ..registry import stored
from ..rules import Rules
from ..units import HOUR_MS
from .known_jobs import RUN, KnownJobs, Records, runs_of
from .lifetimes import Lifetimes, distinct
from .queue_ahead import queued_watts
from .steps import STEP_MS, STEPS_AN_HOUR, Floats, Ints, kept_an_hour
from .weekly import WeeklyPattern

_KEPT = kept_an_hour(7)
_RESIDUAL_MS = 3 * HOUR_MS  # What the jobs do not explain of the present power fades over this time.
_LEAST_ROOM = 0.02  # Of the site. Even a full one takes some new jobs.


@stored
@dataclass
class JobMethods:
    """Jobs are summed by the watts that the configured model gives them, and a line turns that into power."""

    start_ms: int
    # By lead: the share of the room left by older jobs that went to those that started, or came, within it.
    started: WeeklyPattern
    submitted: WeeklyPattern
    # By lead: the watts that the queue was to have and those that it had. Real schedulers hold jobs back.
    queue_record: Floats
    queue_ahead: Floats  # The former for the latest hours, newest first.
    moments: Floats = field(default_factory=lambda: np.zeros(5))  # Sums of 1, x, y, xx and xy for the line.
    loaded_w: Floats = field(default_factory=lambda: np.zeros(2))  # Sums with the tasks' loads, and without.
    lifetimes: Lifetimes = field(default_factory=Lifetimes)
    ended: Records = field(default_factory=lambda: np.zeros(0, RUN))  # In this hour.

    @classmethod
    def begin(cls, start_ms: int, steps: int) -> "JobMethods":
        hours = -(-steps // STEPS_AN_HOUR)
        patterns = WeeklyPattern.empty(steps), WeeklyPattern.empty(steps)
        return cls(start_ms, *patterns, np.zeros((2, hours)), np.zeros((hours, hours)))

    def note_ended(self, runs: Records) -> None:
        if len(runs):
            self.ended = np.concatenate([self.ended, runs])

    def learn(self, jobs: KnownJobs, power_w: float, hour: float, leads_ms: Ints) -> None:
        """To be called every hour."""
        now_ms, running = jobs.now_ms, jobs.running
        runs, self.ended = np.concatenate([self.ended, runs_of(running, now_ms)]), np.zeros(0, RUN)
        self.lifetimes.add(runs, max(now_ms - HOUR_MS, self.start_ms), now_ms)
        busy_w = running["watts"].sum()
        self.loaded_w = _KEPT * self.loaded_w + [running["loaded_w"].sum(), busy_w]
        drawn_w = self._drawn_w(running).sum()
        self.moments = _KEPT * self.moments + [1, drawn_w, power_w, drawn_w**2, drawn_w * power_w]
        seen = now_ms - leads_ms > self.start_ms + STEP_MS  # What a run begins with did not arrive then.
        newer_w = []
        for pattern, name in ((self.started, "start_ms"), (self.submitted, "queued_ms")):
            steps = np.searchsorted(leads_ms, now_ms - running[name])
            newer_w.append(np.cumsum(np.bincount(steps, running["watts"], len(leads_ms) + 1))[:-1])
            room_w = _room_w(jobs, busy_w - newer_w[-1])
            pattern.add(hour, newer_w[-1] / room_w, room_w * seen)
        had_w = _hourly(newer_w[0] - newer_w[1])
        self.queue_record = _KEPT * self.queue_record + [self.queue_ahead.diagonal(), had_w]

    def forecast(
        self, jobs: KnownJobs, power_w: float, hours: Floats, leads_ms: Ints, rules: Rules
    ) -> list[Floats]:
        """Without the queue, and with it."""
        steps, running = np.arange(len(leads_ms)), jobs.running
        firsts, rows = distinct(running, "user", "limit_ms", "start_ms")
        chances = self.lifetimes.survival(running[firsts], jobs.now_ms).chance(leads_ms)
        drawn_w = self._drawn_w(running)
        staying_w, drawing_w = (np.bincount(rows, watts) @ chances for watts in (running["watts"], drawn_w))
        queued_w = queued_watts(jobs, self.lifetimes, rules, leads_ms)
        if jobs.now_ms % HOUR_MS == 0:
            self.queue_ahead = np.vstack([_hourly(queued_w), self.queue_ahead[:-1]])
        expected_w, had_w = self.queue_record + jobs.capacity_w
        known_w = staying_w + queued_w * (had_w / expected_w).clip(max=1.25)[steps // STEPS_AN_HOUR]
        base_w, slope = self._line(jobs.capacity_w)
        busy_w = running["watts"].sum()
        residual_w = (power_w - base_w - slope * drawn_w.sum()) * np.exp(-leads_ms / _RESIDUAL_MS)
        forecasts = []
        for old_w, pattern in ((staying_w, self.started), (known_w, self.submitted)):
            new_w = pattern.at(hours, steps).clip(0) * _room_w(jobs, old_w)
            # Until arrivals have been seen over such a lead, they are taken to replace the jobs that end.
            trust = pattern.overall[2] / (pattern.overall[2] + leads_ms / HOUR_MS)
            new_w = trust * new_w + (1 - trust) * (busy_w - old_w).clip(0)
            forecasts.append(base_w + slope * (drawing_w + old_w - staying_w + new_w) + residual_w)
        return forecasts

    def _drawn_w(self, running: Records) -> Floats:
        """Each task's watts, by its load against the usual one, which later tasks are taken to have."""
        return running["loaded_w"] * min((self.loaded_w[1] + 1) / (self.loaded_w[0] + 1), 5)

    def _line(self, capacity_w: float) -> tuple[float, float]:
        """Least squares, drawn towards the configured model's slope."""
        count, x, y, xx, xy = self.moments
        count, doubt = max(count, 1.0), (0.1 * capacity_w) ** 2
        slope = max((xy - x * y / count + doubt) / (xx - x * x / count + doubt), 0.0)
        return (y - slope * x) / count, slope


def _room_w(jobs: KnownJobs, taken_w: Floats) -> Floats:
    return (jobs.capacity_w - taken_w).clip(0) + _LEAST_ROOM * jobs.capacity_w


def _hourly(by_step: Floats) -> Floats:
    """At each whole hour of lead, and 0 for a last one that the steps do not reach."""
    return np.pad(by_step, (0, -len(by_step) % STEPS_AN_HOUR))[STEPS_AN_HOUR - 1 :: STEPS_AN_HOUR]
