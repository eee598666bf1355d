"""The forecast of power: six methods, their blend and its band, which all learn on every full hour."""

from dataclasses import dataclass, field

import numpy as np

from ..registry import stored
from ..rules import TwinSpec
from ..site.zones import zone_named
from ..units import HOUR_MS
from .band import Band
from .blend import Blend
from .from_jobs import JobMethods
from .known_jobs import KnownJobs
from .site_power import Level
from .steps import STEPS_AN_HOUR, Floats, Ints
from .weekly import CAUTIOUS, DAILY, WeeklyPattern, hours_of_week

_METHODS = 6
_RETURN_MS = 12 * HOUR_MS  # The time over which power returns to what is usual.


@stored
@dataclass
class Outlook:
    leads_ms: Ints
    jobs: JobMethods
    blend: Blend
    band: Band
    # The forecasts of the latest full hours, newest first: by hour, method (then the blend) and lead.
    ahead_w: Floats
    usual: WeeklyPattern = field(default_factory=lambda: WeeklyPattern.empty(1))
    steps_w: list[float] = field(default_factory=lambda: [0.0] * STEPS_AN_HOUR)  # The latest hour's power.

    @classmethod
    def begin(cls, start_ms: int, leads_ms: Ints) -> "Outlook":
        steps = len(leads_ms)
        ahead_w = np.full((-(-steps // STEPS_AN_HOUR), _METHODS + 1, steps), np.nan)
        jobs = JobMethods.begin(start_ms, steps)
        return cls(leads_ms, jobs, Blend.begin(_METHODS, steps), Band.begin(steps), ahead_w)

    def note(self, level: Level) -> None:
        """To be called at every step."""
        self.steps_w = [*self.steps_w[1:], level.latest_w]

    def forecast(self, jobs: KnownJobs, level: Level, spec: TwinSpec) -> Floats:
        """To be called on every full hour, and whenever else a forecast is wanted."""
        hours = hours_of_week(jobs.now_ms + np.append(0, self.leads_ms), zone_named(spec.timezone))
        if on_the_hour := jobs.now_ms % HOUR_MS == 0:
            self._learn(jobs, level, hours[0])
        if not self.band.hours:
            return np.full(len(self.leads_ms), level.latest_w)
        usual_w = [
            np.full(len(hours), self.usual.mean[0]),
            *(self.usual.at(hours, np.zeros(len(hours), np.int64), doubts) for doubts in (DAILY, CAUTIOUS)),
        ]
        kept = np.exp(-self.leads_ms / _RETURN_MS)
        methods = [
            np.full(len(kept), level.latest_w),
            *(each[1:] + (level.steady_w - each[0]) * kept for each in usual_w),
            *self.jobs.forecast(jobs, level.steady_w, hours[1:], self.leads_ms, spec.rules),
        ]
        methods_w = np.array(methods).clip(0)
        power_w = self.blend.mixed(methods_w, self.leads_ms)
        if on_the_hour:
            self.ahead_w = np.concatenate([[[*methods_w, power_w]], self.ahead_w[:-1]])
        return power_w

    def _learn(self, jobs: KnownJobs, level: Level, hour: float) -> None:
        """Every lead has one forecast that fell due in the hour."""
        self.usual.add(hour, np.array([level.steady_w]), np.ones(1))
        self.jobs.learn(jobs, level.steady_w, hour, self.leads_ms)
        steps = np.arange(len(self.leads_ms))
        power_w = np.array(self.steps_w)[steps % STEPS_AN_HOUR]
        errors_w = power_w - self.ahead_w[steps // STEPS_AN_HOUR, :, steps].T
        self.blend.add(errors_w[:-1] / np.maximum(power_w, 0.1 * self.usual.mean[0] + 1))
        self.band.add(errors_w[-1])
