"""A kill, a cut file or a full disk at a random moment, round after round. Needs Linux, Java and Maven.

The commands are real processes, and the disk is a small tmpfs in a mount namespace of the benchmark's own.
"""

import argparse
import errno
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import yaml

from deploy.local.broker import Broker
from deploy.local.jvm import free_port
from shadowatt.formats import Run
from shadowatt.formats.inputs.workload.writer import write_workload
from shadowatt.models.outputs import results
from shadowatt.models.twin import synthetic
from shadowatt.pipelines import backfill
from shadowatt.pipelines.cli.app import main as shadowatt

from .measure import show_target
from .playback import Playback

JOBS = ("stream", "backfill", "stream", "overwrite")
FAULTS = ("kill", "cut", "full disk")
WINDOWS, WINDOW_S = 36, 300
SAME, NAMED = "the undisturbed tables", "an error that names the file"
PATIENCE_SECONDS = 120

_PROCESSES = multiprocessing.get_context("forkserver")  # Imports would take most of a round.
_PROCESSES.set_forkserver_preload([f"shadowatt.pipelines.{name}" for name in ("jobs.stream", "cli.app")])


class Command:
    def __init__(self, log: Path, *arguments: object) -> None:
        self.process = _PROCESSES.Process(target=_run_command, args=[log, [*map(str, arguments)]])
        self.process.start()

    def status(self) -> int | None:
        """None for a command that hangs."""
        self.process.join(PATIENCE_SECONDS)
        status = self.process.exitcode
        self.process.kill()
        return status


def _run_command(log: Path, arguments: list[str]) -> None:
    with log.open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
        shadowatt(arguments)


