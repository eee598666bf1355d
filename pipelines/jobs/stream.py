"""The twin on Kafka."""

import hashlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam

from ...config.settings import Settings
from ...formats.run.holding import holding
from ...formats.run.reader import Run
from ...formats.run.replacing import setting_aside
from ...formats.run.snapshots import Snapshots
from ...formats.run.status import Status, StopRequest, write_status
from ...formats.run.writer import check_vacant
from ...live.intake.live_site import LiveSite
from ...live.kafka.broker import Broker
from ...live.kafka.publications import OUTPUT_ROLES
from ...transforms import publish_kafka
from ...transforms._runtime.gauges import ReportGauges
from ...transforms.publish_kafka import PublishKafka
from ...transforms.read_kafka import ReadKafka
from ...transforms.twin import RunTwin, SiteRun
from ..runners.beam_options import is_in_process
from ..runners.runner import run_pipeline
from .options import Config, resolve_settings
from .remote_inputs import configure_storage, for_workers, storage_for
from .stream_monitor import OnPulse, StreamMonitor
from .stream_plan import PlannedSite, plan_sites

_DRAIN_SECONDS = (
    60  # How long a cluster gets to stop cleanly. The journal has whatever it then leaves undone.
)
_CLUSTER_TURN_SECONDS = 1.0  # Flink passes a reader's output on when its turn ends.


def stream(bootstrap_servers: str, out: str | os.PathLike[str], **options: Any) -> Run:
    """Follows one site on Kafka into a run folder, or goes on with the unfinished run that is there.

    It returns on SIGINT or SIGTERM or, with `exit_at_end=True`, after the end marker. `options` are those of
    `stream_sites`. Bad input raises InputError.
    """
    return next(iter(stream_sites(bootstrap_servers, out, **options).values()))


def stream_sites(
    bootstrap_servers: str,
    out: str | os.PathLike[str],
    *,
    topic_prefix: str = "",
    exit_at_end: bool = False,
    carbon_dir: str | os.PathLike[str] | None = None,
    config: Config = None,
    overwrite: bool = False,
    beam_options: Sequence[str] = (),
    on_pulse: OnPulse = lambda pulses: None,
    **options: Any,
) -> dict[str, Run]:
    """`stream` for all the `sites` of the configuration in one pipeline, each in `out/<its name>`.

    `options` are the command's flags, such as `window_minutes=60`.
    """
    settings, out = resolve_settings(config, **options), for_workers(os.fspath(out))
    configure_storage(beam_options)
    broker, storage = Broker(bootstrap_servers, settings.kafka), storage_for(out)
    planned = plan_sites(out, topic_prefix, os.fspath(carbon_dir) if carbon_dir else None, settings)
    earlier = _check_folders(planned, settings, overwrite)
    planned = [site if run else site.beginning(settings) for site, run in zip(planned, earlier, strict=True)]
    broker.create_topics(
        settings.kafka.topic(role, site.live.topic_prefix) for site in planned for role in OUTPUT_ROLES
    )
    sim_topics = {
        site.live.name: settings.kafka.topic("sim_topology", site.live.topic_prefix).name for site in planned
    }
    ends = broker.end_offsets(sim_topics.values())
    with ExitStack() as held:
        folders = [site.live.folder for site in planned]
        held.enter_context(holding([out, *folders], storage, is_in_process(beam_options)))
        earlier = _check_folders(planned, settings, overwrite)  # Another stream may have just ended.
        planned = [site.replacing(storage) if overwrite else site for site in planned]
        for folder, run in zip(folders, earlier, strict=True):
            if run is None:
                held.enter_context(setting_aside(folder, storage))
        runs = {
            site.live.name: site.open_run(run, settings, bootstrap_servers, storage)
            for site, run in zip(planned, earlier, strict=True)
        }
        sites = [
            _resumed(site.live, ends.get(sim_topics[name], {}))
            for site, (name, run) in zip(planned, runs.items(), strict=True)
            if not run.metadata["finished"]
        ]
        _run(Stream(sites, broker, settings, out, exit_at_end), beam_options, on_pulse)
    return runs


@dataclass(frozen=True)
class Stream:
    """The streaming pipeline, for sites whose run folders are open."""

    sites: Sequence[LiveSite]
    broker: Broker
    settings: Settings
    out: str
    exit_at_end: bool = False

    def build(self, pipeline: beam.Pipeline, **reading: Any) -> None:
        runs = {
            site.name: SiteRun(
                site.folder,
                self.settings,
                resume_from=site.first_sequence - 1 if site.first_sequence else None,
                further_steps=(publish_kafka.STEP,),
            )
            for site in self.sites
        }
        source = ReadKafka(self.sites, self.broker, self.settings, self.out, self.exit_at_end, **reading)
        twin: Any = pipeline | source | RunTwin(runs)
        prefixes = {site.name: site.topic_prefix for site in self.sites}
        _ = twin.outcomes | PublishKafka(runs, self.broker, prefixes, self.out)
        _ = twin.outcomes | ReportGauges(twin.comparisons)


def _check_folders(planned: list[PlannedSite], settings: Settings, overwrite: bool) -> list[Run | None]:
    storage = storage_for(planned[0].live.folder)
    earlier = [site.check_folder(settings, storage, overwrite) for site in planned]
    if all(run and run.metadata["finished"] for run in earlier):
        check_vacant(planned[0].live.folder, storage)
    return earlier


def _resumed(site: LiveSite, sim_topology_ends: dict[int, int]) -> LiveSite:
    saved = Snapshots(site.folder, storage_for(site.folder)).newest_complete()
    return replace(
        site, first_sequence=0 if saved is None else saved + 1, sim_topology_ends=sim_topology_ends
    )


def _run(job: Stream, beam_options: Sequence[str], on_pulse: OnPulse) -> None:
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
