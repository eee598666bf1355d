"""`shadowatt report`."""

from typing import Annotated

import typer

from ..console import show


def report(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run folder, finished or not.")],
    user_names: Annotated[
        bool, typer.Option("--user-names", help="Name users in the bill and in rejected records.")
    ] = False,
) -> None:
    """Write RUN/report.html, one page that needs no server and no network."""
    from ....dashboard.report import write_report
    from ...jobs.remote_inputs import storage_for

    show(write_report(run, storage_for(run), user_names=user_names))
