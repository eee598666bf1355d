"""`shadowatt repair`."""

from typing import Annotated

import typer

from ..console import progress_bar, show, showing_log


def repair(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run folder that nothing is writing.")],
) -> None:
    """Check every file of a run, and mend those that are cut or corrupt from its journal."""
    from ...jobs import repair as repair_job

    with showing_log(), progress_bar() as progress:
        mended = repair_job.repair(run, progress=progress)
    for path in mended:
        show(f"{'Mended':<10}{path}")
    show(f"{run} is whole.")
