"""`/metrics`, for Prometheus. A value that is unknown has no sample."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ...formats.run.reader import Run
from ...models.outputs import results
from ...models.units import HOUR_MS, JOULES_PER_KWH, to_ms
from ..health import State, health_of
from ..overview import current_summary
from ..parts.alerts import KINDS, episodes_of
from ..parts.forecast import latest_forecast
from ..revision import per_revision
from .common import ServedRun

router = APIRouter(tags=["Prometheus"])

MAX_NODES = 5_000  # A larger site would flood Prometheus. `shadowatt_nodes_omitted` counts the rest.

_HORIZONS = (1, 3, 6, 12, 24, 48, 168)
_NODE_GAUGES = {
    "node_power_watts": ("power_draw", "A host's power"),
    "node_cpu_util": ("cpu_utilization", "A host's load, from 0 to 1"),
    "node_cap_watts": ("cap_watts", "A host's cap"),
    "node_freq_scale": ("freq_scale", "A host's frequency, as a share of its highest"),
}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(run: ServedRun) -> Response:
    """The twin's health, its latest sample and its totals."""
    return Response(generate_latest(_RunMetrics(run)), media_type=CONTENT_TYPE_LATEST)


@dataclass(frozen=True)
class _RunMetrics(Collector):
    run: Run

    def collect(self) -> Iterator[Metric]:
        health = health_of(self.run)
        now_ms = health.event_time and to_ms(health.event_time)
        yield _metric("healthy", "1 unless /health answers 503", health.healthy)
        yield _metric(
            "state", "The twin's state", {state: state == health.state for state in get_args(State)}, "state"
        )
        yield _metric("lag_messages", "Messages on the broker that are not read yet", health.lag_messages)
        yield _metric(
            "lag_seconds", "The age of the latest message read, while more wait", health.lag_seconds
        )
        yield _metric("idle_seconds", "Wall time since the latest window", health.idle_seconds)
        yield _metric("event_time_seconds", "How far the twin has simulated", now_ms and now_ms / 1000)
        yield from _totals(current_summary(self.run))
        yield _metric("alerts_open", "Alerts whose cause has not ended", _open_alerts(self.run), "kind")
        if now_ms:
            yield from _latest(self.run, now_ms)
            yield from _forecast(self.run)


@per_revision
def _open_alerts(run: Run) -> dict[str, int]:
    """Every kind has a sample, so that a rule can tell none from no answer."""
    episodes, _ = episodes_of(run)
    return dict.fromkeys(KINDS, 0) | Counter(episode.kind for episode in episodes if episode.is_open)


def _totals(summary: dict[str, Any]) -> Iterator[Metric]:
    scores = {
        "twin": "mape",
        "model": "mape_model",
        "uncalibrated": "mape_uncalibrated",
        "persistence": "mape_persistence",
    }
    ended = {state: summary[f"tasks_{state}"] for state in ("completed", "terminated", "skipped")}
    classes, scenarios = summary.get("classes", {}), summary["scenarios"]
    yield _metric("energy_joules_total", "The model's energy", _scaled(summary["energy_kwh"], JOULES_PER_KWH))
    yield _metric("carbon_grams_total", "The model's emission", _scaled(summary["carbon_kg"], 1000))
    for name, key, meaning in [
        ("facility", "facility_kwh", "The building's energy, with cooling and losses"),
        ("metered", "metered_energy_kwh", "The energy that the meters measured"),
        ("job", "job_energy_kwh", "The energy of hosts while they hold a job"),
    ]:
        yield _metric(f"{name}_energy_joules_total", meaning, _scaled(summary.get(key), JOULES_PER_KWH))
    # No counter, since prices can be negative.
    cost = {summary.get("currency") or "": summary.get("cost")}
    yield _metric("cost", "The cost of the energy so far", cost, "currency")
    yield _metric("peak_power_watts", "The model's highest sample", summary["peak_power_w"])
    yield _metric(
        "mape_percent", "Error so far", {name: summary[key] for name, key in scores.items()}, "predictor"
    )
    yield _metric("tasks_ended_total", "Tasks that have ended", ended, "state")
    yield _metric("records_rejected_total", "Records set aside", summary["records_rejected"])
    yield _metric("alerts_total", "Alerts raised", summary.get("alerts", {}), "kind")
    for event in ("submitted", "completed"):
        counts = {name: figures[event] for name, figures in classes.items()}
        yield _metric(f"class_{event}_total", f"Tasks {event}, by scheduling class", counts, "class")
    for name, key, factor in [
        ("energy_difference_joules", "energy_kwh", JOULES_PER_KWH),
        ("facility_energy_difference_joules", "facility_kwh", JOULES_PER_KWH),
        ("cost_difference", "cost", 1),
    ]:
        differences = {each: _scaled(scenarios[each]["difference"].get(key), factor) for each in scenarios}
        yield _metric(f"scenario_{name}", "Against the unchanged site", differences, "scenario")


