"""Shadowatt beside OpenDC, on the same input."""

import json
import statistics
import timeit
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from shadowatt.config import Settings
from shadowatt.formats import load_inputs
from shadowatt.formats.inputs.workload.writer import write_workload
from shadowatt.formats.opendc.history import Moment
from shadowatt.formats.opendc.inputs import EXPERIMENT_PATH, input_files
from shadowatt.formats.opendc.translation import translate

from .in_process import outcomes
from .measure import backfill_command, median_costs, show_costs, show_target
from .workloads import long_queue

_AS_OPENDT = ["powerSource", "host", "task", "service"]
_OPENDT_EXPORT_MS = 150_000
_FULL, _POWER_ONLY = "OpenDC as OpenDT calls it", "OpenDC, power only"


def week(workload: str, runner: str | None, scratch: str, repeats: int) -> None:
    """A week with the default settings, and the simulator alone on it."""
    commands = {
        "Shadowatt": backfill_command(workload, scratch),
        "Shadowatt, calibration off": backfill_command(workload, scratch, "--calibration", "off"),
    }
    if runner:
        commands[_FULL] = _opendc_command(runner, workload, f"{scratch}/full", _AS_OPENDT)
        commands[_POWER_ONLY] = _opendc_command(runner, workload, f"{scratch}/power", ["powerSource"])
    costs = median_costs(commands, repeats)
    inputs = load_inputs(workload, Settings().with_options(calibration="off"))
    alone_s = statistics.median(timeit.repeat(lambda: list(outcomes(inputs)), number=1, repeat=repeats + 2))
    show_costs(costs)
    print(f"  {'The simulator alone, in process':<44}{alone_s:8.2f} s")
    ours = costs["Shadowatt"]
    show_target("MB of memory", ours.memory_mb, most=600)
    show_target(
        "Seconds that calibration adds", ours.wall_s - costs["Shadowatt, calibration off"].wall_s, most=1
    )
    if runner:
        show_target("Times faster than OpenDC", costs[_FULL].wall_s / ours.wall_s, least=4)
        show_target("The simulator alone, times faster", costs[_POWER_ONLY].wall_s / alone_s, least=30)


def queue(runner: str | None, scratch: str, repeats: int) -> None:
    """100,000 short tasks on 100 hosts."""
    workload = f"{scratch}/queue"
    write_workload(workload, long_queue())
    commands = {"Shadowatt": backfill_command(workload, scratch)}
    if runner:
        commands[_FULL] = _opendc_command(runner, workload, f"{scratch}/full", _AS_OPENDT)
        commands[_POWER_ONLY] = _opendc_command(runner, workload, f"{scratch}/power", ["powerSource"])
    costs = median_costs(commands, repeats)
    show_costs(costs)
    for name in (_FULL, _POWER_ONLY) if runner else ():
        show_target(f"Times faster than {name}", costs[name].wall_s / costs["Shadowatt"].wall_s, least=8)


def _opendc_command(runner: str, workload: str, folder: str, exports: list[str]) -> list[str]:
    inputs = load_inputs(workload, Settings())
    experiment = translate(
        Moment(1, 0, inputs.tasks, inputs.site, None, False, 0), inputs.settings.twin_spec()
    )
    files = input_files(experiment, "benchmark", _OPENDT_EXPORT_MS)
    files[EXPERIMENT_PATH]["exportModels"][0]["filesToExport"] = exports
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pa.Table):
            pq.write_table(content, path)
        else:
            path.write_text(json.dumps(content))
    return ["env", "-C", folder, str(Path(runner).resolve()), "--experiment-path", EXPERIMENT_PATH]
