"""The twin on a synthetic week, so that it can be tried without any data."""

import os
from dataclasses import replace

import yaml

from ...config.settings import Settings
from ...formats.inputs.load import Inputs
from ...formats.inputs.workload.writer import write_workload
from ...formats.run.contents import METADATA
from ...formats.run.holding import holding
from ...formats.run.reader import Run
from ...formats.run.writer import check_vacant
from ...formats.storage import LOCAL, Storage
from ...models.twin import synthetic
from .backfill import PathLike, backfill_inputs
from .progress import Progress, unseen
from .remote_inputs import fetch_inputs, storage_for

DEFAULT_OUT = "runs/demo"
INPUTS = "synthetic-week"  # A workload folder within the run's, as an example of the formats.

_NOTE = "this week is synthetic: Shadowatt generated its workload, its meter and its grid"
_SCENARIOS = [
    {"name": "fewer-hosts", "scale": {"count": 0.8}},
    {"name": "cap-330", "hosts": ["thin", "fat"], "set": {"frequencyControl.capWatts": 330}},
    {"name": "cleaner-grid", "carbon": 56},
    {"name": "gpu-cap-250", "set": {"gpuControl.capWatts": 250}},
    {"name": "sleep", "power_down": {"idle_minutes": 10}},
]


def demo(out: PathLike | None = None, *, overwrite: bool = False, progress: Progress = unseen) -> Run:
    """Generates the week and backfills it. Without `out`, an earlier demo in `runs/demo` is replaced."""
    folder = os.fspath(out or DEFAULT_OUT).rstrip("/")
    storage = storage_for(folder)
    check_vacant(folder, storage, overwrite or out is None)  # Before a lock is left there.
    with holding([folder], storage):
        overwrite = overwrite or (out is None and _is_demo(folder))
        check_vacant(folder, storage, overwrite)
        progress("Generating", 0)
        inputs = _write_inputs(f"{folder}/{INPUTS}", storage)
        return backfill_inputs({INPUTS: inputs}, {INPUTS: folder}, overwrite, (), progress)[INPUTS]


def _write_inputs(workload: str, storage: Storage) -> Inputs:
    write_workload(workload, synthetic.generate(with_gpus=True), storage)
    scenarios = f"{workload}/scenarios.yaml"
    storage.write(scenarios, yaml.safe_dump({"scenarios": _SCENARIOS}, sort_keys=False).encode())
    inputs = fetch_inputs(workload, Settings().with_options(scenarios=scenarios))
    return replace(inputs, notes=[_NOTE, *inputs.notes], facts=inputs.facts | {"synthetic": True})


def _is_demo(folder: str) -> bool:
    return LOCAL.exists(f"{folder}/{METADATA}") and bool(
        Run(folder).metadata.get("facts", {}).get("synthetic")
    )
