"""The twin on Kafka."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam

from ...config.settings import Settings
from ...formats.run.reader import Run
from ...live.intake.live_site import LiveSite
from ...live.kafka.broker import Broker
from ...live.kafka.publications import OUTPUT_ROLES
from ...transforms import publish_kafka
from ...transforms._runtime.gauges import ReportGauges
from ...transforms.publish_kafka import PublishKafka
from ...transforms.read_kafka import ReadKafka
from ...transforms.twin import RunTwin
from ..runners.beam_options import is_in_process
from .options import Config, resolve_settings
from .remote_inputs import configure_storage, for_workers
from .stream_monitor import OnPulse
from .stream_plan import plan_sites
from .streaming import checked_sites, opened, run_stream, site_runs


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
    broker = Broker(bootstrap_servers, settings.kafka)
    planned = plan_sites(out, topic_prefix, os.fspath(carbon_dir) if carbon_dir else None, settings)
    planned = checked_sites(planned, settings, overwrite)
    broker.create_topics(
        settings.kafka.topic(role, site.live.topic_prefix) for site in planned for role in OUTPUT_ROLES
    )
    sim_topics = {
        site.live.name: settings.kafka.topic("sim_topology", site.live.topic_prefix).name for site in planned
    }
    ends = broker.end_offsets(sim_topics.values())
    origin = {"bootstrap_servers": bootstrap_servers}
    with opened(planned, settings, out, overwrite, origin, is_in_process(beam_options)) as (runs, sites):
        sites = [replace(site, sim_topology_ends=ends.get(sim_topics[site.name], {})) for site in sites]
        run_stream(Stream(sites, broker, settings, out, exit_at_end), beam_options, on_pulse)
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
        runs = site_runs(self.sites, self.settings, publish_kafka.STEP)
        source = ReadKafka(self.sites, self.broker, self.settings, self.out, self.exit_at_end, **reading)
        twin: Any = pipeline | source | RunTwin(runs)
        prefixes = {site.name: site.topic_prefix for site in self.sites}
        _ = twin.outcomes | PublishKafka(runs, self.broker, prefixes, self.out)
        _ = twin.outcomes | ReportGauges(twin.comparisons)
