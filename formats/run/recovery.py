"""Mending a run folder: from spare copies, from an older snapshot, or with rows made from the journal."""

import logging
import os
from typing import NamedTuple

from ...models.outputs import results
from .contents import own_files, remove_files
from .damage import REPAIR, DamagedFile
from .headers import mend_header
from .journal import Journal, Span
from .reader import Run
from .segments import Segments
from .snapshots import Snapshots
from .status import read_status
from .survey import Damage, find_damage, lost_entries
from .writer import RowWriter

log = logging.getLogger("shadowatt")


class Diagnosis(NamedTuple):
    damage: list[Damage]
    snapshot: int | None  # The newest that a stream can go on from.
    needs_rows: bool  # All must be made anew, since another version would not make just the lost ones.

    def of_kind(self, *kinds: str) -> list[Damage]:
        return [each for each in self.damage if each.kind in kinds]


def diagnose(run: Run) -> Diagnosis:
    damage = find_damage(run.root, run.storage)
    snapshot = None if run.metadata.get("finished") else _newest_sound(run, damage)
    damage += _lost_tail(run)
    kinds = {each.kind for each in damage}
    has_no_snapshot = "snapshot" in kinds and snapshot is None and not run.metadata.get("finished")
    needs_rows = bool(kinds & {"segment", "latest"}) or has_no_snapshot
    return Diagnosis(damage, None if needs_rows else snapshot, needs_rows)


def mend_state(run: Run, diagnosis: Diagnosis) -> None:
    """Mends what needs no simulation: the headers, and the snapshots, by removing the damaged ones."""
    for name in {os.path.basename(each.path) for each in diagnosis.of_kind("header")}:
        mend_header(run.root, name, run.storage)
    for snapshot in {os.path.dirname(each.path) for each in diagnosis.of_kind("snapshot")}:
        run.storage.delete(f"{run.root}/{snapshot}")


def recover(run: Run, needs_all_input: bool) -> list[Damage]:
    """Leaves a stream's folder fit to go on with. Gives the journal files that it will do without."""
    diagnosis = diagnose(run)
    lost = diagnosis.of_kind("journal")
    is_from_start = diagnosis.snapshot is None or needs_all_input
    # The last entry is always needed, since it has Kafka's offsets.
    needed = min((diagnosis.snapshot or 0) + 1, len(Journal(run.root, run.storage)) - 1)
    for each in lost:
        if is_from_start or Span.named(os.path.basename(each.path)).last >= needed:
            raise DamagedFile(each.message)
    Journal(run.root, run.storage).require(0 if is_from_start else needed)
    if diagnosis.needs_rows:
        _remove_rows(run, diagnosis)
    mend_state(run, diagnosis)
    remove_files(run.root, [each.path for each in diagnosis.of_kind("digest", "status")], run.storage)
    for each in diagnosis.damage:
        log.warning("%s/%s is damaged; %s", run.root, each.path, _outcome(each, diagnosis))
    return lost


def _remove_rows(run: Run, diagnosis: Diagnosis) -> None:
    """The snapshots go first, and the damaged files last, so that a kill leaves the same diagnosis."""
    damaged, files = {each.path for each in diagnosis.damage}, own_files(run.root, run.storage)
    paths = [path for path, kind in files.items() if kind in ("snapshot", "segment", "latest")]
    paths.sort(key=lambda path: (path in damaged, files[path] != "snapshot"))
    remove_files(run.root, paths, run.storage)


def _outcome(damage: Damage, diagnosis: Diagnosis) -> str:
    if damage.kind == "journal":
        return "the stream goes on from a later snapshot, but archives and repairs need that file"
    if damage.kind in ("header", "digest", "status"):
        return "it is made anew"
    if diagnosis.needs_rows:
        return "all rows are made anew from the journal"
    return "the stream goes on from another snapshot"


def _newest_sound(run: Run, damage: list[Damage]) -> int | None:
    """Adds what only loading shows: a state that does not decode, and a table short of what a sink wrote."""
    snapshots = Snapshots(run.root, run.storage)
    for sequence in snapshots.complete():
        folder = f"state/{sequence:010d}"
        if any(each.path.startswith(folder) for each in damage):
            continue
        try:
            states = snapshots.load_all(sequence)
        except DamagedFile as error:
            damage.append(Damage(f"{folder}/steps.json", "snapshot", str(error)))
            continue
        if not any(each.kind == "segment" for each in damage):
            for step, state in states.items():
                damage += (
                    _lost_rows(run, step.partition("/")[2], state) if isinstance(state, RowWriter) else []
                )
        return sequence
    return None


def _lost_rows(run: Run, branch: str, sink: RowWriter) -> list[Damage]:
    folder = run.branch(branch).folder
    short = [path for path, count in sink.counts.items() if len(Segments(folder, path, run.storage)) < count]
    return [
        Damage(os.path.join(branch, path), "segment", f"{folder}/{path} has lost rows; {REPAIR}")
        for path in short
    ]


def _lost_tail(run: Run) -> list[Damage]:
    """The entries that the status, a snapshot or any result has come from, after the last in the journal."""
    status, entries = read_status(run.root, run.storage), len(Journal(run.root, run.storage))
    known = [status and status.sequence, Snapshots(run.root, run.storage).newest_complete()]
    known += [0] if run.storage.exists(f"{run.root}/{results.SIMULATOR_TOTALS}") else []
    last = max((sequence for sequence in known if sequence is not None), default=-1)
    return [lost_entries(run.root, Span(entries, last).name)] if last >= entries else []
