"""A real stream on a real broker, with a server beside it."""

import json
from contextlib import ExitStack, contextmanager

import httpx

from shadowatt.formats import Run
from shadowatt.live import messages
from shadowatt.live.kafka.sender import Sender

from .live import StreamProcess
from .serving import eventually, served
from .workloads import host, ms, readings, task, tasks, topology

WINDOW_SECONDS = 300


class Twin:
    """A stream whose site of four hosts starts a task of two hours in each of the first three windows."""

    def __init__(self, broker, prefix, folder, flags, held, access, hardware):
        (folder / "site.json").write_text(json.dumps(topology(host(count=4, **hardware)).as_written()))
        self.out, self.windows, self._held = folder / "run", 0, held
        self._command = [
            broker.bootstrap_servers,
            self.out,
            "--topic-prefix",
            prefix,
            "--topology",
            folder / "site.json",
            *flags,
        ]
        self.url = held.enter_context(served(self.out, access, wait=True))
        self.sender = held.enter_context(Sender(broker, prefix))
        self.api = httpx.Client(base_url=self.url, timeout=60)

    run = property(lambda self: Run(self.out))

    def start(self):
        self.stream = self._held.enter_context(StreamProcess(*self._command))
        self.process = self.stream.process
        self.stream.wait_for_status(lambda status: status.state == "following" and status.age_seconds < 2)

    def send_window(self, watts):
        begin, self.windows = self.windows * WINDOW_SECONDS, self.windows + 1
        if self.windows <= 3:
            started = tasks(task(begin, [(7200, 4000)], 4, task_id=str(self.windows)))
            for _, key, message in messages.task_messages(started, 1000):
                self.sender.send("workload", message, key)
        times = range(begin + 30, begin + WINDOW_SECONDS + 1, 30)
        for _, message in messages.reading_messages(readings(times, [watts] * len(times))):
            self.sender.send("power", message)
        self.sender.flush()
        self.sender.send("workload", messages.heartbeat_message(ms(times[-1])), "heartbeat")
        self.sender.flush()

    def close_windows(self, count=1, watts=900):
        for _ in range(count):
            self.send_window(watts)
        end_ms = ms(self.windows * WINDOW_SECONDS)
        eventually(lambda: (self.run.document("simulator/totals.json") or {}).get("end_ms") == end_ms)


@contextmanager
def followed(broker, prefix, folder, *flags, access=None, start=True, **hardware):
    with ExitStack() as held:
        twin = Twin(broker, prefix, folder, flags, held, access, hardware)
        if start:
            twin.start()
        yield twin
