"""Simulation and calibration. Each feeds the other, so they share one step's state."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from ..models.twin.twin import Outcome, Twin
from ..models.windowing.windows import Span
from ._runtime.in_order import InOrder, Runs, SiteRun
from ._runtime.side_by_side import SideBySide

STEP = "twin"

progress_log = logging.getLogger("shadowatt.progress")


@dataclass(eq=False)
class Simulate(beam.PTransform):
    """`(site, Span)` to `(site, Outcome)`: predicts each window, and then learns from its readings."""

    runs: Runs

    def expand(self, input_or_inputs: Any) -> PCollection:
        step = _Simulate(self.runs, STEP)
        if len(self.runs) > 1 and input_or_inputs.is_bounded:  # A stream's reader is slower than this step.
            return input_or_inputs | SideBySide(step, lambda span: span, tuple[str, Outcome])
        return input_or_inputs | beam.ParDo(step).with_output_types(tuple[str, Outcome])


class _Simulate(InOrder):
    def begin(self, run: SiteRun) -> Twin:
        return Twin(run.settings.twin_spec())

    def take(self, key: str, run: SiteRun, state: Twin, element: Span) -> Iterator[tuple[str, Outcome]]:
        yield key, state.step(element, lambda time_ms: progress_log.debug("%s has reached %d", key, time_ms))
