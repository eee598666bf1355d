"""MAPE of each method on one workload, as the Markdown table of docs/accuracy.md."""

import json
from dataclasses import replace
from typing import Any

from shadowatt.config import Settings
from shadowatt.formats import Inputs, load_inputs
from shadowatt.models import Site, Topology
from shadowatt.models.outputs import results
from shadowatt.models.scoring.comparison import Comparison

from .in_process import outcomes

_WINDOW_MINUTES = (1, 5, 60, 1440)
_ROWS = {
    "The topology as given": ("curve", "mape_uncalibrated"),
    "Grid": ("grid", "mape"),
    "Persistence": ("curve", "mape_persistence"),
    "Learned curve alone (`power_model`)": ("curve", "mape_model"),
    "Learned curve and correction (`power_draw`)": ("curve", "mape"),
    "Readings within the 90 % interval": ("curve", "interval_coverage"),
}


def table(workload: str) -> None:
    """MAPE in percent, by window length."""
    inputs = load_inputs(workload, Settings())
    has_factor = all(host.cpu_power_model.model_type == "mse" for host in inputs.site.topology.hosts())
    scores = {
        method: [
            _scores(_with(inputs, calibration=method, window_minutes=length)) for length in _WINDOW_MINUTES
        ]
        for method in (("grid", "curve") if has_factor else ("curve",))
    }
    print(f"| Method | {' | '.join(f'{minutes:,} min' for minutes in _WINDOW_MINUTES)} |")
    print("|---" * (1 + len(_WINDOW_MINUTES)) + "|")
    for name, (method, key) in _ROWS.items():
        if method in scores:
            print(f"| {name} | {' | '.join(f'{each[key]:.2f}' for each in scores[method])} |")
    print(f"\nAlerts at 5 min: {json.dumps(scores['curve'][1]['alerts'])}")
    print(f"Calibrated on the first half and then frozen, on the second half: {_frozen_mape(inputs):.2f}")


def _with(inputs: Inputs, **options: Any) -> Inputs:
    return replace(inputs, settings=inputs.settings.with_options(**options))


def _scores(inputs: Inputs) -> dict[str, Any]:
    comparison = Comparison()
    for outcome in outcomes(inputs):
        comparison.step(outcome.scores)
    return comparison.totals()


def _frozen_mape(inputs: Inputs) -> float:
    half = len(inputs.readings) // 2
    *_, last = outcomes(replace(inputs, readings=inputs.readings.slice(0, half)))
    frozen = Site(Topology.model_validate(last.rows.replaced[results.CALIBRATED_TOPOLOGY]))
    second_half = replace(inputs, site=frozen, readings=inputs.readings.slice(half))
    return _scores(_with(second_half, calibration="off"))["mape"]
