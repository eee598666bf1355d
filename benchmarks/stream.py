"""What a stream costs, against a real broker. Needs Linux, Java and Maven."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
import yaml

from deploy.local.broker import Broker
from deploy.local.flink import Cluster, beam_options
from deploy.local.jvm import free_port
from shadowatt.formats.inputs.workload.writer import write_workload
from shadowatt.models.outputs import results
from shadowatt.pipelines import replay

from .measure import SHADOWATT, cost_of, show_costs, show_target
from .playback import Playback
from .workloads import busy_site

PARTS = ("catch-up", "latency", "weeks", "sites", "flink")
WINDOW_S, SAMPLES_A_WINDOW, WINDOWS_A_DAY = 300, 10, 288
IDLE_SECONDS = 20


class Pace(NamedTuple):
    latencies_ms: list[float]
    cpu_ms: float  # For each window.


class Live:
    """A running stream and its input, which the benchmark advances window by window."""

    def __init__(self, playback: Playback, stream: subprocess.Popen[bytes], folders: list[Path]) -> None:
        self._playback, self._stream, self._folders = playback, stream, folders
        self.processes = [stream.pid]
        self.window = 0

    def skip_to(self, window: int) -> None:
        while self.window < window:
            step = min(window - self.window, WINDOWS_A_DAY)
            self._playback.send(step * WINDOW_S)
            self.window += step
            self._await_rows()

    def pace(self, windows: int) -> Pace:
        """Each window's last reading and closing heartbeat go out together, after all its other input."""
        latencies_ms, cpu_before_s = [], self.cpu_s()
        for _ in range(windows):
            self._playback.send(WINDOW_S - 1)
            time.sleep(0.1)
            began = time.perf_counter()
            self._playback.send(1)
            self.window += 1
            self._await_rows()
            latencies_ms.append(1000 * (time.perf_counter() - began))
        return Pace(latencies_ms, 1000 * (self.cpu_s() - cpu_before_s) / windows)

    def idle_percent(self) -> float:
        time.sleep(5)
        before_s = self.cpu_s()
        time.sleep(IDLE_SECONDS)
        return 100 * (self.cpu_s() - before_s) / IDLE_SECONDS

    def cpu_s(self) -> float:
        stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in self.processes)
        return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")

    def memory_mb(self) -> float:
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in self.processes)
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def _await_rows(self) -> None:
        for folder in self._folders:
            while _rows(folder / results.SAMPLES) < self.window * SAMPLES_A_WINDOW:
                if self._stream.poll() is not None:
                    sys.exit(f"the stream ended with status {self._stream.returncode}")
                time.sleep(0.004)


def _rows(table: Path) -> int:
    """A segment is named for its first row."""
    last = max(table.glob("[0-9]*.parquet"), default=None)
    return int(last.stem) + pq.read_metadata(last).num_rows if last else 0


@contextmanager
def following(
    workload: str,
    address: str,
    out: Path,
    sites: int = 1,
    beam: Sequence[str] = (),
    program: Sequence[str] = SHADOWATT,
) -> Iterator[Live]:
    listed = [{"name": f"site{n}", "topic_prefix": f"{out.name}.{n}."} for n in range(sites)]
    config = out.with_suffix(".yaml")
    config.write_text(yaml.safe_dump({"sites": listed}))
    flags = ["--bootstrap-servers", address, "--out", out, "--config", config, "--carbon", "300", "--", *beam]
    with (
        Playback(workload, address, [site["topic_prefix"] for site in listed]) as playback,
        out.with_suffix(".log").open("wb") as log,
        subprocess.Popen([*program, "stream", *flags], stdout=log, stderr=log) as stream,
    ):
        try:
            yield Live(playback, stream, [out / site["name"] for site in listed])
        finally:
            stream.terminate()


