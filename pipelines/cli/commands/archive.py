"""`shadowatt archive`."""

from typing import Annotated

import typer

from ..console import show, show_findings, showing_log


def archive(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run folder, backfilled or streamed.")],
    window: Annotated[int, typer.Option(metavar="N", help="The window, counted from 1.")],
) -> None:
    """Write one window as an experiment that OpenDC runs, with the twin's results in OpenDC's columns."""
    from ...jobs import archive as archive_job

    with showing_log():
        written = archive_job.archive(run, window)
    show_findings(written.metadata["notes"], [])
    show(f"{'Archive':<10}{written.folder} ({written.metadata['task_count']:,} tasks)")
    show(f"{'OpenDC':<10}in that folder, run {written.metadata['command']}")
