"""`shadowatt replay`."""

import shlex
from typing import Annotated

import typer

from ..console import progress_bar, show, show_findings
from ..input_options import InputOptions
from ..kafka_options import BootstrapServers, TopicPrefix
from ..options import settings_from, with_groups


@with_groups
def replay(
    workload: Annotated[
        str, typer.Argument(metavar="WORKLOAD", help="A folder in OpenDT's form, or a scheduler log.")
    ],
    bootstrap_servers: BootstrapServers,
    inputs: InputOptions,
    speed_factor: Annotated[
        float | None, typer.Option(metavar="X", help="Trace seconds a second; -1 for no pacing. Default: 10.")
    ] = None,
    topic_prefix: TopicPrefix = "",
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="A configuration file. A flag beats it.")
    ] = None,
) -> None:
    """Play a recorded datacenter into Kafka, for `shadowatt stream` or OpenDT."""
    from ...jobs.replay import prepare_replay

    settings = settings_from(inputs, config=config, speed_factor=speed_factor)
    job = prepare_replay(workload, bootstrap_servers, topic_prefix, settings)
    notes = job.inputs.notes
    if flags := job.implied_flags(settings):
        notes = [*notes, f"for the rows that backfill gives, run stream with {shlex.join(flags)}"]
    show_findings(notes, job.inputs.warnings)
    with progress_bar() as progress:
        job.run(progress)
    show(
        f"Sent {len(job.inputs.tasks):,} tasks and {len(job.inputs.readings):,} readings, and the end marker."
    )
