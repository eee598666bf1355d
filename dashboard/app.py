"""The web service for one run folder."""

import os
from contextlib import suppress
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi_offline import FastAPIOffline

from ..formats.run.damage import DamagedFile
from ..formats.run.reader import Run
from ..live.kafka.broker import Broker
from ..models.errors import InputError
from .api import bills, changes, joulie, metrics, opendt, page_data, twin
from .api.common import is_awaited
from .guard import Access, Guard
from .page import live_page
from .plotly_script import plotly_script

_DESCRIPTION = """Reads a twin's run folder, and sends changes to its stream through Kafka.

Times are UTC. Units are W, J, g and gCO2/kWh, errors are in percent, and unknown is null."""
_KEPT = {"Cache-Control": "max-age=31536000, immutable"}


def create_app(
    folder: str | os.PathLike[str],
    access: Access | None = None,
    bootstrap_servers: str | None = None,
    *,
    wait: bool = False,
) -> FastAPI:
    """`bootstrap_servers` replaces the address that the run's stream recorded.

    With `wait`, a folder that is absent or empty is no error: the routes answer 503 until it holds a run.
    """
    app = FastAPIOffline(
        title="Shadowatt",
        version=version("shadowatt"),
        description=_DESCRIPTION,
        servers=[{"url": "."}],
        docs_url=None,
        redoc_url=None,
        static_url="/static/docs",
    )
    app.state.folder, app.state.access = os.fspath(folder), access or Access()
    app.state.run = None if wait and is_awaited(app.state.folder) else Run(folder)
    if app.state.run:
        with suppress(DamagedFile):  # /health then names it.
            page_data.opening_lines(
                app.state.run
            )  # So that no request waits for these, or for Arrow to load.
    app.state.bootstrap_servers = bootstrap_servers and Broker(bootstrap_servers).bootstrap_servers
    for module in (opendt, twin, bills, changes, joulie, metrics, page_data):
        app.include_router(module.router)
    app.get("/docs", include_in_schema=False)(_documentation)
    app.get("/", include_in_schema=False)(lambda: HTMLResponse(live_page()))
    app.get("/static/plotly.min.js", include_in_schema=False)(
        lambda: Response(plotly_script(), headers=_KEPT, media_type="text/javascript")
    )
    app.add_middleware(Guard, access=app.state.access)
    app.exception_handler(RequestValidationError)(_invalid_request)
    app.exception_handler(InputError)(_bad_input)
    app.exception_handler(DamagedFile)(_damaged_file)
    app.exception_handler(FileNotFoundError)(_missing_file)
    return app


def _documentation() -> HTMLResponse:
    """Its addresses are relative, like the page's, so that a proxy can serve it under any path."""
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="Shadowatt's REST API",
        swagger_js_url="static/docs/swagger-ui-bundle.js",
        swagger_css_url="static/docs/swagger-ui.css",
        swagger_favicon_url="static/docs/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},  # It would send the schema to swagger.io.
    )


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
