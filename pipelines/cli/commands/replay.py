"""`shadowatt replay`."""

import shlex
from typing import Annotated, Any

import typer

from ..console import progress_bar, show, show_findings
from ..kafka_options import BootstrapServers, TopicPrefix
from ..options import INPUTS, settings_from, with_flags


@with_flags("speed_factor", *INPUTS)
def replay(
    workload: Annotated[
        str | None,
        typer.Argument(
            metavar="[WORKLOAD]", help="A folder in OpenDT's form, or a scheduler log. Optional with --load."
        ),
    ] = None,
    *,
    bootstrap_servers: BootstrapServers,
    topic_prefix: TopicPrefix = "",
    **options: Any,
) -> None:
    """Play a recorded datacenter into Kafka, for `shadowatt stream` or OpenDT."""
    from ...jobs.replay import prepare_replay

    settings = settings_from(**options)
    job = prepare_replay(workload, bootstrap_servers, topic_prefix, settings)
    notes = job.inputs.notes
    if flags := job.implied_flags(settings):
        notes = [*notes, f"for the rows that backfill gives, run stream with {shlex.join(flags)}"]
    show_findings(notes, job.inputs.warnings)
    with progress_bar() as progress:
        job.run(progress)
    inputs = job.inputs
    loads = f", with {len(inputs.loads):,} rows of loads" if len(inputs.loads) else ""
    show(
        f"Sent {len(inputs.tasks):,} tasks and {len(inputs.readings):,} readings{loads}, and the end marker."
    )
