"""Event-time windows that close on heartbeats, which travel among the elements."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection
from apache_beam.transforms.window import TimestampedValue
from apache_beam.utils.timestamp import Timestamp

from ..models.inputs.arrivals import Arrivals
from ..models.windowing.windows import Span, WindowCloser
from ._runtime.in_order import InOrder, Runs, SiteRun

STEP = "windows"


@dataclass(eq=False)
class CloseWindows(beam.PTransform):
    """`(site, Arrivals)` to `(site, Span)`: the windows that each element closed, stamped with their end."""

    runs: Runs

    def expand(self, input_or_inputs: Any) -> PCollection:
        step = beam.ParDo(_CloseWindows(self.runs, STEP))
        return input_or_inputs | step.with_input_types(tuple[str, Arrivals]).with_output_types(
            tuple[str, Span]
        )


class _CloseWindows(InOrder):
    def begin(self, run: SiteRun) -> WindowCloser:
        return WindowCloser(run.settings.twin_spec())

    def take(self, key: str, run: SiteRun, state: WindowCloser, element: Arrivals) -> Iterator[Any]:
        span = state.step(element)
        yield TimestampedValue((key, span), Timestamp(micros=1000 * state.closed_ms))
