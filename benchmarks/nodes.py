"""A whole backfill of a large site whose nodes each have a reading every minute."""

import json
from pathlib import Path

import numpy as np

from .measure import backfill_command, median_costs, show_costs, show_target
from .read_meters import HOST, START_MS, write_meters

NODES, DAYS = 2000, 30
_JOB_HOURS, _JOB_NODES = 6, 4


def month(scratch: str, repeats: int) -> None:
    """A month of 2,000 nodes' meters, against a third of it."""
    topology, commands = Path(scratch, "nodes.json"), {}
    topology.write_text(json.dumps({"clusters": [{"hosts": [HOST | {"names": f"c[00000-{NODES - 1:05}]"}]}]}))
    for days in (DAYS // 3, DAYS):
        stem = Path(scratch, f"nodes-{days}")
        write_meters(stem, NODES, days)
        _write_log(stem.with_suffix(".txt"), days)
        flags = ["--topology", str(topology), "--power", f"{stem}.parquet"]
        commands[f"{NODES:,} nodes, {days} days"] = backfill_command(f"{stem}.txt", scratch, *flags)
    costs = median_costs(commands, repeats)
    show_costs(costs)
    third, whole = costs.values()
    show_target("Times the time", whole.wall_s / third.wall_s, most=3.3)
    show_target("MB of memory", whole.memory_mb, most=2000)


def _write_log(path: Path, days: int) -> None:
    """Each few nodes get one job after another, with gaps between them."""
    random, lines = np.random.default_rng(0), ["JobID|Submit|Start|ElapsedRaw|NCPUS|NodeList|TotalCPU"]
    for hour in range(0, 24 * days, _JOB_HOURS):
        for first in range(0, NODES, _JOB_NODES):
            wait_s, run_s = random.integers(0, 1800 * _JOB_HOURS, 2) + np.array([0, 60])
            start = np.datetime64(START_MS // 1000 + 3600 * hour + int(wait_s), "s")
            cpus, nodes = 64 * _JOB_NODES, f"c[{first:05}-{first + _JOB_NODES - 1:05}]"
            cpu_hours = int(run_s * cpus * random.random() / 3600)
            lines.append(f"{len(lines)}|{start}|{start}|{run_s}|{cpus}|{nodes}|{cpu_hours}:00:00")
    path.write_text("\n".join(lines) + "\n")
