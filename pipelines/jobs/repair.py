"""Mending a run folder whose files are cut, corrupt or gone."""

import os

from ...dashboard.report import write_report
from ...formats.run.contents import SETTINGS, own_files
from ...formats.run.damage import RESTORE, DamagedFile
from ...formats.run.headers import mend_header, read_spare
from ...formats.run.holding import holding
from ...formats.run.journal import Journal
from ...formats.run.reader import Run
from ...formats.run.recovery import diagnose, mend_state
from ...formats.run.replacing import is_unsettled, staging
from ...formats.run.status import Status, write_status
from ...formats.run.writer import upgrade_run, write_summary
from ...models.calibration.calibrator import Calibrator
from ...models.errors import InputError
from .backfill import PathLike, PreparedRun, complete_run, simulate_runs
from .options import resolve_settings
from .progress import Progress, unseen
from .remote_inputs import storage_for


def repair(
    folder: PathLike, *, calibrator: Calibrator | None = None, progress: Progress = unseen
) -> list[str]:
    """Checks every file of a run, mends those that are damaged, and gives their paths within it.

    Rows are made anew from the journal. A run that was made with a `calibrator` then needs the same one.
    """
    folder = os.fspath(folder).rstrip("/")
    storage = storage_for(folder)
    if not is_unsettled(folder, storage):
        Run(folder, storage)  # Refuses a folder that is no run's, before a lock is left in it.
    with holding([folder], storage):
        run = Run(folder, storage)
        diagnosis = diagnose(run)
        lost = diagnosis.of_kind("journal")
        if diagnosis.needs_rows and lost:
            raise DamagedFile(lost[0].message)
        if diagnosis.needs_rows:
            Journal(folder, storage).require()
        if diagnosis.of_kind("status"):
            write_status(folder, Status(state="finished" if run.metadata["finished"] else "stopped"), storage)
        mend_state(run, diagnosis)
        if diagnosis.needs_rows:
            _make_rows_anew(run, calibrator, progress)
        elif diagnosis.of_kind("digest"):
            write_summary(run)
            write_report(folder, storage)
    if lost:
        raise DamagedFile(lost[0].message)
    return [each.path for each in diagnosis.damage]


def _make_rows_anew(run: Run, calibrator: Calibrator | None, progress: Progress) -> None:
    storage, entries = run.storage, len(Journal(run.root, run.storage))
    is_final = bool(entries) and next(Journal(run.root, storage).read(entries - 1)).final
    if not is_final and (run.metadata["finished"] or "stream" not in run.metadata):
        raise InputError(f"{run.root}/journal lacks the end of the input; {RESTORE}")
    with staging(run.root, storage) as folder:
        for path, kind in own_files(run.root, storage).items():
            if kind in ("header", "journal", "status", "archive"):
                storage.write(f"{folder}/{path}", storage.read(f"{run.root}/{path}"))
        if read_spare(folder, SETTINGS, storage):  # The user may have edited the file for another run.
            mend_header(folder, SETTINGS, storage)
        anew = Run(folder, storage)
        upgrade_run(anew)
        settings = resolve_settings(anew.settings, calibrator=calibrator)
        simulate_runs({"site": PreparedRun(anew, settings, None)}, (), progress)
        storage.delete(f"{folder}/state")  # A stream's snapshots need its Kafka sink too.
        if is_final:
            complete_run(anew)
        else:
            write_summary(anew)
    progress("Done", 1)
