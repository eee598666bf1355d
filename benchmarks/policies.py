"""The speed of EASY backfilling and of a sweep: `python -m benchmarks.policies [--surf FOLDER]`."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import yaml

from shadowatt.models import Topology
from shadowatt.models.inputs.tables import CONTROLS, rows_between, tasks_table
from shadowatt.models.rules import Queueing, Rules
from shadowatt.models.simulator import Fleet, Simulator
from shadowatt.models.site.site import Site
from shadowatt.models.units import DAY_MS, MINUTE_MS

from .measure import backfill_command, median_costs, show_costs, show_target

JOBS, NODES, CORES, BUSY = 1_000_000, 2_000, 64, 0.92


def _jobs() -> pa.Table:
    """Small jobs that share nodes, and a tail of wide ones, which keep the site busy."""
    random = np.random.default_rng(0)
    widths = random.choice([1, 2, 8, 64], JOBS, p=[0.9, 0.07, 0.028, 0.002])
    cores = np.where(widths > 1, CORES, random.choice([4, 16, CORES], JOBS))
    run_ms = np.minimum(random.lognormal(np.log(150 * MINUTE_MS), 1.1, JOBS), 2 * DAY_MS).astype(np.int64)
    span_ms = int((widths * cores * run_ms.astype(float)).sum() / (NODES * CORES * BUSY))
    job = np.repeat(np.arange(JOBS), widths)
    return tasks_table(
        task_id=np.arange(len(job)).astype(str),
        job_id=job.astype(str),
        one_per_host=widths[job] > 1,
        submission_ms=np.sort(random.integers(0, span_ms, JOBS))[job],
        cpu_count=cores[job].astype(float),
        time_limit_ms=(run_ms * random.uniform(1, 4, JOBS)).astype(np.int64)[job],
        fragment_counts=np.ones(len(job), np.int64),
        durations_ms=run_ms[job],
        usages_mhz=1000.0 * cores[job],
    )


def scheduling_seconds(tasks: pa.Table, queueing: Queueing) -> float:
    host = {"count": NODES, "cpu": {"coreCount": CORES, "coreSpeed": 1000}, "memory": {"memorySize": 1024}}
    fleet = Fleet.of(Site(Topology.model_validate({"clusters": [{"hosts": [host]}]})))
    simulator = Simulator.empty(fleet, Rules("ProvisionedCoresInv", queueing=queueing), 0)
    began = time.process_time()
    while simulator.now_ms <= tasks["release_ms"][-1].as_py() or len(simulator.backlog.tasks):
        until_ms = simulator.now_ms + DAY_MS
        due = rows_between(tasks, "release_ms", simulator.now_ms, until_ms)
        simulator.advance(until_ms, due, CONTROLS.empty_table(), fleet.curves)
    return time.process_time() - began


def sweep(workload: str, scratch: str, repeats: int) -> None:
    """Each of the 64 scenarios schedules all tasks anew."""
    values = {
        "scale.count": np.linspace(0.8, 1, 8).round(2).tolist(),
        "power_down.idle_minutes": [*range(5, 45, 5)],
    }
    path = Path(scratch, "sweep.yaml")
    path.write_text(yaml.safe_dump({"scenarios": [{"name": "sweep", "sweep": values}]}))
    commands = {
        "The baseline alone": backfill_command(workload, scratch),
        "A sweep of 64": backfill_command(workload, scratch, "--scenarios", str(path)),
    }
    show_costs(costs := median_costs(commands, repeats))
    alone, swept = costs.values()
    show_target("The sweep, times the baseline's time", swept.wall_s / alone.wall_s, most=10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surf", metavar="FOLDER", help="The SURF week, for a sweep on it.")
    parser.add_argument("--repeats", type=int, default=3)
    options, tasks = parser.parse_args(), _jobs()
    scheduling_seconds(tasks[:100], "easy")
    backfill_s, easy_s = scheduling_seconds(tasks, "backfill"), scheduling_seconds(tasks, "easy")
    print(f"{JOBS:,} jobs on {NODES:,} nodes: {backfill_s:.1f} s by backfill, {easy_s:.1f} s by easy")
    show_target("EASY, times the time of backfill", easy_s / backfill_s, most=3)
    if options.surf:
        with tempfile.TemporaryDirectory() as scratch:
            sweep(options.surf, scratch, options.repeats)


if __name__ == "__main__":
    main()
