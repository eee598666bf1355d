"""The queueing rules. Each decides which waiting jobs start in one scheduling pass."""

from typing import Protocol, get_args

from ...jit import step
from ...rules import Queueing
from ..layout import NEVER, Engine
from .easy import backfill_behind_head
from .queue import serve_in_order

BACKFILL_LOOKAHEAD = 1000  # Jobs behind a blocked one that a pass still tries.
QUEUEING_RULES = get_args(Queueing)
_FIFO, _BACKFILL, _EASY = range(len(QUEUEING_RULES))


class QueueingRule(Protocol):
    """A compiled `step` that starts jobs of the queue, and keeps its state in the engine's arrays."""

    def __call__(self, engine: Engine) -> None: ...


def queueing_rule(rule: QueueingRule) -> QueueingRule:
    return step(rule)


@queueing_rule
def first_come_first_served(engine: Engine) -> None:
    serve_in_order(engine, 0)


@queueing_rule
def backfill(engine: Engine) -> None:
    serve_in_order(engine, BACKFILL_LOOKAHEAD)


@queueing_rule
def easy(engine: Engine) -> None:
    serve_in_order(engine, 0)
    backfill_behind_head(engine)


@step
def run_pass(engine: Engine) -> None:
    """A cached kernel cannot call a function that it is handed, so the rule is chosen by number."""
    clock = engine.clocks[0]
    clock.pass_ms = NEVER
    if clock.queueing == _FIFO:
        first_come_first_served(engine)
    elif clock.queueing == _BACKFILL:
        backfill(engine)
    elif clock.queueing == _EASY:
        easy(engine)
