"""A stateful step that uses several cores for the keys of one worker."""

import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from ...models.windowing.windows import Span
from .in_order import POSITION, InOrder, Position

THREADS = min(os.cpu_count() or 1, 8)
_LONG_SPAN_BYTES = 2**20  # Below this, a span's time goes to Python and not to the kernels.


def is_long(span: Span) -> bool:
    return span.final or span.tasks.nbytes >= _LONG_SPAN_BYTES


class _Started(NamedTuple):
    cell: Any
    position: Position
    timestamp: Any
    outputs: Future[list[Any]]


class SideBySide(InOrder):
    """A worker takes one element at a time, but the kernels release the GIL, so long spans run in threads.

    Keys share no state, and a key has one span under way at most. State and output pass to Beam on its own
    thread, in the order of arrival and within the bundle.
    """

    def is_long(self, element: Any) -> bool:
        raise NotImplementedError

    def setup(self) -> None:
        self._pool = ThreadPoolExecutor(THREADS)

    def start_bundle(self) -> None:
        self._started: dict[str, _Started] = {}

    def process(
        self, keyed: tuple[str, Any], cell: Any = POSITION, timestamp: Any = beam.DoFn.TimestampParam
    ) -> Iterator[Any]:
        key, element = keyed
        threaded = self.is_long(element)
        while key in self._started or len(self._started) > (THREADS if threaded else 0):
            yield from self._collect_oldest()
        if threaded:
            position = cell.read() or self.first_position(key, element)
            outputs = self._pool.submit(list, self.advance(position, key, element))
            self._started[key] = _Started(cell, position, timestamp, outputs)
        else:
            yield from super().process(keyed, cell)

    def finish_bundle(self) -> Any:
        while self._started:
            yield from self._collect_oldest()

    def teardown(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _collect_oldest(self) -> Iterator[Any]:
        started = self._started.pop(next(iter(self._started)))
        outputs = started.outputs.result()
        started.cell.write(started.position)
        return (GlobalWindows.windowed_value(output, started.timestamp) for output in outputs)
