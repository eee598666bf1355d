"""What-if scenarios, each under a key of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from ..models.outputs.results import Rows
from ..models.scenarios.what_if import ScenarioInput, WhatIf
from ..models.twin.twin import Outcome
from ._runtime.in_order import Runs, SiteRun
from ._runtime.side_by_side import SideBySide, is_long

STEP = "what-if"


@dataclass(eq=False)
class SimulateScenarios(beam.PTransform):
    """`(site, Outcome)` to `("site/scenarios/<name>", Rows)`, and the same for each reference."""

    runs: Runs

    def expand(self, input_or_inputs: Any) -> PCollection:
        return (
            input_or_inputs
            | beam.FlatMapTuple(_fan_out).with_output_types(tuple[str, ScenarioInput])
            | beam.ParDo(_SimulateScenario(self.runs, STEP)).with_output_types(tuple[str, Rows])
        )


def _fan_out(site: str, outcome: Outcome) -> Iterator[tuple[str, ScenarioInput]]:
    return (
        (f"{site}/{scenario_input.branch.folder}", scenario_input)
        for scenario_input in outcome.scenario_inputs
    )


class _SimulateScenario(SideBySide):
    def is_long(self, element: ScenarioInput) -> bool:
        return is_long(element.span)

    def begin(self, run: SiteRun) -> WhatIf:
        return WhatIf()

    def take(
        self, key: str, run: SiteRun, state: WhatIf, element: ScenarioInput
    ) -> Iterator[tuple[str, Rows]]:
        yield key, state.step(element)
