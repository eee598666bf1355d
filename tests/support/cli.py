"""Running the `shadowatt` command."""

import contextlib
import io
import sys
from typing import NamedTuple

from shadowatt.pipelines.cli.app import main

COMMAND = [sys.executable, "-m", "shadowatt.pipelines"]  # For a test that needs a process of its own.


class Result(NamedTuple):
    status: int
    out: str
    err: str


def shadowatt(*arguments):
    """Runs the command in this process."""
    out, err = io.StringIO(), io.StringIO()
    status = 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code or 0
    return Result(status, out.getvalue(), err.getvalue())
