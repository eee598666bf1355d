"""What a source of live data must do. Windows, the journal and recovery are the same for every source."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from ..models.errors import InputError

if TYPE_CHECKING:  # The dashboard, which only publishes, must not wait for the simulator's imports.
    from .intake.intake import Intake

POLL_MS = 250  # The longest wait of an idle poll. A message ends it at once.


class Unreachable(InputError):
    """The source is away, or was never there. It may answer later, and its silence closes no window."""


class Away(Unreachable):
    """Slurm or Prometheus gives no answer. The message says which, and why."""


class Connection(Protocol):
    """Reads for some sites, each of which is an `Intake`.

    A site's input is a few ordered logs of the messages that Kafka would carry, by role and partition.
    `intake.cursors` has a cursor for each log, and keeps its `offset` through a restart. An offset is any
    number that rises, so a collector may use the time up to which it has asked.
    """

    def survey(self, intakes: Sequence["Intake"]) -> None:
        """Calls `add_new_cursor` for each log that has none, and sets each cursor's `end` to its log's.

        No window closes on a log that is not read to its end. Raises Unreachable.
        """
        ...

    def poll(self) -> None:
        """Gives `take` the records from each cursor's offset on, or waits up to POLL_MS for some."""
        ...

    def close(self) -> None: ...


class Source(Protocol):
    """It travels to the workers, so it can be pickled and holds no secret."""

    def connect(self, intakes: Sequence["Intake"]) -> Connection: ...
