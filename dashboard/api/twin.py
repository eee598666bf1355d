"""What the twin knows now. A route that lists a table answers `{data, total}`, a page at a time."""

from typing import Annotated, Any, NamedTuple

import pyarrow as pa
from fastapi import APIRouter, Depends, Query, Response

from ...models.outputs import results
from ...models.site.topology import Topology
from ..health import Health, health_of
from ..overview import current_summary, written_summary
from ..parts.forecast import latest_forecast
from .common import AskedPeriod, ForReader, ServedRun, Timeline, as_json, topologies_of

router = APIRouter(tags=["Twin"])


class _Page(NamedTuple):
    limit: Annotated[int, Query(ge=1, le=100_000, description="The most rows to return.")] = 10_000
    offset: Annotated[int, Query(ge=0, lt=2**62, description="Rows to pass over.")] = 0

    def of(self, table: pa.Table) -> dict[str, Any]:
        return {
            "data": table.slice(min(self.offset, len(table)), self.limit).to_pylist(),
            "total": len(table),
        }


Page = Annotated[_Page, Depends()]


@router.get("/api/status")
def status(run: ServedRun, for_reader: ForReader) -> Health:
    """The twin's state and lag. Unlike `/health`, it answers 200 whatever that state is."""
    health = health_of(run)
    return health.model_copy(update=for_reader({"warnings": health.warnings})) if health.warnings else health


@router.get("/api/summary")
def summary(run: ServedRun, for_reader: ForReader) -> Response:
    """Totals and scores so far, with the keys of `summary.json`."""
    return as_json(for_reader(current_summary(run)))


@router.get("/api/topology", response_model=Topology)
def topology(
    run: ServedRun,
    calibrated: Annotated[bool, Query(description="False for the topology as it was given.")] = True,
) -> Response:
    """The topology in force, in the form that `PUT /api/topology` and `--topology` take."""
    return as_json(topologies_of(run)[calibrated].as_written())


@router.get("/api/calibration")
def calibration(run: ServedRun, period: AskedPeriod, page: Page) -> Response:
    """The method, and a row for each calibration."""
    rows = run.table(results.CALIBRATIONS, None, *period)
    return as_json({"method": run.settings.calibration, **page.of(rows)})


@router.get("/api/windows")
def windows(run: ServedRun, period: AskedPeriod, page: Page) -> Response:
    """Each window's MAPE and bias."""
    return as_json(page.of(run.table(results.WINDOWS, None, *period)))


@router.get("/api/alerts")
def alerts(run: ServedRun, period: AskedPeriod, page: Page) -> Response:
    """Spikes, shifts and silences of the meter that overlap the period."""
    table = run.alerts  # They are in order of their ends, so a segment's first time bounds nothing.
    begins_ms, ends_ms = (table[name].cast(pa.int64()).to_numpy() for name in ("timestamp", "end"))
    after = ends_ms >= (period.begin_ms or 0)
    return as_json(
        page.of(table.filter(after if period.end_ms is None else after & (begins_ms <= period.end_ms)))
    )


@router.get("/api/forecast")
def forecast(run: ServedRun) -> Response:
    """The latest forecast: a row for each step, their totals, and how earlier forecasts scored.

    `data` is empty, and `issued` is null, where the run has made none.
    """
    steps, figures, summary = run.table(results.LATEST_FORECAST), latest_forecast(run), written_summary(run)
    return as_json(
        {
            "issued": steps["issued"][0].as_py() if len(steps) else None,
            "data": steps.to_pylist(),
            "total": len(steps),
            **{key: figures and figures[key] for key in ("peak_power_w", "energy_kwh", "carbon_kg", "cost")},
            "currency": summary.get("currency"),
            "scores": summary.get("forecast"),
        }
    )


@router.get("/api/scenarios")
def scenarios(run: ServedRun, page: Page, for_reader: ForReader) -> Response:
    """Each scenario's figures, those of the unchanged site, and their difference."""
    rows = [{"name": name, **figures} for name, figures in current_summary(run)["scenarios"].items()]
    return as_json({"data": for_reader(rows[page.offset :][: page.limit]), "total": len(rows)})


@router.get("/api/tasks/running")
def running_tasks(run: Timeline, page: Page) -> Response:
    """The tasks running at the latest sample. `remaining_seconds` assumes that their present speed lasts."""
    return as_json(page.of(run.table(results.RUNNING_TASKS)))


@router.get("/api/nodes")
def nodes(run: Timeline, page: Page) -> Response:
    """Each host's load, power, cap and frequency at the latest sample."""
    return as_json(page.of(run.table(results.NODES)))


@router.get("/api/rejected")
def rejected(run: ServedRun, page: Page, for_reader: ForReader) -> Response:
    """The records that the twin set aside, among them any change that it could not apply."""
    return as_json(for_reader(page.of(run.rejected)))
