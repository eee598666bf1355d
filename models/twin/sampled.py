"""A twin that gives only samples, and is told the time by whoever runs it."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
import pyarrow as pa

from .. import limits
from ..codec import stored
from ..errors import InputError
from ..inputs.arrivals import Arrivals
from ..inputs.tables import TASKS, with_column
from ..outputs import results
from ..outputs.results import Rows
from ..rules import TwinSpec
from ..simulator.layout import COMPLETED
from ..site.learned import Learned
from ..site.site import Site, SiteChange
from ..units import to_iso
from ..windowing.windows import WindowCloser
from .twin import Twin

_SAMPLES = results.SCHEMAS[results.SAMPLES]


@stored
@dataclass
class SampledTwin:
    """A run ends with its last record or task, which only the end of input reveals. So the samples of a site
    that has fallen idle are kept back until a later record shows that they belong to the run.
    """

    closer: WindowCloser
    twin: Twin
    # Tasks wait here for their window, so that all of one release time are put in order together.
    upcoming: Annotated[pa.Table, TASKS] = field(default_factory=TASKS.empty_table)
    unsent: Annotated[pa.Table, _SAMPLES] = field(default_factory=_SAMPLES.empty_table)
    has_ended: bool = False

    @classmethod
    def begin(
        cls, spec: TwinSpec, site: Site, first_ms: int | None, learned: Learned | None = None
    ) -> "SampledTwin":
        sampled = cls(WindowCloser(spec), Twin(spec, learned=learned))
        sampled.closer.step(Arrivals(0, sites=[SiteChange(site)], first_ms=first_ms))
        return sampled

    def step(self, arrived: list[Arrivals], until_ms: int | None) -> Rows:
        """Plays the windows up to an edge or, for None, to the end of the run."""
        self.has_ended = until_ms is None
        tasks = pa.concat_tables([self.upcoming, *(each.tasks for each in arrived)])
        is_due = tasks["release_ms"].to_numpy() < (np.inf if until_ms is None else until_ms)
        self.upcoming = tasks.filter(~is_due)
        measured = {
            name: pa.concat_tables([getattr(each, name) for each in (Arrivals(0), *arrived)])
            for name in ("readings", "loads", "jobs", "gpu_loads", "gpu_readings", "facility")
        }
        due = _in_order(tasks.filter(is_due))
        span = self.closer.step(Arrivals(0, due, heartbeat_ms=until_ms, final=self.has_ended, **measured))
        self._refuse_endless_run(span.begin_ms, span.end_ms)
        rows = self.twin.step(span).rows
        self.unsent = pa.concat_tables([self.unsent, rows.appended.get(results.SAMPLES, self.unsent[:0])])
        return replace(rows, replaced={})

    @property
    def goes_on(self) -> bool:
        """Whether the run is known to reach past the windows that were played."""
        return self._reach_ms() > self.closer.closed_ms

    def take_windows(self) -> list[tuple[int, pa.Table]]:
        """The end and the samples of each window that is now certain."""
        if not (time_grid := self.closer.time_grid):
            return []
        times_ms, reach_ms = self.unsent["timestamp"].cast(pa.int64()).to_numpy(), self._reach_ms()
        ends_ms = time_grid.window_end(time_grid.window_of(times_ms))
        count = int(((times_ms if self.has_ended else ends_ms) <= reach_ms).sum())
        samples, self.unsent = self.unsent[:count], self.unsent[count:]
        edges_ms, firsts, counts = np.unique(ends_ms[:count], return_index=True, return_counts=True)
        # A slice would take all the other windows' rows with it into a pickle.
        return [
            (int(edge_ms), samples.take(np.arange(first, first + rows)))
            for edge_ms, first, rows in zip(edges_ms, firsts, counts, strict=True)
        ]

    def _reach_ms(self) -> float:
        """The earliest that the run can end."""
        if not (self.twin.baseline and (time_grid := self.closer.time_grid)):
            return np.inf
        simulation, end_ms = self.twin.baseline.simulation, self.closer.spec.end_ms or np.inf
        has_upcoming = (self.upcoming["release_ms"].to_numpy() < end_ms).any()
        if has_upcoming or (simulation.simulator.backlog.tasks["state"] < COMPLETED).any():
            return np.inf
        return time_grid.sample_at_or_after(max(self.closer.last_record_ms, simulation.totals.finish_ms or 0))

    def _refuse_endless_run(self, begin_ms: int, end_ms: int) -> None:
        if end_ms - begin_ms > min(limits.MAX_SPAN_MS, limits.MAX_SAMPLES * self.closer.spec.sample_ms):
            raise InputError(
                f"the records reach from {to_iso(begin_ms)} to {to_iso(end_ms)}, and a run is limited to "
                f"{limits.MAX_SPAN_YEARS} years and {limits.MAX_SAMPLES:,} samples; set start and end"
            )


def _in_order(tasks: pa.Table) -> pa.Table:
    """Records come in any order, so ids break the ties that `sequence` leaves: task 9 goes before task 10."""
    ids = np.array([f"{len(task_id):09d}{task_id}" for task_id in tasks["task_id"].to_pylist()], object)
    order = np.lexsort([ids, tasks["sequence"].to_numpy(), tasks["release_ms"].to_numpy()])
    return with_column(tasks.take(order), "sequence", np.arange(len(tasks)))
