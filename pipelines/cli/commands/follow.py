"""`shadowatt follow`."""

import signal
from typing import Annotated, Any

import typer

from ....config.collecting import POLLING_OPTIONS, PROMETHEUS_OPTIONS
from ..console import show, showing_log
from ..digest import show_summary
from ..options import LIKE_A_LOG, QUERY_UNITS, SETTINGS, settings_from, with_flags

_FILES = ("carbon", "price", "price_column", "pue", "timezone", "learned_from")


@with_flags(*PROMETHEUS_OPTIONS, *QUERY_UNITS, *POLLING_OPTIONS, "keep_days", *SETTINGS, *LIKE_A_LOG, *_FILES)
def follow(
    out: Annotated[str, typer.Option(metavar="RUN", help="The run folder. An unfinished run goes on.")],
    topology: Annotated[
        str | None, typer.Option(metavar="FILE", help="The hardware, as `init --from-slurm` writes it.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=65535, help="Serve the page here. 0 takes any free port."),
    ] = None,
    host: Annotated[str, typer.Option(help="The address on which the page is served.")] = "127.0.0.1",
    anonymous_read: Annotated[
        bool, typer.Option("--anonymous-read", help="Let anyone read the page, without its users' names.")
    ] = False,
    carbon_dir: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The folder of the carbon traces that the page may name."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run in --out.")] = False,
    **options: Any,
) -> None:
    """Follow a Slurm cluster and its Prometheus, live. Ctrl-C stops it, and the same command goes on."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from ...jobs.follow import follow
        from ..status_line import status_line

        with showing_log(), status_line() as on_pulse:
            run = follow(
                out,
                port=port,
                host=host,
                anonymous_read=anonymous_read,
                carbon_dir=carbon_dir,
                config=settings_from(topology=topology, **options),
                overwrite=overwrite,
                on_pulse=on_pulse,
                on_serving=_show_page,
            )
        show_summary(run)
        if run.metadata["finished"]:
            return
    except KeyboardInterrupt:
        pass
    show("Stopped. The same command goes on from here.")


def _show_page(url: str, token: str) -> None:
    show(f"{'Dashboard':<11}{url}")
    show(f"{'Token':<11}in {token}; the page asks for it, and scripts send `Authorization: Bearer <token>`")
