"""A twin in Beam's state, which plays each window when the watermark has passed it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.coders.coders import IntervalWindowCoder
from apache_beam.metrics.metric import Metrics
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.timeutil import TimeDomain
from apache_beam.transforms.userstate import BagStateSpec, ReadModifyWriteStateSpec, TimerSpec, on_timer
from apache_beam.transforms.window import GlobalWindow, IntervalWindow, NonMergingWindowFn, TimestampedValue
from apache_beam.utils.timestamp import Timestamp

from ...models import codec
from ...models.errors import InputError
from ...models.inputs.arrivals import Arrivals
from ...models.outputs import results
from ...models.rules import TwinSpec
from ...models.site.learned import Learned
from ...models.site.site import Site
from ...models.twin.sampled import SampledTwin
from ...models.units import MINUTE_MS
from .coders import StoredCoder
from .gauges import NAMESPACE

REJECTED = "rejected"
_WARNINGS = {
    "tasks_late": "tasks that came after their window had closed, and start with the next",
    "records_rejected": "records that came too late or twice, and are set aside",
    "readings_outside": "readings from before the run's start or after its end, which are not used",
}

log = logging.getLogger("shadowatt")


@codec.stored
@dataclass
class Clock:
    """What each element needs to know, kept apart from the twin, which is large."""

    first_task_ms: int | None = None
    first_load_ms: int | None = None
    next_edge_ms: int | None = None  # Known once the first window has fixed the start.
    has_ended: bool = False

    @property
    def first_ms(self) -> int | None:
        return self.first_load_ms if self.first_task_ms is None else self.first_task_ms

    def saw(self, arrivals: Arrivals) -> None:
        self.first_task_ms = _earliest(arrivals.tasks["release_ms"], self.first_task_ms)
        self.first_task_ms = _earliest(arrivals.jobs["time_ms"], self.first_task_ms)
        for loads in (arrivals.loads, arrivals.gpu_loads):
            self.first_load_ms = _earliest(loads["time_ms"], self.first_load_ms)

    def due_ms(self, spec: TwinSpec) -> int | None:
        """The end of the next window to play."""
        if self.next_edge_ms is not None:
            return self.next_edge_ms
        if spec.start_ms is not None:
            return spec.start_ms + spec.window_ms
        return None if self.first_ms is None else self.first_ms // MINUTE_MS * MINUTE_MS + spec.window_ms


def _earliest(times_ms: pa.ChunkedArray, known_ms: int | None) -> int | None:
    return min([*times_ms.to_pylist(), *([] if known_ms is None else [known_ms])], default=None)


class TwinWindows(NonMergingWindowFn):
    """For tables that are stamped with their window's end, which in the twin belongs to that window."""

    def __init__(self, window_ms: int) -> None:
        self._window_ms = window_ms

    def assign(self, assign_context: Any) -> list[IntervalWindow]:
        end_ms = assign_context.timestamp.micros // 1000
        return [_window(end_ms, self._window_ms)]

    def get_window_coder(self) -> Any:
        return IntervalWindowCoder()


def _window(end_ms: int, window_ms: int) -> IntervalWindow:
    return IntervalWindow(_time(end_ms + 1 - window_ms), _time(end_ms + 1))


def _time(time_ms: int) -> Timestamp:
    return Timestamp(micros=1000 * time_ms)


_WINDOW_END, _INPUT_END = (TimerSpec(name, TimeDomain.WATERMARK) for name in ("window_end", "input_end"))
_WINDOW_TIMER: Any = beam.DoFn.TimerParam(_WINDOW_END)
_INPUT_TIMER: Any = beam.DoFn.TimerParam(_INPUT_END)
_ARRIVED: Any = beam.DoFn.StateParam(BagStateSpec("arrived", StoredCoder()))
_CLOCK: Any = beam.DoFn.StateParam(ReadModifyWriteStateSpec("clock", StoredCoder()))
_TWIN: Any = beam.DoFn.StateParam(ReadModifyWriteStateSpec("twin", StoredCoder()))


