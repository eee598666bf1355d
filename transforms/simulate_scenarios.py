"""What-if scenarios, each under a key of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from ..models.outputs.results import Rows
from ..models.scenarios.what_if import ScenarioInput, WhatIf
from ..models.twin.twin import Outcome
from ._runtime.in_order import InOrder, Runs, SiteRun
from ._runtime.side_by_side import SideBySide

STEP = "what-if"


@dataclass(eq=False)
class SimulateScenarios(beam.PTransform):
    """`(site, Outcome)` to `("site/scenarios/<name>", Rows)`, and the same for each reference."""

    runs: Runs

    def expand(self, input_or_inputs: Any) -> PCollection:
        return (
            input_or_inputs
            | beam.FlatMapTuple(_fan_out).with_output_types(tuple[str, ScenarioInput])
            | SideBySide(_SimulateScenario(self.runs, STEP), lambda element: element.span, tuple[str, Rows])
        )


def _fan_out(site: str, outcome: Outcome) -> Iterator[tuple[str, ScenarioInput]]:
    return (
        (f"{site}/{scenario_input.branch.folder}", scenario_input)
        for scenario_input in outcome.scenario_inputs
    )


class _SimulateScenario(InOrder):
    def begin(self, run: SiteRun) -> WhatIf:
        return WhatIf()

    def take(
        self, key: str, run: SiteRun, state: WhatIf, element: ScenarioInput
    ) -> Iterator[tuple[str, Rows]]:
        yield key, state.step(element)
