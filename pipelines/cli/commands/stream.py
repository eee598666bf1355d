"""`shadowatt stream`."""

import signal
from typing import Annotated, Any

import typer

from ..console import show, showing_log
from ..digest import show_summary
from ..kafka_options import BootstrapServers, TopicPrefix
from ..options import LIKE_A_LOG, SETTINGS, settings_from, with_flags


@with_flags(
    *SETTINGS, "carbon", "price", "price_column", "pue", "timezone", "learned_from", "keep_days", *LIKE_A_LOG
)
def stream(
    context: typer.Context,
    bootstrap_servers: BootstrapServers,
    out: Annotated[str, typer.Option(metavar="RUN", help="The run folder. An unfinished run goes on.")],
    topic_prefix: TopicPrefix = "",
    exit_at_end: Annotated[
        bool, typer.Option("--exit-at-end", help="Stop after replay's end marker.")
    ] = False,
    topology: Annotated[
        str | None, typer.Option(metavar="FILE", help="The hardware, until dc.topology gives another.")
    ] = None,
    carbon_dir: Annotated[
        str | None, typer.Option(metavar="DIR", help="The folder of the carbon traces that messages name.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run in --out.")] = False,
    **options: Any,
) -> None:
    """Follow a datacenter live on Kafka. Ctrl-C stops it, and the same command goes on from there.

    Whatever follows `--` goes to Beam, as in `-- --runner=FlinkRunner`.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from ...jobs.stream import stream_sites
        from ..status_line import status_line

        with showing_log(), status_line() as on_pulse:
            runs = stream_sites(
                bootstrap_servers,
                out,
                topic_prefix=topic_prefix,
                exit_at_end=exit_at_end,
                carbon_dir=carbon_dir,
                config=settings_from(topology=topology, **options),
                overwrite=overwrite,
                beam_options=context.obj,
                on_pulse=on_pulse,
            )
    except KeyboardInterrupt:
        show("Stopped. The same command goes on from here.")
        return
    for name, run in runs.items():
        if len(runs) > 1:
            show(f"\n== {name}")
        show_summary(run)
    if not all(run.metadata["finished"] for run in runs.values()):
        show("Stopped. The same command goes on from here.")