def _latest(run: Run, now_ms: int) -> Iterator[Metric]:
    def last_row(path: str, within_ms: int) -> dict[str, Any]:
        table = run.table(path, begin_ms=now_ms - within_ms)
        return table.slice(len(table) - 1).to_pylist()[0] if len(table) else {}

    spec = run.settings.twin_spec()
    sample, service = (last_row(path, spec.sample_ms) for path in (results.SAMPLES, results.SERVICE))
    reading = last_row(results.COMPARED_READINGS, 3 * spec.window_ms)
    powers = {kind: sample.get(f"power_{kind}") for kind in ("model", "uncalibrated", "low", "high")}
    measured_w = reading["actual_power"] + (reading["power_unmetered"] or 0) if reading else None
    powers |= {"predicted": sample.get("power_draw"), "measured": measured_w}
    powers |= {kind: sample.get(f"{kind}_power") for kind in ("gpu", "facility")}
    tasks = {"running": service.get("tasks_active"), "queued": service.get("tasks_pending")}
    yield _metric("power_watts", "The site's power at the latest sample or reading", powers, "kind")
    yield _metric("carbon_intensity_grams_per_kwh", "The grid's intensity", sample.get("carbon_intensity"))
    yield _metric("price_per_kwh", "The price of electricity", sample.get("price"))
    yield _metric("tasks", "Tasks at the latest sample", tasks, "state")

    nodes = run.table(results.NODES)
    shown = nodes.slice(0, MAX_NODES).to_pydict()
    yield _metric("nodes_omitted", f"Hosts past the first {MAX_NODES:,}", max(len(nodes) - MAX_NODES, 0))
    for name, (column, meaning) in _NODE_GAUGES.items():
        yield _metric(name, meaning, dict(zip(shown["host_name"], shown[column], strict=True)), "node")


def _forecast(run: Run) -> Iterator[Metric]:
    forecast = latest_forecast(run)
    if not forecast:
        return
    issued_ms = forecast["issued_ms"]
    yield _metric("forecast_issued_seconds", "When the latest forecast was issued", issued_ms / 1000)
    hours = (np.array(forecast["times_ms"]) - issued_ms) / HOUR_MS
    steps = {str(ahead): int(np.searchsorted(hours, ahead)) for ahead in _HORIZONS if ahead <= hours[-1]}
    for bound in ("", "_low", "_high"):
        powers = {ahead: forecast[f"power{bound}"][step] for ahead, step in steps.items()}
        meaning = f"The forecast{' and its 90 % band' if bound else ''}, by hours ahead"
        yield _metric(f"forecast_power{bound}_watts", meaning, powers, "hours")
    for name, key, factor, meaning in [
        ("peak_power_watts", "peak_power_w", 1, "highest step"),
        ("energy_joules", "energy_kwh", JOULES_PER_KWH, "energy"),
        ("carbon_grams", "carbon_kg", 1000, "emission"),
        ("cost", "cost", 1, "cost"),
    ]:
        yield _metric(f"forecast_{name}", f"The latest forecast's {meaning}", _scaled(forecast[key], factor))


def _scaled(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor


def _metric(name: str, meaning: str, values: float | Mapping[str, Any] | None, *label: str) -> Metric:
    """One value, or one for each value of the label."""
    family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = family(f"shadowatt_{name}", meaning, labels=label)
    for key, value in values.items() if isinstance(values, Mapping) else [("", values)]:
        if value is not None:
            metric.add_metric([key] if label else [], value)
    return metric
