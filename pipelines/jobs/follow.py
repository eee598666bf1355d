"""The twin on Slurm and Prometheus, with no broker."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import apache_beam as beam

from ...config.settings import Settings
from ...formats.inputs.load import with_log_defaults
from ...formats.run.reader import Run
from ...formats.storage import LOCAL, is_remote, make_folder
from ...live.collectors.collector import Position, beginning, checked
from ...live.collectors.source import CollectorSource
from ...live.intake.live_site import LiveSite
from ...live.spool import Spool
from ...models.errors import InputError
from ...models.units import SECOND_MS, to_iso
from ...transforms.read_live import ReadLive
from ...transforms.twin import RunTwin
from .api_token import kept_token
from .options import Config, resolve_settings
from .page_server import PageServer
from .remote_inputs import for_workers
from .stream_monitor import OnPulse
from .stream_plan import plan_sites
from .streaming import checked_sites, opened, run_stream, site_runs

_FORECAST_HOURS = 24

log = logging.getLogger("shadowatt")


def follow(
    out: str | os.PathLike[str],
    *,
    port: int | None = None,
    host: str = "127.0.0.1",
    anonymous_read: bool = False,
    carbon_dir: str | os.PathLike[str] | None = None,
    config: Config = None,
    overwrite: bool = False,
    on_pulse: OnPulse = lambda pulses: None,
    on_serving: Callable[[str, str], object] = lambda url, token: None,
    **options: Any,
) -> Run:
    """Follows Slurm and Prometheus into a run folder, or goes on with the unfinished run that is there.

    It returns on SIGINT or SIGTERM, or at `end`. `options` are the command's flags. With a `port` it serves
    the page, and gives `on_serving` the URL and where the token is. Bad input raises InputError.
    """
    settings, out = _with_defaults(resolve_settings(config, **options)), for_workers(os.fspath(out))
    if is_remote(out):
        raise InputError("follow needs a folder on a disk for --out")
    (site,) = plan_sites(out, "", os.fspath(carbon_dir) if carbon_dir else None, settings)
    site = replace(site, command="follow")
    for warning in site.findings.warnings:
        log.warning("%s", warning)
    earlier = site.check_folder(settings, LOCAL, overwrite)
    begin = (
        Position(**earlier.metadata["stream"]["beginning"]) if earlier else beginning(settings, time.time())
    )
    if earlier and settings.collect.since:
        log.info(
            "the run began at %s and goes on; --since is for a new one", to_iso(begin.heartbeat_s * SECOND_MS)
        )
    origin = {"bootstrap_servers": None, "beginning": begin._asdict()}
    planned = checked_sites([site], settings, overwrite)
    with ExitStack() as running:
        page = None if port is None else running.enter_context(PageServer(host, port, anonymous_read))
        if not earlier:
            _make_private(Path(out))
        runs, sites = running.enter_context(opened(planned, settings, out, overwrite, origin))
        (run,) = runs.values()
        (spool := Spool.of(run)).drop_others()
        kept_token(out)  # Also without a page, since `serve` may show the run.
        if page:
            on_serving(*page.serve(out))
        run_stream(Follow(sites, CollectorSource(settings, begin, spool), settings, out), (), on_pulse)
    return run


@dataclass(frozen=True)
class Follow:
    """The streaming pipeline, for a site whose run folder is open."""

    sites: Sequence[LiveSite]
    source: CollectorSource
    settings: Settings
    out: str
    exit_at_end: bool = True

    def build(self, pipeline: beam.Pipeline, **reading: Any) -> None:
        # The collector's heartbeat comes after its readings, so there is nothing more to wait for.
        prompt = self.settings.kafka.model_copy(update={"reading_grace_seconds": 0})
        settings = self.settings.model_copy(update={"kafka": prompt})
        source = ReadLive(self.sites, self.source, settings, self.out, self.exit_at_end, **reading)
        _ = pipeline | source | RunTwin(site_runs(self.sites, self.settings))


def _with_defaults(settings: Settings) -> Settings:
    if settings.sites:
        raise InputError(
            "follow is for one site, so leave out `sites:`; `collect` and `stream` serve several"
        )
    if not settings.inputs.topology:
        raise InputError("follow needs --topology FILE; `shadowatt init --from-slurm` writes one")
    hours = settings.services.forecaster.forecast_hours
    settings = settings.with_options(forecast_hours=_FORECAST_HOURS if hours is None else hours)
    return with_log_defaults(checked(settings, log.warning))


def _make_private(folder: Path) -> None:
    """The run tells who ran what. Its owner may open it to others afterwards."""
    try:
        make_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise InputError(f"--out: {folder} cannot be made a private folder: {error.strerror}") from None
