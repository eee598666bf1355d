"""OpenDC archives of every k-th window, written as the run goes."""

import logging
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from ..formats.opendc import is_archived, moments, write_archive
from ..formats.opendc.history import Moment, NoProfiles
from ..formats.run.journal import Journal
from ..formats.storage import Storage
from ..models.errors import InputError
from ..models.rules import TwinSpec
from ..models.scoring.comparison import Scores
from ..models.twin.twin import Outcome
from ._runtime.in_order import Runs, SiteRun
from ._runtime.storage import BeamStorage

STEP = "archives"

log = logging.getLogger("shadowatt")


@dataclass(eq=False)
class WriteArchives(beam.PTransform):
    """Takes `(site, Outcome)`, and archives the windows that a site's `archive_every` asks for."""

    runs: Runs

    def expand(self, input_or_inputs: Any) -> PCollection:
        return input_or_inputs | beam.Map(_archive, self.runs)


def _archive(keyed: tuple[str, Outcome], runs: Runs) -> None:
    site, outcome = keyed
    run, storage = runs[site], BeamStorage()
    spec = run.settings.twin_spec()
    if windows := [n for n in _due(outcome.scores, run) if not is_archived(run.folder, n, storage)]:
        try:
            for moment in moments(Journal(run.folder, storage).read(), spec, windows):
                _write(site, run.folder, moment, spec, storage)
        except NoProfiles as error:
            log.warning("%s: window %d is not archived: %s", site, windows[0], error)
    if outcome.rows.snapshot:  # There is no state, but a restart must not resume past an unwritten archive.
        run.snapshots.save(outcome.rows.sequence, STEP, None)


def _write(site: str, folder: str, moment: Moment, spec: TwinSpec, storage: Storage) -> None:
    try:
        write_archive(folder, moment, spec, storage)
    except InputError as error:
        log.warning("%s: window %d is not archived: %s", site, moment.window, error)


def _due(scores: Scores, run: SiteRun) -> range:
    every = run.settings.services.simulator.archive_every
    if not (every and scores.time_grid):
        return range(0)
    before, last = scores.time_grid.window_of(scores.begin_ms), scores.time_grid.window_of(scores.end_ms)
    return range(before - before % every + every, last + 1, every)
