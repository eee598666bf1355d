"""A site's messages as a foreign producer writes them, and streams to follow. Times are seconds from T0."""

import json
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq
import yaml
from kafka import KafkaProducer

from shadowatt.config.kafka import ROLES, KafkaSettings
from shadowatt.formats.inputs.workload.writer import write_workload
from shadowatt.formats.run.status import StopRequest, read_status
from shadowatt.live.kafka.broker import Broker
from shadowatt.models.outputs import results
from shadowatt.models.twin import synthetic
from shadowatt.models.units import to_iso
from shadowatt.pipelines import stream_sites
from shadowatt.pipelines.jobs.remote_inputs import storage_for

from .cli import COMMAND
from .workloads import ms, topology

PATIENCE_SECONDS = 180  # Only a failing test waits this long.


def iso(at):
    return to_iso(ms(at))


def heartbeat(at, **more):
    return {"message_type": "heartbeat", "timestamp": iso(at), **more}


def end_marker(at):
    return heartbeat(at, end_of_input=True)


def task_message(task_id, at, seconds=60, cores=1, mhz=1000, **more):
    fragment = {"task_id": task_id, "duration": 1000 * seconds, "cpu_count": cores, "cpu_usage": mhz}
    sizes = {
        "duration": 1000 * seconds,
        "cpu_count": cores,
        "cpu_capacity": 1000.0 * cores,
        "mem_capacity": 0,
    }
    task = {"id": task_id, "submission_time": iso(at), **sizes, "fragments": [fragment], **more}
    return {"message_type": "task", "timestamp": iso(at), "task": task}


def reading(at, watts=100.0):
    return {"power_draw": watts, "energy_usage": 30 * watts, "timestamp": iso(at)}


def topology_message(*hosts, **more):
    return {"timestamp": "2026-01-01T00:00:00", "topology": topology(*hosts).as_written(), **more}


def encoded(message):
    return message if isinstance(message, bytes | None) else json.dumps(message).encode()


class Feed:
    """Writes to one site's topics with a plain producer. A message is on the broker when `send` returns."""

    def __init__(self, address, prefix, partitions=1, roles=ROLES, **producer_options):
        self.address, self.prefix = address, prefix
        self.settings = KafkaSettings(topics={role: {"partitions": partitions} for role in ROLES})
        Broker(address).create_topics(self.settings.topic(role, prefix) for role in roles)
        self._producer = KafkaProducer(bootstrap_servers=address, **producer_options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._producer.close()

    def topic(self, role):
        return self.settings.topic(role, self.prefix).name

    def send(self, role, *messages, partition=0, key=b"key"):
        sent = [
            self._producer.send(self.topic(role), encoded(each), key, partition=partition)
            for each in messages
        ]
        for future in sent:
            future.get(PATIENCE_SECONDS)

    def advance(self, begin, end, watts=100.0):
        """The readings in (begin, end], and then the heartbeats of each minute in [begin, end]."""
        self.send("power", *(reading(at, watts) for at in range(begin + 30, end + 1, 30)))
        self.send("workload", *(heartbeat(at) for at in range(begin, end + 1, 60)))


def wait_for(condition, unless=lambda: None):
    """`unless` gives the reason why there is no use in waiting, if there is one."""
    began = time.monotonic()
    while not (value := condition()):
        assert not (reason := unless()), reason
        waited = time.monotonic() - began
        assert waited < PATIENCE_SECONDS, "what the test waits for did not come"
        time.sleep(min(0.05 + waited / 10, 1))  # Looking takes the CPU from what is waited for.
    return value


def rows_in(folder, path=results.WINDOWS):
    """Counted as a user would, while the table may be changing."""
    table = Path(folder, path)
    return len(pq.read_table(table)) if any(table.glob("*.parquet")) else 0


class _Following:
    def __init__(self, out):
        self.out = out

    def wait_for(self, condition):
        return wait_for(condition, self.ending)

    def wait_for_windows(self, count, site=""):
        folder = Path(self.out, site)
        self.wait_for(lambda: rows_in(folder) >= count and _simulated_windows(folder) >= count)

    def wait_for_status(self, condition, site=""):
        return self.wait_for(
            lambda: (status := read_status(f"{self.out}/{site}")) and condition(status) and status
        )


def _simulated_windows(folder):
    return max(pq.read_table(folder / results.SAMPLES)["run_number"].to_pylist(), default=0)


class _Thread(_Following):
    def __init__(self, out, future):
        super().__init__(out)
        self._future = future

    def ending(self):
        return self._future.done() and f"the stream has ended: {self._future.result()}"

    @property
    def runs(self):
        return self._future.result(PATIENCE_SECONDS)

    @property
    def run(self):
        (run,) = self.runs.values()
        return run


@contextmanager
def following(address, out, **options):
    """A stream in a thread of this process, stopped cleanly at the end of the block."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(stream_sites, address, out, **options)
        try:
            yield _Thread(out, future)
        finally:
            while not future.done():
                StopRequest(str(out), storage_for(str(out))).make()
                time.sleep(0.05)
        future.result()


class Process(_Following):
    """A command as a process of its own, which does not outlive the block."""

    def __init__(self, out, *arguments, **popen):
        super().__init__(out)
        self._log = Path(f"{out}.log")
        command = [*COMMAND, *arguments]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **popen)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end(signal.SIGKILL)

    @property
    def output(self):
        return self._log.read_text()

    def ending(self):
        return self.process.poll() is not None and f"the stream has ended:\n{self.output}"

    def end(self, with_signal=None):
        if with_signal:
            self.process.send_signal(with_signal)
        return self.process.wait(PATIENCE_SECONDS)


class StreamProcess(Process):
    def __init__(self, address, out, *flags, **popen):
        super().__init__(out, "stream", "--bootstrap-servers", address, "--out", out, *flags, **popen)


def write_config(path, **document):
    path.write_text(yaml.safe_dump(document))
    return path


def synthetic_site(folder, days, seed=0):
    write_workload(str(folder), synthetic.generate(days, seed))
    return folder
