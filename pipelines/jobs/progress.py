"""How far a bounded pipeline has come, from what its Simulate step logs in this process."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Progress = Callable[[str, float], object]  # Takes the present stage and the share of the work done.


def unseen(stage: str, share: float) -> None:
    """The Progress of a caller who does not monitor."""


class _Follower(logging.Handler):
    def __init__(self, spans_ms: dict[str, tuple[int, int]], progress: Progress) -> None:
        super().__init__()
        self._spans_ms, self._progress = spans_ms, progress
        self._shares = dict.fromkeys(spans_ms, 0.0)

    def emit(self, record: Any) -> None:
        site, time_ms = record.args
        if site in self._spans_ms:
            begin_ms, end_ms = self._spans_ms[site]
            # Tasks that queue can keep a run going past the end of its workload.
            self._shares[site] = min((time_ms - begin_ms) / max(end_ms - begin_ms, 1), 0.99)
            self._progress("Simulating", sum(self._shares.values()) / len(self._shares))


@contextmanager
def following(spans_ms: dict[str, tuple[int, int]], progress: Progress) -> Iterator[None]:
    log, follower = logging.getLogger("shadowatt.progress"), _Follower(spans_ms, progress)
    log.setLevel(logging.DEBUG)
    log.propagate = False
    log.addHandler(follower)
    progress("Simulating", 0)
    try:
        yield
    finally:
        log.removeHandler(follower)
