"""The sink. It is idempotent: writing the same Rows again changes nothing."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from ..formats.run.writer import RowWriter
from ..models.outputs.results import Rows
from ._runtime.in_order import InOrder, Runs, SiteRun
from ._runtime.storage import BeamStorage

log = logging.getLogger("shadowatt")


@dataclass(eq=False)
class WriteParquet(beam.PTransform):
    """Writes `(key, Rows)` to the site's run folder, logs their notices, and passes them on."""

    runs: Runs
    step: str = "tables"  # Its name in snapshots, which no other sink of the pipeline may have.

    def expand(self, input_or_inputs: Any) -> PCollection:
        return input_or_inputs | beam.ParDo(_Write(self.runs, self.step)).with_output_types(tuple[str, Rows])


class _Write(InOrder):
    def begin(self, run: SiteRun) -> RowWriter:
        return RowWriter()

    def take(self, key: str, run: SiteRun, state: RowWriter, element: Rows) -> Iterator[tuple[str, Rows]]:
        state.write(element, run.folder, BeamStorage())
        for notice in element.notices:
            log.warning("%s", f"{key}: {notice}" if len(self.runs) > 1 else notice)
        yield key, element
