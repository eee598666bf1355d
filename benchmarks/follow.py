"""What `follow` costs on a large cluster: it catches up on a past, and then polls in real time."""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from shadowatt.formats.run.status import read_status

from . import generated_cluster
from .measure import SHADOWATT, show_target


def _cpu_s(pid: int) -> float:
    """Of the twin's own threads. Slurm's commands are stand-ins here, so they are left out."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _memory_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _megabytes(folder: Path, counts: Callable[[str], bool]) -> float:
    tops = [top for top in folder.iterdir() if counts(top.name)]
    return sum(file.stat().st_size for top in tops for file in top.rglob("*") if file.is_file()) / 1e6


def measure(scratch: Path, url: str, options: argparse.Namespace) -> None:
    for command in ("squeue", "sacct", "scontrol", "sinfo"):
        (scratch / command).write_text(
            f'#!/bin/sh\nexec {sys.executable} -I {generated_cluster.__file__} {command} "$@"\n'
        )
        (scratch / command).chmod(0o755)
    os.environ["PATH"] = f"{scratch}:{os.environ['PATH']}"
    subprocess.run([*SHADOWATT, "init", scratch, "--from-slurm"], check=True, capture_output=True)
    out, flags = scratch / "run", [f"--since={options.hours}h", f"--topology={scratch}/topology.json"]
    flags += [f"--prometheus={url}", "--power-query=watts", "--load-query=load", "--port=0"]
    with (scratch / "log").open("w") as log:
        twin = subprocess.Popen([*SHADOWATT, "follow", f"--out={out}", *flags], stdout=log, stderr=log)

    def rest(seconds: float) -> None:
        time.sleep(seconds)
        if twin.poll() is not None:
            sys.exit(f"follow has ended:\n{(scratch / 'log').read_text()[-3000:]}")

    try:
        past_mb: dict[int, float] = {}  # The most in each quarter of the past.
        behind = 1.0
        while behind * options.hours * 3600 > 400:
            rest(1)
            if (status := read_status(str(out))) and status.event_time:
                behind = (time.time() - status.event_time.timestamp()) / 3600 / options.hours
                quarter = min(max(int(4 * (1 - behind)), 0), 3)
                past_mb[quarter] = max(past_mb.get(quarter, 0), _memory_mb(twin.pid))
        rest(30)
        print(f"  catching up on {options.hours:g} h: {_cpu_s(twin.pid):.0f} s of CPU", flush=True)
        print(f"  memory in its quarters: {', '.join(f'{mb:.0f}' for mb in past_mb.values())} MB", flush=True)
        began_s, live_mb = _cpu_s(twin.pid), []
        for _ in range(options.minutes // 5):
            rest(300)
            live_mb.append(_memory_mb(twin.pid))
        share = (_cpu_s(twin.pid) - began_s) / (300 * len(live_mb))
        print(f"  memory after each live window: {', '.join(f'{mb:.0f}' for mb in live_mb)} MB")
        show_target("percent of a core while it follows", 100 * share, most=10)
        show_target(
            "memory at the end, to that after the first live window", live_mb[-1] / live_mb[0], most=1.05
        )
    finally:
        twin.terminate()
        twin.wait()
    days = (options.hours + options.minutes / 60) / 24
    journal_mb = _megabytes(out, "journal".__eq__) / days
    results_mb = _megabytes(out, lambda name: name not in ("journal", "state")) / days
    print(f"  disk a day: {journal_mb:.1f} MB of journal and {results_mb:.1f} MB of results")
    print(f"  snapshots: {_megabytes(out, 'state'.__eq__):.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.follow", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help="Each has ten queued jobs.")
    parser.add_argument("--hours", type=float, default=24, help="Of the past.")
    parser.add_argument("--minutes", type=int, default=20, help="In real time, in whole windows of five.")
    options = parser.parse_args()
    generated_cluster.NODES, generated_cluster.EPOCH = (
        options.nodes,
        int(time.time() - 3600 * (options.hours + 1)),
    )
    os.environ |= {"GENERATED_NODES": str(options.nodes), "GENERATED_EPOCH": str(generated_cluster.EPOCH)}
    with tempfile.TemporaryDirectory() as scratch, generated_cluster.prometheus() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        measure(Path(scratch), f"http://127.0.0.1:{server.server_port}", options)


if __name__ == "__main__":
    main()
