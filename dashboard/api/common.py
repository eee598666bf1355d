"""The parameters that several routes take, and their answer."""

import os
import re
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Request, Response
from pydantic import BeforeValidator
from pydantic_core import to_json

from ...formats.run.reader import Run
from ...formats.run.replacing import is_unsettled
from ...formats.storage import LOCAL, is_remote
from ...models.errors import InputError
from ...models.inputs.records import Time
from ...models.outputs import results
from ...models.site.topology import Topology
from ...models.units import to_ms
from ..columns import Period
from ..parts.site import read_topologies
from ..privacy import Redactor

_NO_RESULTS = "there are no results yet: the twin has not closed its first window"


def _served_run(request: Request) -> Run:
    """A server may start before the stream that makes its folder."""
    state = request.app.state
    if state.run is None:
        if is_awaited(state.folder):
            raise HTTPException(503, f"waiting for a run to begin in {state.folder}", {"Retry-After": "1"})
        try:
            state.run = Run(state.folder)
        except InputError as error:
            raise HTTPException(503, str(error)) from None
    return state.run


def is_awaited(folder: str) -> bool:
    """Whether the folder is yet to be made, or holds only the hidden files with which a run begins."""
    if not os.path.isdir(folder):
        return not (os.path.exists(folder) or is_remote(folder))
    return not LOCAL.names(folder) and not is_unsettled(folder, LOCAL)


ServedRun = Annotated[Run, Depends(_served_run)]


def _shows_names(request: Request) -> bool:
    return request.app.state.access.shows_names(request.headers)


ShowsNames = Annotated[bool, Depends(_shows_names)]


def _for_reader(run: ServedRun, shows_names: ShowsNames) -> Callable[[Any], Any]:
    """Gives a document as this reader may see it."""
    return lambda document: document if shows_names else Redactor(run)(document)


ForReader = Annotated[Callable[[Any], Any], Depends(_for_reader)]


def _timeline(
    run: ServedRun,
    scenario: Annotated[
        str | None, Query(description="A scenario's name, in place of the twin itself.")
    ] = None,
) -> Run:
    timeline = run if scenario is None else run.scenario(scenario)
    if not run.storage.exists(f"{timeline.folder}/{results.SIMULATOR_TOTALS}"):
        raise HTTPException(404, _NO_RESULTS)
    return timeline


def restore_plus(text: str) -> str:
    """In a URL, the unescaped `+` of a zone arrives as a space."""
    return re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text)


_QueryTime = Annotated[Time, BeforeValidator(restore_plus)]


def _period(
    start_time: Annotated[
        _QueryTime | None, Query(description="ISO 8601, included. UTC if it has no zone.")
    ] = None,
    end_time: Annotated[_QueryTime | None, Query(description="The same, for the end.")] = None,
) -> Period:
    if start_time and end_time and end_time < start_time:
        raise InputError(f"end_time ({end_time.isoformat()}) is before start_time ({start_time.isoformat()})")
    return Period(start_time and to_ms(start_time), end_time and to_ms(end_time))


Timeline = Annotated[Run, Depends(_timeline)]
AskedPeriod = Annotated[Period, Depends(_period)]


def topologies_of(run: Run) -> tuple[Topology, Topology]:
    """As configured and as calibrated."""
    if (topologies := read_topologies(run)) is None:
        raise HTTPException(404, _NO_RESULTS)
    return topologies


def as_json(document: Any) -> Response:
    """Spares FastAPI a walk through every value in Python. NaN becomes null."""
    return Response(to_json(document, inf_nan_mode="null"), media_type="application/json")
