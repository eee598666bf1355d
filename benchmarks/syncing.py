"""What syncing adds to a stream's latency, on the disk of the temporary folder. Needs Java and Maven."""

import statistics
import sys
import tempfile
from pathlib import Path

from deploy.local.broker import Broker
from deploy.local.jvm import free_port
from shadowatt.formats.inputs.workload.writer import write_workload

from .stream import following
from .workloads import busy_site

WINDOWS = 150
_UNSYNCED = "import os; os.fsync = lambda _: None; from shadowatt.pipelines.__main__ import run; run()"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Broker(scratch := Path(folder), free_port()) as broker:
        write_workload(week := f"{scratch}/week", busy_site())
        with (
            following(week, broker.address, scratch / "synced") as synced,
            following(
                week, broker.address, scratch / "not", program=[sys.executable, "-c", _UNSYNCED]
            ) as unsynced,
        ):
            for live in (synced, unsynced):
                live.skip_to(288)
            # They take turns, so that a busy moment of the machine hits them alike.
            pairs = [[live.pace(1).latencies_ms[0] for live in (synced, unsynced)] for _ in range(WINDOWS)]
    for name, latencies_ms in zip(("synced", "not synced"), zip(*pairs, strict=True), strict=True):
        median_ms, high_ms = statistics.median(latencies_ms), statistics.quantiles(latencies_ms, n=20)[-1]
        print(
            f"  {name:<12}{median_ms:6.0f} ms from a heartbeat to Parquet, 95th percentile {high_ms:.0f} ms"
        )


if __name__ == "__main__":
    main()