class PlayOnTimers(beam.DoFn):
    """Each window's timer sets the next one's, for as long as the run is known to go on.

    The watermark of a bounded input leaps to its end, so there one timer plays all windows.
    """

    def __init__(self, spec: TwinSpec, site: Site, learned: Learned | None, is_bounded: bool) -> None:
        self._spec, self._origin, self._is_bounded = spec, codec.encode([site, learned]), is_bounded

    def process(
        self,
        keyed: tuple[str, Arrivals],
        arrived: Any = _ARRIVED,
        clock_cell: Any = _CLOCK,
        window_timer: Any = _WINDOW_TIMER,
        input_timer: Any = _INPUT_TIMER,
    ) -> Any:
        clock = clock_cell.read() or Clock()
        if clock.has_ended:
            raise InputError(
                "a record came after the runner had declared the input complete. On an unbounded source, "
                "PredictPower needs a runner that follows the watermark, such as Flink"
            )
        arrived.add(keyed[1])
        clock.saw(keyed[1])
        clock_cell.write(clock)
        input_timer.set(GlobalWindow().max_timestamp())
        if not self._is_bounded:
            self._await_window(clock, window_timer)

    @on_timer(_WINDOW_END)
    def play_window(
        self,
        arrived: Any = _ARRIVED,
        clock_cell: Any = _CLOCK,
        twin_cell: Any = _TWIN,
        window_timer: Any = _WINDOW_TIMER,
        timestamp: Any = beam.DoFn.TimestampParam,
    ) -> Iterator[Any]:
        clock, edge_ms = clock_cell.read(), timestamp.micros // 1000
        if clock.has_ended or edge_ms != clock.due_ms(self._spec):  # A runner may fire one that was replaced.
            return
        twin = yield from self._play(clock, arrived, twin_cell, edge_ms)
        clock.next_edge_ms = edge_ms + self._spec.window_ms
        clock_cell.write(clock)
        # Otherwise the next record sets it. Set for ever, it would keep the end of input from being seen.
        if twin.goes_on and edge_ms < (self._spec.end_ms or edge_ms + 1):
            self._await_window(clock, window_timer)

    @on_timer(_INPUT_END)
    def drain(
        self, arrived: Any = _ARRIVED, clock_cell: Any = _CLOCK, twin_cell: Any = _TWIN
    ) -> Iterator[Any]:
        clock = clock_cell.read()
        if not clock.has_ended:
            yield from self._play(clock, arrived, twin_cell, None)
            clock.has_ended = True
            clock_cell.write(clock)

    def _await_window(self, clock: Clock, timer: Any) -> None:
        if (due_ms := clock.due_ms(self._spec)) is not None:
            timer.set(_window(due_ms, self._spec.window_ms).max_timestamp())

    def _begin(self, clock: Clock) -> SampledTwin:
        site, learned = codec.decode(self._origin)
        return SampledTwin.begin(self._spec, site, clock.first_ms, learned)

    def _play(self, clock: Clock, arrived: Any, twin_cell: Any, until_ms: int | None) -> Any:
        """Yields the output, and returns the twin."""
        twin = twin_cell.read() or self._begin(clock)
        counted = dict(twin.closer.counts)
        rows = twin.step(list(arrived.read()), until_ms)
        windows = twin.take_windows()
        arrived.clear()
        twin_cell.write(twin)
        _report(rows.notices, twin.closer.counts, counted)
        if rejected := rows.appended.get(results.REJECTED_RECORDS):
            yield TaggedOutput(REJECTED, rejected)
        for end_ms, samples in windows:
            yield TimestampedValue(samples, _time(end_ms))
        return twin


def _report(notices: list[str], counts: dict[str, int], counted: dict[str, int]) -> None:
    for notice in notices:
        log.warning("%s", notice)
    for name, count in counts.items():
        if more := count - counted.get(name, 0):
            Metrics.counter(NAMESPACE, name).inc(more)
            if name in _WARNINGS:
                log.warning("%s: %d more, %d in all", _WARNINGS[name], more, count)
