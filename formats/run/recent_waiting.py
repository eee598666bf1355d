"""Waiting times for a summary that is made again and again."""

from dataclasses import dataclass, field

from ...models.outputs import results, waiting
from .reader import Run

_RENEWAL_GROWTH = 0.01


@dataclass
class RecentWaiting:
    """The figures read all ended tasks. Renewing them at a fixed growth keeps the cost of a task flat."""

    _known: dict[str, tuple[int, dict[str, float | None]]] = field(default_factory=dict)  # By folder.

    def of(self, run: Run, ended_tasks: int) -> dict[str, float | None]:
        known = self._known.get(run.folder)
        if known is None or ended_tasks > known[0] * (1 + _RENEWAL_GROWTH):
            known = ended_tasks, waiting.waiting_figures(run.table(results.ENDED_TASKS, waiting.COLUMNS))
            self._known[run.folder] = known
        return known[1]
