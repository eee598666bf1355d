"""A backfill's measurements from Prometheus, as tables in place of its files."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow as pa

from ...config.settings import Settings
from ...formats.inputs.extent import Extent
from ...formats.inputs.load import Inputs
from ...live.collectors.measure import SITE, Page
from ...live.collectors.meters import Meters, check_queries
from ...models import limits
from ...models.errors import InputError
from ...models.units import SECOND_MS, to_iso, to_ms

_HEADERS = {"power": "{} power (W)", "load": "{}", "gpu_load": "{}", "gpu_power": "{} power (W)"}


def with_queries(load: Callable[[Settings], Inputs], settings: Settings, has_workload: bool) -> Inputs:
    """What `load` reads once each query's answer is given as its measure's table. A file beats a query."""
    check_queries(settings)
    queries = {
        name: query for name, query in settings.collect.queries.items() if not getattr(settings.inputs, name)
    }
    if not queries:
        return load(settings)
    begin_s, end_s = _span_s(load, settings, has_workload)
    warnings: dict[str, None] = {}
    meters = Meters(settings, begin_s, warnings.setdefault, queries)
    pages = [meters.read(end_s, time.time())]
    while meters.is_behind:
        pages.append(meters.read(end_s, time.time()))
    tables = {name: _table(name, [page[name] for page in pages if page]) for name in queries}
    if empty := [meters.measures[name] for name, table in tables.items() if table is None]:
        raise InputError(
            f"{empty[0].flag}: Prometheus has no values for {empty[0].query!r} from "
            f"{to_iso(begin_s * SECOND_MS)} to {to_iso(end_s * SECOND_MS)}; check the query, --timezone and "
            "how long it keeps its data"
        )
    as_read = {"load_unit": "fraction", "load_columns": None} if "load" in tables else {}
    if "power" in tables:
        kind = "interval" if meters.measures["power"].is_counter else "power"
        as_read |= {"power_kind": kind, "power_unit": "W", "power_columns": None, "power_time_column": None}
    queried = settings.with_options(**tables)
    names = {str(getattr(queried.inputs, name)): meters.measures[name].flag for name in tables}

    def as_asked(text: str) -> str:
        for table, flag in names.items():
            text = text.replace(table, flag)
        return text

    try:
        inputs = load(queried.model_copy(update={"inputs": queried.inputs.model_copy(update=as_read)}))
    except InputError as error:
        raise InputError(as_asked(str(error))) from None
    return replace(
        inputs,
        settings=inputs.settings.model_copy(update={"inputs": settings.inputs}),
        files=inputs.files
        | {name: f"{query} at {settings.collect.prometheus}" for name, query in queries.items()},
        notes=[*map(as_asked, inputs.notes)],
        warnings=[*warnings, *map(as_asked, inputs.warnings)],
    )


def _span_s(load: Callable[[Settings], Inputs], settings: Settings, has_workload: bool) -> tuple[int, int]:
    """From --start to --end, or else as far as the workload goes, and on to the next step."""
    simulator, step_s = settings.services.simulator, settings.collect.step_seconds
    if simulator.start and (simulator.end or not has_workload):
        span_ms = 0, round(time.time() * SECOND_MS)
    elif has_workload:
        span_ms = Extent.of(load(settings).tasks).span_ms
    else:
        raise InputError("without a WORKLOAD, --start says from when Prometheus is read")

    def seconds(stated: datetime | None, default_ms: int) -> int:
        return (to_ms(stated) if stated else default_ms) // SECOND_MS

    begin_s, end_s = seconds(simulator.start, span_ms[0]) // 60 * 60, seconds(simulator.end, span_ms[1])
    if (end_s - begin_s) // step_s > limits.MAX_SAMPLES:
        raise InputError(
            f"the span is over the limit of {limits.MAX_SAMPLES:,} steps; give --start and --end"
        )
    return begin_s, -(-end_s // step_s) * step_s


def _table(name: str, pages: Sequence[Page]) -> pa.Table | None:
    """A column for each node, named as the readers of files expect. None if there is no value at all."""
    places = {
        node: place for place, node in enumerate(sorted({node for page in pages for node in page.nodes}))
    }
    times_s = np.concatenate([np.zeros(0, np.int64), *(page.times_s for page in pages)])
    if len(places) * len(times_s) > limits.MAX_METER_VALUES:
        raise InputError(
            f"the steps times the nodes are over the limit of {limits.MAX_METER_VALUES:,}; "
            "raise --step-seconds"
        )
    values, first = np.full((len(places), len(times_s)), np.nan, np.float32), 0
    for page in pages:
        values[[places[node] for node in page.nodes], first : first + len(page.times_s)] = page.values.T
        first += len(page.times_s)
    if np.isnan(values).all():
        return None
    columns = {
        "power_draw" if node == SITE else _HEADERS[name].format(node): pa.array(row, from_pandas=True)
        for node, row in zip(places, values, strict=True)
    }
    return pa.table({"timestamp": pa.array(times_s * SECOND_MS, pa.timestamp("ms", "UTC")), **columns})
