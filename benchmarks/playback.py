"""`replay` by hand: a stretch of event time at each call."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from shadowatt.config import Settings
from shadowatt.live.kafka.sender import Sender
from shadowatt.models.units import SECOND_MS
from shadowatt.pipelines.jobs.replay import prepare_replay


class Playback:
    """Sends the same workload to the topics of each prefix."""

    def __init__(self, workload: str | Path, address: str, prefixes: Sequence[str] = ("",)) -> None:
        self._job = job = prepare_replay(workload, address, "", Settings())
        self._prefixes, self._sender = prefixes, Sender(job.broker)
        for sender in self._each_site():
            replace(job, topic_prefix=sender.topic_prefix).create_topics()
            job.send_setup(sender)
        self._events = job.events([0])
        self._next = next(self._events, None)
        self._sent_ms: float = job.span_ms[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sender.close()

    def send(self, seconds: float) -> None:
        """Returns once the broker has all that lies within so many more seconds."""
        self._sent_ms += SECOND_MS * seconds
        while (event := self._next) and event.time_ms <= self._sent_ms:
            for sender in self._each_site():
                sender.send(event.role, event.value, event.key, event.partition)
            self._next = next(self._events, None)
        self._sender.flush()

    def finish(self) -> None:
        self.send(math.inf)
        for sender in self._each_site():
            self._job.send_end(sender)

    def _each_site(self) -> Iterator[Sender]:
        for prefix in self._prefixes:
            self._sender.topic_prefix = prefix
            yield self._sender
