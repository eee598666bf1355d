"""How long a month's bill takes, and how close it comes to a real day's metered jobs."""

import argparse
import json
import logging
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from shadowatt.pipelines import backfill
from shadowatt.pipelines.jobs.bill import bill

from .measure import SHADOWATT, backfill_command, median_costs, show_costs, show_target

NODES, MONTH_S = 1000, 30 * 86_400
_HOST = {
    "names": f"c[1-{NODES}]",
    "cpu": {"coreCount": 64, "coreSpeed": 2000},
    "memory": {"memorySize": 262_144},
    "cpuPowerModel": {"modelType": "linear", "idlePower": 150, "maxPower": 500},
}


def month(scratch: str, jobs: int, repeats: int) -> None:
    """Each node runs one job after another, and Slurm has counted the energy of each."""
    random, numbers = np.random.default_rng(0), np.arange(jobs)
    starts = np.datetime64("2025-04-01T00:00:00") + numbers * MONTH_S // jobs
    lengths_s, users = random.integers(1, MONTH_S * NODES // jobs, jobs), random.integers(0, 2000, jobs)
    columns = {
        "JobID": numbers + 1,
        "User": np.char.add("u", users.astype(str)),
        "Account": np.char.add("a", (users // 10).astype(str)),
        **dict.fromkeys(["Submit", "Start"], starts.astype(str)),
        "End": (starts + lengths_s).astype(str),
        "State": np.full(jobs, "COMPLETED"),
        "NNodes": np.ones(jobs, int),
        "NCPUS": np.full(jobs, 64),
        "NodeList": np.char.add("c", (numbers % NODES + 1).astype(str)),
        "ConsumedEnergyRaw": lengths_s * random.integers(400, 550, jobs),
    }
    with open(f"{scratch}/sacct.txt", "wb") as log:
        log.write("|".join(columns).encode() + b"\n")
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter="|", quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), log, options)
    Path(scratch, "site.json").write_text(json.dumps({"clusters": [{"hosts": [_HOST]}]}))
    flags = ["--topology", f"{scratch}/site.json", "--price", "0.25", "--pue", "1.3", "--carbon", "300"]
    show_costs(
        median_costs(
            {f"backfill of {jobs:,} jobs": backfill_command(f"{scratch}/sacct.txt", scratch, *flags)}, 1
        )
    )
    command = [*SHADOWATT, "bill", f"{scratch}/run", "--start", "2025-04-01", "--end", "2025-05-01"]
    commands = {
        f"bill --by {by}": [*command, "--by", by, "--csv", f"{scratch}/bill.csv"]
        for by in ("account", "user", "job")
    }
    costs = median_costs(commands, repeats)
    show_costs(costs)
    show_target("seconds for a month's bill by account", costs["bill --by account"].wall_s, most=3)


def nocona(folder: Path, scratch: str) -> None:
    """`folder` has sacct.txt, topology.json, power.csv with a column for each node, and metered-jobs.csv."""
    logging.getLogger("shadowatt").setLevel(logging.ERROR)
    nodes = pyarrow.csv.read_csv(folder / "power.csv")
    total_w = sum(column.to_numpy() for column in nodes.columns[1:])
    jobs = pyarrow.csv.read_csv(folder / "metered-jobs.csv").to_pylist()
    for name, power in [
        ("node meters", nodes),
        ("the total", pa.table({"time": nodes[0], "power_w": total_w})),
    ]:
        run = backfill(
            folder / "sacct.txt",
            f"{scratch}/nocona",
            overwrite=True,
            topology=folder / "topology.json",
            power=power,
        )
        rows = bill(run, "user").table.to_pylist()
        errors = {row["user"]: row["energy_kwh"] for row in rows[:-2]}
        for job in jobs:
            errors[job["user"]] = errors.get(job["user"], 0) - job["energy_kwh"]
        share = sum(map(abs, errors.values())) / sum(job["energy_kwh"] for job in jobs)
        total_kwh = sum(row["energy_kwh"] for row in rows)
        print(f"  From {name}: users' error {share:.2%}, total {total_kwh:,.1f} kWh")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bills", description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--nocona", type=Path, metavar="FOLDER", help="Score a day of Nocona instead.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if given.nocona:
            nocona(given.nocona, temporary)
        else:
            month(temporary, given.jobs, given.repeats)
