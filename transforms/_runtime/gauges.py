"""The figures of the status line as Beam metrics, in the namespace `shadowatt`."""

from typing import Any

import apache_beam as beam
from apache_beam.metrics.metric import Metrics
from apache_beam.pvalue import PCollection

from ...models.outputs import results
from ...models.outputs.results import Rows
from ...models.twin.twin import Outcome

NAMESPACE = "shadowatt"


class ReportGauges(beam.PTransform):
    """Takes RunTwin's outputs, and keeps each site's event time, power and MAPE in gauges."""

    def __init__(self, comparisons: PCollection) -> None:
        super().__init__()
        self._comparisons = comparisons

    def expand(self, input_or_inputs: Any) -> PCollection:
        _ = self._comparisons | "Mape" >> beam.MapTuple(_report_mape)
        return input_or_inputs | "Power" >> beam.MapTuple(_report_power)


def set_gauge(site: str, name: str, value: float) -> None:
    """Beam's gauges hold whole numbers."""
    Metrics.gauge(NAMESPACE, f"{site}.{name}").set(round(value))


def _report_power(site: str, outcome: Outcome) -> None:
    if samples := outcome.rows.appended.get(results.SAMPLES):
        set_gauge(site, "event_time_ms", samples["timestamp"][-1].value)
        set_gauge(site, "power_w", samples["power_draw"][-1].as_py())


def _report_mape(site: str, rows: Rows) -> None:
    if (mape := rows.replaced[results.COMPARISON_TOTALS]["mape"]) is not None:
        set_gauge(site, "mape_ppm", min(mape * 10_000, 2**62))
