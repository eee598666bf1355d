"""`shadowatt check`."""

from typing import Annotated, Any

import typer

from ..console import show, show_findings
from ..options import INPUTS, SETTINGS, settings_from, with_flags


@with_flags(*SETTINGS, *INPUTS)
def check(
    workload: Annotated[
        str | None,
        typer.Argument(
            metavar="[WORKLOAD]", help="A folder in OpenDT's form, or a scheduler log. Optional with --load."
        ),
    ] = None,
    **options: Any,
) -> None:
    """Show how the files are understood, and what would spoil a run."""
    from ....formats.inputs.description import describe
    from ....formats.inputs.load import load_inputs

    understood = load_inputs(workload, settings_from(**options), needs_topology=False)
    for label, text in describe(understood):
        show(f"{label:<12}{text}")
    show()
    show_findings(understood.notes, understood.warnings)
    if not understood.warnings:
        show("No warnings.")
