"""Tells a wrong timestamp from a real gap: only after a real one does the next message agree."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from ..units import DAY_MS, to_iso

LONGEST_GAP_DAYS = 366
_LONGEST_GAP_MS = LONGEST_GAP_DAYS * DAY_MS


@dataclass(frozen=True)
class Timed:
    time_ms: int
    offset: int
    payload: bytes
    message: Any = None


Verdict = tuple[Timed, str | None]  # With the reason, for a message that is refused.


@dataclass
class JumpGuard:
    """Holds back those messages of one partition that lie over `jump_ms` ahead of the time known."""

    jump_ms: int
    held: list[Timed] = field(default_factory=list)

    def offer(self, new: Timed, known_ms: int | None) -> list[Verdict]:
        """The messages that `new` settles, perhaps with itself. Until a time is known, two must agree."""
        if known_ms is None:
            near = [old.time_ms for old in self.held if abs(old.time_ms - new.time_ms) <= _LONGEST_GAP_MS]
            known_ms = min(new.time_ms, *near) if near else None
        self.held.append(new)
        return self.review(known_ms)

    def review(self, known_ms: int | None) -> list[Verdict]:
        """The held messages that are settled now that time has reached `known_ms`."""
        return [] if known_ms is None else list(self._sift(known_ms))

    def give_up(self) -> list[Verdict]:
        held, self.held = self.held, []
        return [(old, f"no later message confirms its time, {to_iso(old.time_ms)}") for old in held]

    def _sift(self, known_ms: int) -> Iterator[Verdict]:
        messages, self.held = self.held, []
        for message, following in zip_longest(messages, messages[1:]):
            ahead_ms = message.time_ms - known_ms
            if abs(ahead_ms) > _LONGEST_GAP_MS:
                yield _refused(message, f"is over {LONGEST_GAP_DAYS} days from the site's", known_ms)
            elif ahead_ms <= self.jump_ms or (following and self._confirms(following, message)):
                known_ms = max(known_ms, message.time_ms)
                yield message, None
            elif following:
                yield _refused(message, "was not confirmed by the next message and is far ahead of", known_ms)
            else:
                self.held.append(message)

    def _confirms(self, following: Timed, message: Timed) -> bool:
        return following.time_ms >= message.time_ms - self.jump_ms and following.payload != message.payload


def _refused(message: Timed, problem: str, known_ms: int) -> Verdict:
    return message, f"its time, {to_iso(message.time_ms)}, {problem} {to_iso(known_ms)}"


def clock_refusal(time_ms: int, known_ms: int | None, wall_ms: int, skew_ms: int) -> str | None:
    """Why a message cannot be true, however many others agree with it: it leaps into the future.

    A site whose time is there already, such as a simulated one, is not live and has no such bound.
    """
    if known_ms is None or known_ms > wall_ms + skew_ms or time_ms <= max(known_ms, wall_ms) + skew_ms:
        return None
    return f"its time, {to_iso(time_ms)}, is ahead of the wall clock, {to_iso(wall_ms)}"
