"""The web service for one run folder."""

import os
from contextlib import suppress
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi_offline import FastAPIOffline

from ..formats.run.damage import DamagedFile
from ..formats.run.reader import Run
from ..live.kafka.broker import Broker
from ..models.errors import InputError
from .api import changes, joulie, metrics, opendt, twin
from .guard import Access, Guard
from .page import live_page
from .plotly_script import plotly_script

_DESCRIPTION = """Reads a twin's run folder, and sends changes to its stream through Kafka.

Times are UTC. Units are W, J, g and gCO2/kWh, errors are in percent, and unknown is null."""


def create_app(
    folder: str | os.PathLike[str], access: Access | None = None, bootstrap_servers: str | None = None
) -> FastAPI:
    """`bootstrap_servers` replaces the address that the run's stream recorded."""
    app = FastAPIOffline(
        title="Shadowatt",
        version=version("shadowatt"),
        description=_DESCRIPTION,
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None},  # It would send the schema to swagger.io.
    )
    app.state.run = Run(folder)
    with suppress(DamagedFile):  # /health then names it.
        twin.opening_lines(app.state.run)  # So that no request waits for these, or for Arrow to load.
    app.state.bootstrap_servers = bootstrap_servers and Broker(bootstrap_servers).bootstrap_servers
    for module in (opendt, twin, changes, joulie, metrics):
        app.include_router(module.router)
    app.get("/", include_in_schema=False)(lambda: HTMLResponse(live_page()))
    app.get("/static/plotly.min.js", include_in_schema=False)(
        lambda: Response(plotly_script(), media_type="text/javascript")
    )
    app.add_middleware(Guard, access=access or Access())
    app.exception_handler(RequestValidationError)(_invalid_request)
    app.exception_handler(InputError)(_bad_input)
    app.exception_handler(DamagedFile)(_damaged_file)
    app.exception_handler(FileNotFoundError)(_missing_file)
    return app


def _invalid_request(_: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's answer, less the input that it repeats, which may be megabytes or an infinite number."""
    findings = [
        {"type": found["type"], "loc": found["loc"], "msg": found["msg"].removeprefix("Value error, ")}
        for found in error.errors()[:20]
    ]
    return JSONResponse({"detail": findings}, 422)


def _bad_input(_: Request, error: InputError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 422)


def _damaged_file(_: Request, error: DamagedFile) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 503)


def _missing_file(_: Request, error: FileNotFoundError) -> JSONResponse:
    name = os.path.basename(error.filename or "")
    return JSONResponse(
        {"detail": f"the run folder has lost {name}; it was removed, or is being replaced"}, 503
    )
