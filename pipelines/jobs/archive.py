"""An OpenDC archive of one window of a run."""

import os

from ...formats.opendc import Archive, moments, write_archive
from ...formats.run.contents import own_files, remove_files
from ...formats.run.journal import Journal
from ...formats.run.reader import Run
from ...models.calibration.calibrator import Calibrator
from ...models.errors import InputError
from ...models.outputs import results
from ...models.windowing.time_grid import TimeGrid
from .remote_inputs import storage_for


def archive(folder: str | os.PathLike[str], window: int, *, calibrator: Calibrator | None = None) -> Archive:
    """Writes `simulator/opendc/run_<window>/` from the run's journal, which it simulates again.

    A run that was made with a `calibrator` needs the same one, as it was at the start.
    """
    run = Run(folder, storage_for(os.fspath(folder)))
    identity = _identity(run)
    spec, totals = (
        run.settings.with_options(calibrator=calibrator).twin_spec(),
        run.document(results.SIMULATOR_TOTALS),
    )
    if not totals:
        raise InputError(f"{run.root} has not closed a window yet")
    last = TimeGrid(totals["start_ms"], spec.window_ms, spec.sample_ms).window_of(totals["end_ms"])
    if not 1 <= window <= last:
        raise InputError(f"--window {window}: {run.root} has windows 1 to {last:,}")
    moment = next(moments(Journal(run.root, run.storage).read(), spec, [window]), None)
    if moment is None:
        raise InputError(f"{run.root}/journal ends before window {window}; restore the folder's files")
    written = write_archive(run.root, moment, spec, run.storage)
    if _identity(run) != identity:  # It takes no hold of the folder, so that a live stream can be archived.
        prefix = written.folder.removeprefix(f"{run.root}/") + "/"
        files = own_files(run.root, run.storage)
        remove_files(run.root, [path for path in files if path.startswith(prefix)], run.storage)
        raise InputError(f"{run.root} was replaced by another run meanwhile; give the command again")
    return written


def _identity(run: Run) -> tuple[str | None, str] | None:
    try:
        metadata = run.metadata
    except FileNotFoundError:
        return None
    return metadata.get("id"), metadata["created_at"]
