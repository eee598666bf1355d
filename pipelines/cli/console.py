"""What commands print. Results go to standard output, all else to standard error, and text stays text."""

import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """Names from users' files must not be able to command the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)


def show(text: str = "") -> None:
    print(plain(text), flush=True)


def show_error(message: str) -> None:
    print(plain(f"Error: {message}"), file=sys.stderr)


def show_findings(notes: Iterable[str], warnings: Iterable[str]) -> None:
    for note in notes:
        show(f"Note: {note}")
    for warning in warnings:
        show(f"Warning: {warning}")


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar replaces `sys.stderr` while it runs, so that lines appear above it.
        print(plain(record.getMessage()), file=sys.stderr, flush=True)


@contextmanager
def showing_log() -> Iterator[None]:
    """Prints what the twin logs: alerts, warnings, and that it is compiling."""
    log, handler = logging.getLogger("shadowatt"), _Log(logging.INFO)
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives a function that takes the present stage and the share done. The bar appears at its first call."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True, soft_wrap=True), redirect_stdout=False)
    task = bar.add_task("", total=1)

    def advance(stage: str, share: float) -> None:
        bar.update(task, description=stage, completed=share)
        bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


def show_table(rows: list[list[str]]) -> None:
    """The first column stands to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        show("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