@dataclass
class Trial:
    scratch: Path
    address: str

    def __post_init__(self) -> None:
        self.site, self.disk, self.out = (self.scratch / name for name in ("site", "disk", "disk/run"))
        self.disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", self.disk], check=True)
        write_workload(str(self.site), synthetic.generate(WINDOWS * WINDOW_S / 86_400))
        scenarios, self.config = self.scratch / "scenarios.yaml", self.scratch / "config.yaml"
        scenarios.write_text(yaml.safe_dump({"scenarios": [{"name": "fewer", "scale": {"count": 0.5}}]}))
        inputs = {"scenarios": str(scenarios), "carbon": str(self.site / "carbon.parquet")}
        self.config.write_text(yaml.safe_dump({"inputs": inputs, "kafka": {"snapshot_every": 4}}))
        self.undisturbed = backfill(self.site, self.scratch / "undisturbed", config=self.config)
        self.older = backfill(self.site, self.scratch / "older", sample_seconds=60)
        self.seconds: dict[str, float] = {}  # What each job takes without a fault.

    def play(self, name: str, job: str, fault: str | None, chance: random.Random) -> tuple[bool, str]:
        """Whether the fault came while the command ran, and how the round ended."""
        log, damaged = self.scratch / f"{name}.log", None
        shutil.rmtree(self.out, ignore_errors=True)
        with ExitStack() as feeding:
            arguments = [*self._begin(name, job, feeding), "--out", self.out, "--config", self.config]
            began, command = time.monotonic(), Command(log, *arguments)
            command.process.join(chance.uniform(0, self.seconds[job]) if fault else None)
            self.seconds.setdefault(job, time.monotonic() - began)
            was_running = command.process.is_alive()
            if fault == "cut":
                damaged = self._cut_a_file(chance)
            if fault == "kill" or (fault == "cut" and chance.random() < 0.5):  # Both, as in a power cut.
                command.process.kill()
            if fault == "full disk":
                self._fill_disk()
            status = command.status()
            (self.disk / "ballast").unlink(missing_ok=True)
            if fault == "full disk" and status and f"cannot write {self.out}" not in log.read_text():
                return was_running, "an unclear error"
            if job == "overwrite" and not damaged and not self._holds_a_whole_run(log):
                return was_running, "the loss of the old run"
            statuses = [status, Command(log, *arguments).status() if status else 0]
        if fault == "cut":
            statuses.append(Command(log, "repair", self.out).status())
        return was_running, self._verdict(statuses, log.read_text(), damaged)

    def _begin(self, name: str, job: str, feeding: ExitStack) -> list[object]:
        if job == "stream":
            recorded = feeding.enter_context(Playback(self.site, self.address, [f"{name}."]))
            feeding.enter_context(ThreadPoolExecutor(1)).submit(_feed, recorded)
            return [
                "stream",
                "--bootstrap-servers",
                self.address,
                "--topic-prefix",
                f"{name}.",
                "--exit-at-end",
            ]
        if job == "overwrite":
            shutil.copytree(self.older.folder, self.out)
        return ["backfill", self.site, *(["--overwrite"] if job == "overwrite" else [])]

    def _cut_a_file(self, chance: random.Random) -> Path:
        while True:
            with suppress(FileNotFoundError, IndexError):  # There is none yet, or it has just been renamed.
                path = chance.choice(sorted(path for path in self.out.rglob("[!.]*") if path.is_file()))
                os.truncate(path, chance.randrange(path.stat().st_size))
                return path

    def _fill_disk(self) -> None:
        with (self.disk / "ballast").open("wb", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(2**20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def _holds_a_whole_run(self, log: Path) -> bool:
        if not (self.out / "metadata.json").exists():  # The fault came while the two were exchanged.
            Command(log, "repair", self.out).status()
        return any(_is_same(Run(self.out), run) for run in (self.older, self.undisturbed))

    def _verdict(self, statuses: list[int | None], output: str, damaged: Path | None) -> str:
        if "Traceback" in output:
            return "a traceback"
        if None in statuses:
            return "a command that hangs"
        # A kill may come once the run is finished, and the same command is then refused.
        has_failed = statuses[-1] and (damaged or "holds a finished run" not in output)
        if has_failed:
            error = output.rpartition("Error: ")[2]
            return (
                NAMED if damaged and str(damaged).replace("/.next-run", "") in error else "an unclear error"
            )
        return SAME if _is_same(Run(self.out), self.undisturbed) else "other numbers"


def _feed(recorded: Playback) -> None:
    for _ in range(WINDOWS):
        time.sleep(0.08)
        recorded.send(WINDOW_S)
    recorded.finish()


def _is_same(run: Run, expected: Run) -> bool:
    tables = [("", path) for path in results.SITE_TABLES]
    tables += [(branch, path) for branch in expected.branch_folders for path in results.SCENARIO_TABLES]
    pairs = ((run.branch(branch).table(path), expected.branch(branch).table(path)) for branch, path in tables)
    has_same_total = np.isclose(run.summary["energy_kwh"], expected.summary["energy_kwh"], rtol=1e-9)
    return run.metadata["finished"] and has_same_total and all(_has_same_rows(*pair) for pair in pairs)


def _has_same_rows(one: pa.Table, other: pa.Table) -> bool:
    """A stream adds its sums up in other steps than a backfill, so the last digits may differ."""
    return one.shape == other.shape and all(
        np.allclose(left.to_numpy(), right.to_numpy(), 1e-9, 1e-9, equal_nan=True)
        if pa.types.is_floating(left.type)
        else left.equals(right)
        for left, right in zip(one.columns, other.columns, strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.unshared:
        again = [sys.executable, "-m", "benchmarks.faults", *sys.argv[1:], "--unshared"]
        sys.exit(subprocess.run(["unshare", "--map-root-user", "--mount", *again]).returncode)
    chance, endings, in_time = random.Random(options.seed), Counter[tuple[str, str]](), 0
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder), free_port()) as broker:
        trial = Trial(Path(folder), broker.address)
        for number, job in enumerate(JOBS):  # The first also starts the server that forks the commands.
            trial.seconds.pop(job, None)
            assert trial.play(f"undisturbed-{number}", job, None, chance)[1] == SAME
        for number in range(options.rounds):
            job, fault = JOBS[number % len(JOBS)], FAULTS[number % len(FAULTS)]
            was_running, ending = trial.play(f"round-{number}", job, fault, chance)
            endings[fault, ending] += 1
            in_time += was_running
            print(f"  {number + 1:>4} {job:<10}{fault:<10}{ending}", flush=True)
            if ending not in (SAME, NAMED):
                print((trial.scratch / f"round-{number}.log").read_text()[-3000:], flush=True)
        subprocess.run(["umount", trial.disk], check=True)
    for (fault, ending), count in sorted(endings.items()):
        print(f"  {fault:<10}{count:>4} end in {ending}")
    print(f"  {in_time} of {options.rounds} faults came while the command ran")
    bad = sum(count for (_, ending), count in endings.items() if ending not in (SAME, NAMED))
    show_target("rounds that end otherwise", bad, most=0)
    sys.exit(bool(bad))


if __name__ == "__main__":
    main()
