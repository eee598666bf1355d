"""Writing `simulator/opendc/run_<N>/`."""

import io
import json
from datetime import UTC, datetime
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ...models.errors import InputError
from ...models.inputs.tables import fragments_of, table_of
from ...models.rules import TwinSpec
from ...models.units import SECOND_MS, to_datetime
from ..storage import LOCAL, Storage
from .columns import OUTPUTS
from .history import Moment
from .inputs import EXPERIMENT_PATH, input_files
from .outputs import output_rows
from .schedule import MAX_ROWS, Schedule
from .translation import Experiment, translate

OPENDC_COMMAND = f"OpenDCExperimentRunner --experiment-path {EXPERIMENT_PATH}"


class Archive(NamedTuple):
    folder: str
    metadata: dict[str, Any]


def is_archived(folder: str, window: int, storage: Storage) -> bool:
    """The metadata is written last, so an archive without it is incomplete."""
    return storage.exists(f"{_archive_folder(folder, window)}/metadata.json")


def write_archive(folder: str, moment: Moment, spec: TwinSpec, storage: Storage = LOCAL) -> Archive:
    experiment = translate(moment, spec)
    if not len(fragments_of(experiment.tasks)[1]):
        raise InputError(
            f"no task with fragments had come by the end of window {moment.window}, and OpenDC needs one"
        )
    schedule = Schedule.of(experiment, spec.sample_ms)
    notes, interval_s = list(dict.fromkeys(experiment.notes)), schedule.interval_ms // SECOND_MS
    if schedule.interval_ms != spec.sample_ms:
        notes.append(f"rows are {interval_s:,} s apart, which keeps the tables near {MAX_ROWS:,} rows")
    target = _archive_folder(folder, moment.window)
    for path, content in input_files(experiment, f"run_{moment.window}", schedule.interval_ms).items():
        storage.write(f"{target}/{path}", _encoded(content))
    for name, data in _outputs(experiment, schedule).items():
        storage.write(f"{target}/output/{name}.parquet", data)
    metadata = {
        "run_number": moment.window,
        "simulated_time": _whole_seconds(to_datetime(moment.end_ms)),
        "last_task_time": _whole_seconds(to_datetime(experiment.tasks["release_ms"][-1].as_py())),
        "task_count": len(experiment.tasks),
        "wall_clock_time": _whole_seconds(datetime.now(UTC).replace(tzinfo=None)),
        "cached": False,
        "power_model": "calibrated" if experiment.calibrated else "configured",
        "export_interval_seconds": interval_s,
        "notes": notes,
        "command": OPENDC_COMMAND,
    }
    storage.write(f"{target}/metadata.json", _encoded(metadata))
    return Archive(target, metadata)


def _archive_folder(folder: str, window: int) -> str:
    return f"{folder}/simulator/opendc/run_{window}"


def _outputs(experiment: Experiment, schedule: Schedule) -> dict[str, bytes]:
    sinks = {name: io.BytesIO() for name in OUTPUTS}
    writers = {name: pq.ParquetWriter(sinks[name], schema) for name, schema in OUTPUTS.items()}
    for name, columns in output_rows(schedule, experiment.rules):
        writers[name].write_table(table_of(OUTPUTS[name], **columns))
    for writer in writers.values():
        writer.close()
    return {name: sink.getvalue() for name, sink in sinks.items()}


def _encoded(content: Any) -> bytes:
    if not isinstance(content, pa.Table):
        return json.dumps(content, indent=2).encode()
    sink = io.BytesIO()
    pq.write_table(content, sink)
    return sink.getvalue()


def _whole_seconds(time: datetime) -> str:
    return time.isoformat(timespec="seconds")
