"""What `stream` and `follow` share: opening their run folders, and running until they are stopped."""

import hashlib
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, Protocol

import apache_beam as beam

from ...config.settings import Settings
from ...formats.run.holding import holding
from ...formats.run.reader import Run
from ...formats.run.replacing import setting_aside
from ...formats.run.snapshots import Snapshots
from ...formats.run.status import Status, StopRequest, write_status
from ...formats.run.writer import check_vacant
from ...live.intake.live_site import LiveSite
from ...transforms.twin import SiteRun
from ..runners.beam_options import is_in_process
from ..runners.runner import run_pipeline
from .remote_inputs import storage_for
from .stream_monitor import OnPulse, StreamMonitor
from .stream_plan import PlannedSite

_DRAIN_SECONDS = 60  # For a cluster to stop cleanly. The journal has whatever it then leaves undone.
_CLUSTER_TURN_SECONDS = 1.0  # Flink passes a reader's output on when its turn ends.


class LiveJob(Protocol):
    @property
    def sites(self) -> Sequence[LiveSite]: ...
    @property
    def out(self) -> str: ...
    @property
    def exit_at_end(self) -> bool: ...

    def build(self, pipeline: beam.Pipeline, **reading: Any) -> None: ...


def checked_sites(planned: list[PlannedSite], settings: Settings, overwrite: bool) -> list[PlannedSite]:
    """Refuses what can be refused before any folder is touched."""
    earlier = _check_folders(planned, settings, overwrite)
    return [site if run else site.beginning(settings) for site, run in zip(planned, earlier, strict=True)]


@contextmanager
def opened(
    planned: list[PlannedSite],
    settings: Settings,
    out: str,
    overwrite: bool,
    origin: dict[str, Any],
    in_process: bool = True,
) -> Iterator[tuple[dict[str, Run], list[LiveSite]]]:
    """Holds the folders. Gives each site's run, and the sites that are not finished."""
    storage, folders = storage_for(out), [site.live.folder for site in planned]
    with ExitStack() as held:
        held.enter_context(holding([out, *folders], storage, in_process))
        earlier = _check_folders(planned, settings, overwrite)  # Another stream may have just ended.
        planned = [site.replacing(storage) if overwrite else site for site in planned]
        for folder, run in zip(folders, earlier, strict=True):
            if run is None:
                held.enter_context(setting_aside(folder, storage))
        runs = {
            site.live.name: site.open_run(run, settings, origin, storage)
            for site, run in zip(planned, earlier, strict=True)
        }
        yield runs, [_resumed(site.live) for site in planned if not runs[site.live.name].metadata["finished"]]


def site_runs(sites: Sequence[LiveSite], settings: Settings, *further_steps: str) -> dict[str, SiteRun]:
    return {
        site.name: SiteRun(
            site.folder,
            settings,
            resume_from=site.first_sequence - 1 if site.first_sequence else None,
            further_steps=further_steps,
        )
        for site in sites
    }


def _check_folders(planned: list[PlannedSite], settings: Settings, overwrite: bool) -> list[Run | None]:
    storage = storage_for(planned[0].live.folder)
    earlier = [site.check_folder(settings, storage, overwrite) for site in planned]
    if all(run and run.metadata["finished"] for run in earlier):
        check_vacant(planned[0].live.folder, storage)
    return earlier


def _resumed(site: LiveSite) -> LiveSite:
    saved = Snapshots(site.folder, storage_for(site.folder)).newest_complete()
    return replace(site, first_sequence=0 if saved is None else saved + 1)


def run_stream(job: LiveJob, beam_options: Sequence[str], on_pulse: OnPulse) -> None:
    storage = storage_for(job.out)
    for site in job.sites:
        write_status(site.folder, Status(), storage)
    monitor = StreamMonitor({site.name: Run(site.folder, storage) for site in job.sites}, on_pulse)
    in_process = is_in_process(beam_options)
    signals = _stopping_on_signals(StopRequest(job.out, storage), lambda: in_process or monitor.has_begun())
    with signals as asked_at, monitor.running():
        if in_process:
            run_pipeline(job.build, beam_options)
            return
        from ..runners.cluster import Streaming, parallelism

        def is_done() -> bool:
            is_overdue = bool(asked_at) and time.monotonic() > asked_at[0] + _DRAIN_SECONDS
            return monitor.has_drained(must_stop=job.exit_at_end or bool(asked_at)) or is_overdue

        shards = parallelism(beam_options)
        name = f"shadowatt-stream-{hashlib.sha256(job.out.encode()).hexdigest()[:8]}"
        run_pipeline(
            lambda pipeline: job.build(pipeline, shards=shards, turn_seconds=_CLUSTER_TURN_SECONDS),
            beam_options,
            Streaming(name, f"{job.out}/.checkpoints", is_done),
        )


@contextmanager
def _stopping_on_signals(request: StopRequest, can_drain: Callable[[], bool]) -> Iterator[list[float]]:
    """The first signal asks the reader to stop, and a second interrupts. Gives the time of the first."""
    asked_at: list[float] = []

    def stop(*_: object) -> None:
        if asked_at or not can_drain():
            raise KeyboardInterrupt
        asked_at.append(time.monotonic())
        request.make()

    request.withdraw()
    with ExitStack() as restore:
        restore.callback(request.withdraw)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(signal.signal, number, signal.signal(number, stop))
        yield asked_at
