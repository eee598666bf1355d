"""The 90 % prediction interval, from the twin's own recent errors at the same distance from a reading."""

from dataclasses import dataclass, field

import numpy as np

from ...codec import stored
from ...jit import Array, kernel, step
from ...metering.block import Block
from ...units import DAY_MS, HOUR_MS, MINUTE_MS

COVERAGE = 0.9
FIRST_WIDTH = 0.25  # Until there are errors to go by.
HALF_LIFE_MS = 1.0 * DAY_MS
MIN_ERRORS = 5.0
# Those errors are of a model that every window refits. Once the meter stops, the jobs move on and the model
# does not. Half of what that adds is reached after STALE_MS: as much again, and this share of the power,
# which is larger while the meter has seen less than a day's rhythm.
STALE_MS, STALE_ERROR = 6 * HOUR_MS, 0.025

# Errors are sorted by how long ago the last reading before their window was. The last class holds the
# errors of the model alone, and stands in for any class that has too few.
_LEADS_MS = MINUTE_MS * 2 ** np.arange(10)
_MODEL_ALONE = len(_LEADS_MS) + 1
_ERROR_EDGES = np.concatenate([[0], np.geomspace(1e-5, 10, 120)])


@stored
@dataclass
class IntervalEstimator:
    counts: Array = field(default_factory=lambda: np.zeros((_MODEL_ALONE + 1, len(_ERROR_EDGES) - 1)))
    last_ms: int = 0  # The last trusted reading.
    metered: bool = False
    first_ms: int = 0  # The first trusted reading,
    readings: int = 0  # and their number.

    def widths(
        self, block: Block, trusted: Array, predicted_w: Array, model_w: Array, times_ms: Array
    ) -> Array:
        """The interval's half-width at each of `times_ms`, as a share of the prediction; NaN without a meter.

        Each comes from the errors of earlier windows. The block's own are then added.
        """
        read_ms = np.concatenate([[self.last_ms], block.times_ms[trusted]])
        bounds = np.searchsorted(read_ms[1:], np.concatenate([[block.begin_ms], block.ends_ms]), side="right")
        last_ms = read_ms[bounds]

        def leads(times_ms: Array) -> Array:
            before_ms = last_ms[block.window_index(times_ms)]
            return np.where(before_ms, np.searchsorted(_LEADS_MS, times_ms - before_ms), _MODEL_ALONE)

        def bins(watts: Array) -> Array:
            errors = np.abs(block.power_w[trusted] / np.maximum(watts[trusted], 1.0) - 1)
            return np.minimum(np.searchsorted(_ERROR_EDGES, errors, side="right"), len(_ERROR_EDGES) - 1) - 1

        kept = 0.5 ** (np.diff(block.ends_ms, prepend=block.begin_ms) / HALF_LIFE_MS)
        widths = np.empty((len(block.ends_ms), len(self.counts)))
        _track_quantiles(
            self.counts, bounds, leads(read_ms[1:]), bins(predicted_w), bins(model_w), kept, widths
        )
        widths[(block.bounds[1:] == 0) & (not self.metered)] = np.nan
        widths = self._widened(widths, block, read_ms, bounds[:-1])
        self.last_ms, self.metered = int(read_ms[-1]), self.metered or len(block.times_ms) > 0
        return widths[block.window_index(times_ms), leads(times_ms)]

    def _widened(self, widths: Array, block: Block, read_ms: Array, before: Array) -> Array:
        """By how long the meter is overdue as each window begins. `before` counts its readings till then."""
        if not self.first_ms and len(read_ms) > 1:
            self.first_ms = int(read_ms[1])
        last_ms, counts = read_ms[before], self.readings + before
        self.readings += len(read_ms) - 1
        watched_ms = np.where(counts, last_ms - self.first_ms, 0)
        due_ms = last_ms + 2 * watched_ms / np.maximum(counts - 1, 1)
        silent_ms = np.maximum(np.append(block.begin_ms, block.ends_ms[:-1]) - due_ms, 0) * (last_ms > 0)
        staleness = silent_ms / (silent_ms + STALE_MS)
        added = widths[:, _MODEL_ALONE] ** 2 + STALE_ERROR**2 * (1 + DAY_MS / np.maximum(watched_ms, HOUR_MS))
        return np.sqrt(widths**2 + (staleness * added)[:, None])


@kernel
def _track_quantiles(
    counts: Array, bounds: Array, leads: Array, bins: Array, model_bins: Array, kept: Array, widths: Array
) -> None:
    for window in range(len(widths)):
        fallback = _quantile(counts[_MODEL_ALONE], FIRST_WIDTH)
        for lead in range(len(counts)):
            widths[window, lead] = _quantile(counts[lead], fallback)
            if bounds[window] < bounds[window + 1]:
                for index in range(counts.shape[1]):
                    counts[lead, index] *= kept[window]
        for row in range(bounds[window], bounds[window + 1]):
            if leads[row] != _MODEL_ALONE:
                counts[leads[row], bins[row]] += 1
            counts[_MODEL_ALONE, model_bins[row]] += 1


@step
def _quantile(counts: Array, fallback: float) -> float:
    total = 0.0
    for count in counts:
        total += count
    if total < MIN_ERRORS:
        return fallback
    wanted, index = COVERAGE * total, 0
    while counts[index] < wanted:
        wanted -= counts[index]
        index += 1
    return _ERROR_EDGES[index] + (_ERROR_EDGES[index + 1] - _ERROR_EDGES[index]) * wanted / counts[index]
