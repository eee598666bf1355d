"""Going on with a stream's run: once it is whole, and with the settings that its state was made under."""

from typing import Any

from ...config.kafka import ROLES
from ...config.settings import Settings
from ...models.errors import InputError
from ...models.outputs import results
from ..storage import Storage
from .contents import METADATA
from .damage import DamagedFile
from .headers import write_metadata, write_settings
from .journal import Journal
from .reader import Run
from .recovery import recover
from .writer import upgrade_run

_FREE_TO_CHANGE = ("archive_every", "max_parallel_workers")  # These decide no row.


def streamed_run(folder: str, storage: Storage) -> Run | None:
    """The run that a stream began in this folder."""
    try:
        run = Run(folder, storage) if storage.exists(f"{folder}/{METADATA}") else None
    except DamagedFile:  # `check_vacant` then names the file, unless the run is to be replaced.
        return None
    return run if run and "stream" in run.metadata else None


def has_input(run: Run) -> bool:
    has_results = run.storage.exists(f"{run.folder}/{results.SIMULATOR_TOTALS}")
    return has_results or len(Journal(run.folder, run.storage)) > 0


def resume_run(run: Run, settings: Settings, metadata: dict[str, Any]) -> None:
    """Mends the folder, brings it to today's format, and records the present launch."""
    needs_all_input = bool(settings.services.simulator.archive_every)
    lost = [] if run.metadata["finished"] else recover(run, needs_all_input)
    upgrade_run(run)
    write_metadata(run.folder, run.metadata | metadata | {"lost": [each.path for each in lost]}, run.storage)
    write_settings(run.folder, settings, run.storage)


def check_fit(run: Run, settings: Settings, topic_prefix: str) -> None:
    before = _deciding(run.settings, run.metadata["stream"]["topic_prefix"])
    for key, value in _deciding(settings, topic_prefix).items():
        if value != before[key]:
            raise InputError(
                f"{run.folder} was streamed with {key} = {before[key]!r}, so its saved state does not fit "
                f"{value!r}; restore that setting, or start a new run in another --out"
            )


def _deciding(settings: Settings, topic_prefix: str) -> dict[str, Any]:
    """The settings that a run cannot change on its way, by their keys in the configuration file."""
    rules = settings.twin_spec().rules
    services = settings.with_options(policy=rules.policy, queueing=rules.queueing).in_force()["services"]
    return {
        f"services.{section}.{key}": value
        for section in ("simulator", "calibrator")
        for key, value in services[section].items()
        if key not in _FREE_TO_CHANGE
    } | {f"the {role} topic": settings.kafka.topic(role, topic_prefix).name for role in ROLES}
