"""`shadowatt check`."""

from typing import Annotated

import typer

from ..console import show, show_findings
from ..input_options import InputOptions
from ..options import SettingsOptions, settings_from, with_groups


@with_groups
def check(
    workload: Annotated[
        str, typer.Argument(metavar="WORKLOAD", help="A folder in OpenDT's form, or a scheduler log.")
    ],
    settings: SettingsOptions,
    inputs: InputOptions,
) -> None:
    """Show how the files are understood, and what would spoil a run."""
    from ....formats.inputs.description import describe
    from ....formats.inputs.load import load_inputs

    understood = load_inputs(workload, settings_from(settings, inputs), needs_topology=False)
    for label, text in describe(understood):
        show(f"{label:<12}{text}")
    show()
    show_findings(understood.notes, understood.warnings)
    if not understood.warnings:
        show("No warnings.")
