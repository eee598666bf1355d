"""What it costs `shadowatt check`, as a whole process, to read a month of node meters at one minute."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from .measure import SHADOWATT, median_costs, show_costs, show_target

TARGET_MB = 1000
START_MS = 1_735_689_600_000  # 2025-01-01
HOST = {
    "cpu": {"coreCount": 64, "coreSpeed": 2500},
    "memory": {"memorySize": "256 GiB"},
    "cpuPowerModel": {"modelType": "linear", "idlePower": 200, "maxPower": 700},
}
LOG = "JobID|Submit|Start|Elapsed|NCPUS\n1|2025-01-01T00:00:00|2025-01-01T00:00:00|{days}-00:00:00|64\n"


def write_meters(stem: Path, nodes: int, days: int) -> None:
    """A column for each node, in tenths of a watt, as Parquet and as CSV."""
    random = np.random.default_rng(0)
    names = ["time", *(f"c{number:05}" for number in range(nodes))]
    schema = pa.schema(zip(names, [pa.timestamp("ms", "UTC"), *[pa.float64()] * nodes], strict=True))
    with (
        pyarrow.parquet.ParquetWriter(stem.with_suffix(".parquet"), schema) as parquet,
        pyarrow.csv.CSVWriter(stem.with_suffix(".csv"), schema) as csv,
    ):
        for minutes in np.array_split(np.arange(days * 1440), max(1, days // 3)):
            watts = random.uniform(200, 700, (nodes, len(minutes))).round(1)
            table = pa.table([START_MS + 60_000 * minutes, *watts], schema=schema)
            parquet.write_table(table)
            csv.write_table(table)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2000)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        topology, log = Path(scratch, "topology.json"), Path(scratch, "sacct.txt")
        host = HOST | {"names": f"c[00000-{options.nodes - 1:05}]"}
        topology.write_text(json.dumps({"clusters": [{"hosts": [host]}]}))
        log.write_text(LOG.format(days=options.days))
        commands = {}
        for days in (max(1, options.days // 3), options.days):
            write_meters(Path(scratch, str(days)), options.nodes, days)
            for kind in ("parquet", "csv"):
                flags = ["--topology", str(topology), "--power", f"{scratch}/{days}.{kind}"]
                commands[f"{options.nodes:,} nodes, {days} days, {kind}"] = [
                    *SHADOWATT,
                    "check",
                    str(log),
                    *flags,
                ]
        costs = median_costs(commands, options.repeats)
    show_costs(costs)
    show_target("MB at the peak", max(cost.memory_mb for cost in costs.values()), most=TARGET_MB)


if __name__ == "__main__":
    main()
