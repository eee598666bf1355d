"""Scoring predictions against the meter."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from ..models.outputs.results import Rows
from ..models.scoring.comparison import Comparison, Scores
from ._runtime.in_order import InOrder, Runs, SiteRun

STEP = "comparison"


@dataclass(eq=False)
class CompareMape(beam.PTransform):
    """`(site, Outcome)` to `(site, Rows)`: each reading's and each window's error, and the alerts."""

    runs: Runs

    def expand(self, input_or_inputs: Any) -> PCollection:
        return (
            input_or_inputs
            | beam.MapTuple(lambda site, outcome: (site, outcome.scores)).with_output_types(
                tuple[str, Scores]
            )
            | beam.ParDo(_Compare(self.runs, STEP)).with_output_types(tuple[str, Rows])
        )


class _Compare(InOrder):
    def begin(self, run: SiteRun) -> Comparison:
        return Comparison()

    def take(self, key: str, run: SiteRun, state: Comparison, element: Scores) -> Iterator[tuple[str, Rows]]:
        yield key, state.step(element)
