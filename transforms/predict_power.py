"""The twin for a pipeline of one's own, on Beam's event time, watermark, state and timers."""

import os
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import PCollection
from apache_beam.transforms.window import GlobalWindows

from ..config.settings import Settings
from ..formats.inputs.carbon import read_carbon
from ..formats.inputs.settings_file import load_settings
from ..formats.inputs.site import load_site, with_named_traces, with_price_and_pue
from ..formats.parsing.findings import Findings
from ..formats.run.learned import read_learned
from ..models.calibration.grid.candidates import check_grid
from ..models.errors import InputError, validated
from ..models.inputs.arrivals import Arrivals
from ..models.site.site import Site
from ..models.site.topology import Topology
from ._runtime.on_timers import REJECTED, PlayOnTimers, TwinWindows, log
from ._runtime.tabulate import Tabulate

PathLike = str | os.PathLike[str]


class Predictions(NamedTuple):
    samples: PCollection
    rejected: PCollection  # Arrow tables like a run's `rejected.parquet`.


@dataclass(eq=False)
class PredictPower(beam.PTransform):
    """One site's `Task` and `Consumption` records, stamped with event time, to a table of samples a window.

    A window is played when the watermark passes its end. Its table has that end as its timestamp, and lies in
    an IntervalWindow of its own. What comes later than that is counted in Beam's metrics and logged: a task
    starts with the next window, and a reading is set aside.
    """

    topology: Topology | Site | dict[str, Any] | PathLike
    settings: Settings | PathLike | None = None
    with_rejected: bool = False  # Gives Predictions, in place of the samples alone.

    def expand(self, input_or_inputs: Any) -> Any:
        given = self.settings
        settings = (
            given if isinstance(given, Settings) else load_settings(os.fspath(given) if given else None)
        )
        site, spec = self._site(settings), replace(settings.twin_spec(), hosts_table=False)
        if spec.calibration == "grid":
            check_grid(spec.grid, site.topology)
        play = beam.ParDo(PlayOnTimers(spec, site, read_learned(settings), input_or_inputs.is_bounded))
        played = (
            input_or_inputs
            | "OneTimeline" >> beam.WindowInto(GlobalWindows())
            | beam.ParDo(Tabulate()).with_output_types(tuple[str, Arrivals])
            | play.with_outputs(REJECTED, main="samples")
        )
        samples = played.samples | "TwinWindows" >> beam.WindowInto(TwinWindows(spec.window_ms))
        return Predictions(samples, played[REJECTED]) if self.with_rejected else samples

    def _site(self, settings: Settings) -> Site:
        given, inputs, findings = self.topology, settings.inputs, Findings()
        if unread := [key for key in ("power", "load", "controls", "scenarios") if getattr(inputs, key)]:
            raise InputError(f"PredictPower takes only records; remove inputs.{unread[0]} from its settings")
        if isinstance(given, Site):
            return given
        if isinstance(given, str | os.PathLike):
            site = load_site(os.fspath(given), settings, findings=findings)
        elif inputs.carbon:
            topology = validated(Topology, given, "topology")
            carbon = read_carbon(inputs.carbon, inputs, findings)
            site = Site(topology, dict.fromkeys(topology.cluster_names(), carbon))
        else:
            site = with_named_traces(validated(Topology, given, "topology"), [], inputs, findings)
        if not isinstance(given, str | os.PathLike):
            site = with_price_and_pue(site, inputs, findings)
        for warning in findings.warnings:
            log.warning("%s", warning)
        return site
