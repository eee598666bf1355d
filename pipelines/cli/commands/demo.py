"""`shadowatt demo`."""

from typing import Annotated

import typer

from ..console import progress_bar, show, showing_log
from ..digest import show_summary


def demo(
    out: Annotated[
        str | None, typer.Option(metavar="RUN", help="The run folder. Default: runs/demo.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a finished run.")] = False,
) -> None:
    """Run the twin on a synthetic week, with five what-if scenarios."""
    from ...jobs import demo as demo_job

    with showing_log(), progress_bar() as progress:
        run = demo_job.demo(out, overwrite=overwrite, progress=progress)
    show_summary(run)
    show(f"{'Inputs':<10}{run.folder}/{demo_job.INPUTS} (synthetic)")
    show(f"{'Next':<10}shadowatt serve {run.folder}")
