"""What a source hands to the twin. Every row of a run is a pure function of these."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import pyarrow as pa

from ..codec import conformed, stored
from ..site.learned import Learned
from ..site.site import SiteChange
from .scenario import Scenario
from .tables import CONTROLS, FACILITY, GPU_LOADS, GPU_READINGS, JOBS, LOADS, READINGS, REJECTED, TASKS


@stored
@dataclass(frozen=True)
class Arrivals:
    """All that reached one site since its previous Arrivals, in any order, and then a heartbeat."""

    sequence: int  # From 0, without gaps.
    tasks: Annotated[pa.Table, TASKS] = field(default_factory=TASKS.empty_table)
    readings: Annotated[pa.Table, READINGS] = field(default_factory=READINGS.empty_table)
    controls: Annotated[pa.Table, CONTROLS] = field(default_factory=CONTROLS.empty_table)
    rejected: Annotated[pa.Table, REJECTED] = field(default_factory=REJECTED.empty_table)
    sites: list[SiteChange] = field(default_factory=list)  # No window closes before the first.
    scenarios: list[Scenario] = field(default_factory=list)
    # The earliest workload message. The first one given, rounded down to the minute, is the default start.
    first_ms: int | None = None
    # The site's watermark: tasks before this time, and readings up to it, have arrived or count as late.
    heartbeat_ms: int | None = None
    final: bool = False  # The end of input: the twin drains.
    snapshot: bool = False  # Every step saves its state after this element.
    cursor: dict[str, Any] = field(default_factory=dict)  # The source's own position, to resume from.
    loads: Annotated[pa.Table, LOADS] = field(default_factory=LOADS.empty_table)
    learned: Learned | None = None  # It counts until the first window has closed.
    jobs: Annotated[pa.Table, JOBS] = field(default_factory=JOBS.empty_table)
    gpu_loads: Annotated[pa.Table, GPU_LOADS] = field(default_factory=GPU_LOADS.empty_table)
    gpu_readings: Annotated[pa.Table, GPU_READINGS] = field(default_factory=GPU_READINGS.empty_table)
    facility: Annotated[pa.Table, FACILITY] = field(default_factory=FACILITY.empty_table)

    def __post_init__(self) -> None:
        """A program that builds its own tables need not know the columns of later releases."""
        vars(self).update(conformed(Arrivals, vars(self)))
