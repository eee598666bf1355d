"""The twin on recorded files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...config.settings import Settings
from ...dashboard.report import write_report
from ...formats.inputs.batches import batch_arrivals
from ...formats.inputs.extent import Extent
from ...formats.inputs.load import Inputs
from ...formats.inputs.workload.folder import Workload
from ...formats.run.journal import Journal
from ...formats.run.reader import METADATA, Run
from ...formats.run.writer import check_vacant, create_run, finish_run
from ...models.errors import InputError
from ...models.units import to_ms
from .options import Config, resolve_settings
from .progress import Progress, following, unseen
from .remote_inputs import configure_storage, fetch_inputs, for_workers, storage_for

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class _Prepared:
    run: Run
    settings: Settings
    span_ms: tuple[int, int]  # If no task waits.


def backfill(
    workload: Workload = None,
    out: PathLike = "",
    *,
    config: Config = None,
    overwrite: bool = False,
    beam_options: Sequence[str] = (),
    progress: Progress = unseen,
    **options: Any,
) -> Run:
    """Simulates, scores and calibrates one site, and writes its run folder.

    `options` are the command's flags, such as `window_minutes=60`. The workload, `power`, `load` and `carbon`
    may be DataFrames or Arrow tables, `topology` a dict, and `scenarios` a list. Bad input raises InputError.
    """
    settings = resolve_settings(config, **options)
    (run,) = backfill_sites(
        [workload], out, config=settings, overwrite=overwrite, beam_options=beam_options, progress=progress
    ).values()
    return run


def backfill_sites(
    workloads: Sequence[Workload],
    out: PathLike,
    *,
    config: Config = None,
    overwrite: bool = False,
    beam_options: Sequence[str] = (),
    progress: Progress = unseen,
    **options: Any,
) -> dict[str, Run]:
    """`backfill` for any number of sites in one pipeline. With several, each run is in `out/<its name>`."""
    settings, out = resolve_settings(config, **options), os.fspath(out).rstrip("/")
    if not (out and workloads):
        raise InputError("a backfill needs a workload, and a folder for --out")
    if beam_options:
        from ..runners.beam_options import is_in_process

        is_in_process(beam_options)  # Refuses a misspelt option, before a finished run is cleared.
        configure_storage(beam_options)
    if len(workloads) == 1:
        check_vacant(out, storage_for(out), overwrite)
    elif storage_for(out).exists(f"{out}/{METADATA}"):
        raise InputError(f"{out} holds one site's run; choose another --out for several sites")
    sites = _read_sites(workloads, settings)
    folders = {name: f"{out}/{name}" if len(sites) > 1 else out for name in sites}
    for folder in folders.values():
        check_vacant(folder, storage_for(folder), overwrite)
    prepared = {name: _prepare(sites.pop(name), folder, overwrite) for name, folder in folders.items()}
    return _run(prepared, beam_options, progress)


def backfill_inputs(inputs: Inputs, out: str, overwrite: bool, progress: Progress) -> Run:
    """`backfill` for inputs that are already read."""
    return _run({inputs.name: _prepare(inputs, out, overwrite)}, (), progress)[inputs.name]


def prepare_run(
    workload: Workload, out: PathLike, *, config: Config = None, overwrite: bool = False, **options: Any
) -> Run:
    """Reads a workload into a new run folder, for `ReadFiles` in a pipeline of your own."""
    inputs = fetch_inputs(workload, resolve_settings(config, **options))
    return _prepare(inputs, os.fspath(out), overwrite).run


def complete_run(run: Run) -> None:
    """Writes the summary and the report of a run whose pipeline has ended, and marks it as finished."""
    finish_run(run)
    write_report(run.folder, run.storage)


def _read_sites(workloads: Sequence[Workload], settings: Settings) -> dict[str, Inputs]:
    sites: dict[str, Inputs] = {}
    for workload in workloads:
        inputs = fetch_inputs(workload, settings)
        if inputs.name.lower() in map(str.lower, sites):
            raise InputError(
                f"{inputs.files.get('workload')}: two workloads are named {inputs.name}; rename one of them"
            )
        sites[inputs.name] = inputs
    return sites


def _prepare(inputs: Inputs, folder: str, overwrite: bool) -> _Prepared:
    metadata = {
        "name": inputs.name,
        "inputs": inputs.files,
        "facts": inputs.facts,
        "notes": inputs.notes,
        "warnings": inputs.warnings,
    }
    run = create_run(folder, inputs.settings, metadata, storage_for(folder), overwrite)
    journal = Journal(run.folder, run.storage)
    for arrivals in batch_arrivals(inputs):
        journal.append(arrivals)
    simulator = inputs.settings.services.simulator
    begin_ms, end_ms = Extent.of(inputs.tasks).span_ms
    span_ms = (
        to_ms(simulator.start) if simulator.start else begin_ms,
        to_ms(simulator.end) if simulator.end else end_ms,
    )
    return _Prepared(run, inputs.settings, span_ms)


def _run(sites: dict[str, _Prepared], beam_options: Sequence[str], progress: Progress) -> dict[str, Run]:
    progress("Starting", 0)
    from ...transforms.read_files import ReadFiles
    from ...transforms.twin import RunTwin, SiteRun
    from ..runners.runner import run_pipeline

    runs = {name: SiteRun(for_workers(site.run.folder), site.settings) for name, site in sites.items()}
    with following({name: site.span_ms for name, site in sites.items()}, progress):
        run_pipeline(lambda pipeline: pipeline | ReadFiles(runs) | RunTwin(runs), beam_options)
    for site in sites.values():
        complete_run(site.run)
    progress("Done", 1)
    return {name: site.run for name, site in sites.items()}
