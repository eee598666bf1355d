"""What to expect of a job that has not ended, from those like it that have."""

from dataclasses import dataclass, field
from typing import Any

from ..registry import stored
from ..units import HOUR_MS

Event = dict[str, Any]
_KEPT = 0.9  # Of a kind's sums, each time that one of its jobs ends.
_MOST_KINDS = 20_000
_UNKNOWN_RUN_MS = HOUR_MS


@stored
@dataclass
class LikeJobs:
    """Jobs are alike by user and partition, or else by user, or else by partition, or else all are."""

    # By measure and kind: a weighted sum, and its weight. Those that were used last come last.
    sums: dict[str, list[float]] = field(default_factory=dict)

    def add(self, job: Event, run_ms: int) -> None:
        limit_ms = job["time_limit_ms"]
        for measure, value, weight in [
            ("load", job["cpu_load"], run_ms * job["cpus"]),
            ("run", run_ms, 1),
            ("share", limit_ms and min(run_ms / limit_ms, 1), 1),
        ]:
            for key in _keys(measure, job) if value is not None and weight else ():
                total, weights = self.sums.pop(key, (0.0, 0.0))
                self.sums[key] = [_KEPT * total + weight * value, _KEPT * weights + weight]
        while len(self.sums) > _MOST_KINDS:
            del self.sums[next(iter(self.sums))]

    def cpu_load(self, job: Event, otherwise: float) -> float:
        return job["cpu_load"] if job["cpu_load"] is not None else self._mean("load", job, otherwise)

    def run_ms(self, job: Event) -> int:
        if limit_ms := job["time_limit_ms"]:
            return round(limit_ms * self._mean("share", job, 1.0))
        return round(self._mean("run", job, _UNKNOWN_RUN_MS))

    def _mean(self, measure: str, job: Event, otherwise: float) -> float:
        known = (self.sums[key] for key in _keys(measure, job) if key in self.sums)
        return next((total / weight for total, weight in known), otherwise)


def _keys(measure: str, job: Event) -> list[str]:
    user, partition = job["user"] or "", job["partition"] or ""
    kinds = [(user, partition), (user, ""), ("", partition), ("", "")]
    return [f"{measure}\n{user}\n{partition}" for user, partition in dict.fromkeys(kinds)]