def catch_up(week: str, address: str, scratch: Path) -> None:
    replay(week, address, topic_prefix="backlog.", speed_factor=-1)
    flags = ["--topic-prefix", "backlog.", "--out", f"{scratch}/backlog", "--carbon", "300", "--exit-at-end"]
    cost = cost_of([*SHADOWATT, "stream", "--bootstrap-servers", address, *flags])
    show_costs({"a week's backlog, from launch to exit": cost})
    show_target("seconds to catch up", cost.wall_s, most=30)


def latency(week: str, address: str, scratch: Path) -> None:
    with following(week, address, scratch / "latency") as live:
        live.skip_to(3 * WINDOWS_A_DAY)
        latencies_ms = live.pace(200).latencies_ms
        show_target("median ms from a heartbeat to Parquet", statistics.median(latencies_ms), most=250)
        print(f"  95th percentile: {statistics.quantiles(latencies_ms, n=20)[-1]:.0f} ms")
        show_target("percent of a core while idle", live.idle_percent(), most=5)


def weeks(address: str, scratch: Path) -> None:
    write_workload(f"{scratch}/ten-weeks", busy_site(weeks=10.01))
    with following(f"{scratch}/ten-weeks", address, scratch / "weeks") as live:
        live.skip_to(150)
        early, memory_mb = live.pace(100), []
        for week in range(1, 11):
            live.skip_to(min(week * 7 * WINDOWS_A_DAY, 19_950))
            memory_mb.append(live.memory_mb())
        late = live.pace(100)
    print(f"  MB after each week: {' '.join(f'{each:.0f}' for each in memory_mb)}")
    show_target(
        "memory in weeks 8 to 10 over weeks 2 to 4", sum(memory_mb[7:]) / sum(memory_mb[1:4]), most=1.1
    )
    print(f"  CPU for a window: {early.cpu_ms:.0f} ms around window 200, {late.cpu_ms:.0f} ms around 20,000")
    show_target("their ratio", late.cpu_ms / early.cpu_ms, most=1.2)


def sites(week: str, address: str, scratch: Path, counts: Sequence[int], on_flink: bool = False) -> None:
    for count in counts:
        with ExitStack() as running:
            out, beam, task_manager = scratch / f"{'flink' if on_flink else 'local'}{count}", [], []
            if on_flink:
                cluster = running.enter_context(Cluster(Path(tempfile.mkdtemp(dir=scratch)), free_port()))
                beam, task_manager = beam_options(cluster.port), [cluster.task_manager_pid]
            live = running.enter_context(following(week, address, out, count, beam))
            live.processes += task_manager
            live.skip_to(WINDOWS_A_DAY // 4)
            pace = live.pace(8)
            print(
                f"  {count:>5} sites{pace.cpu_ms:9.0f} ms CPU a window"
                f"{statistics.median(pace.latencies_ms):9.0f} ms until all have its rows"
                f"{live.idle_percent():7.1f} % of a core idle{live.memory_mb():7.0f} MB",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stream", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Default: {' '.join(PARTS)}.")
    parser.add_argument("--surf", metavar="FOLDER", help="The SURF week. Default: a generated week like it.")
    parser.add_argument("--sites", type=int, nargs="+", default=[1, 40], help="Default: 1 40.")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder, Broker(scratch := Path(folder), free_port()) as broker:
        cost_of([*SHADOWATT, "demo", "--out", f"{scratch}/demo"])  # Fills the compiler's cache.
        week, address = options.surf or f"{scratch}/week", broker.address
        if not options.surf:
            write_workload(week, busy_site())
        parts = {
            "catch-up": lambda: catch_up(week, address, scratch),
            "latency": lambda: latency(week, address, scratch),
            "weeks": lambda: weeks(address, scratch),
            "sites": lambda: sites(week, address, scratch, options.sites),
            "flink": lambda: sites(week, address, scratch, options.sites, on_flink=True),
        }
        for name in options.parts or PARTS:
            print(name, flush=True)
            parts[name]()


if __name__ == "__main__":
    main()
