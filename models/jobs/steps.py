"""A job event states all that is known of a job, so it may tell of several moments. Each is a step."""

import numpy as np
import pyarrow as pa

from ..inputs.records import FINAL_STATES
from ..inputs.tables import JOBS

SUBMITTED, STARTED, STATED, ENDED = range(4)
STEPS = pa.schema([*JOBS, ("step_ms", pa.int64()), ("step", pa.int64())])


def is_final(events: pa.Table) -> np.ndarray:
    return np.isin(events["state"].to_numpy(), FINAL_STATES)


def known_until_ms(events: pa.Table) -> np.ndarray:
    """A job's end if it has one, and otherwise the time of its event."""
    times_ms = events["time_ms"].to_numpy()
    ends_ms = events["end_ms"].fill_null(-1).to_numpy()
    return np.where(is_final(events) & (ends_ms >= 0), ends_ms, times_ms)


def steps_of(events: pa.Table) -> pa.Table:
    """Slurm gives a pending job the start that it expects, which is no step."""
    final, until_ms = is_final(events), known_until_ms(events)
    submit_ms, start_ms = (events[name].fill_null(-1).to_numpy() for name in ("submit_ms", "start_ms"))
    state = events["state"].to_numpy()
    has_run = np.where(
        final,
        (start_ms >= 0) & (events["nodes"].is_valid().to_numpy() | (start_ms < until_ms)),
        state != "PENDING",
    )
    start_ms = np.where(has_run & (start_ms >= 0), start_ms, until_ms)
    until_ms = np.maximum(until_ms, start_ms)
    started = pa.array(start_ms, mask=~has_run | (events["start_ms"].is_null().to_numpy()))
    events = events.set_column(JOBS.get_field_index("start_ms"), JOBS.field("start_ms"), started)
    parts = [
        events.filter(rows)
        .append_column("step_ms", [times_ms[rows]])
        .append_column("step", [np.full(rows.sum(), step)])
        for step, rows, times_ms in [
            (SUBMITTED, (submit_ms >= 0) & (submit_ms <= start_ms), submit_ms),
            (STARTED, has_run, start_ms),
            (STATED, ~final, until_ms),
            (ENDED, final, until_ms),
        ]
    ]
    return pa.concat_tables(parts).cast(STEPS)


def in_order(steps: pa.Table) -> pa.Table:
    """Of steps that say the same, the one that was known first counts."""
    return steps.sort_by([(name, "ascending") for name in ("step_ms", "step", "time_ms")])
