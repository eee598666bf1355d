"""What all stateful steps share: they take a key's elements by sequence, and save and load their state."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
from apache_beam.transforms.userstate import ReadModifyWriteStateSpec

from ...config.settings import Settings
from ...formats.run.snapshots import Snapshots
from ...models.codec import stored
from .coders import StoredCoder
from .storage import BeamStorage


@dataclass(frozen=True)
class SiteRun:
    """Where one site's results go, and the settings that decide them."""

    folder: str
    settings: Settings = field(default_factory=Settings)
    resume_from: int | None = None  # A complete snapshot. The first element then has the next sequence.
    further_steps: tuple[str, ...] = ()  # Steps outside RunTwin without which no snapshot is complete.

    @property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.folder, BeamStorage(), self.further_steps)


Runs = Mapping[str, SiteRun]  # By site name, which is the key and holds no slash.


@stored
@dataclass
class Position:
    sequence: int  # The next to take.
    state: Any
    early: list[Any] = field(default_factory=list)


POSITION: Any = beam.DoFn.StateParam(ReadModifyWriteStateSpec("position", StoredCoder()))


class InOrder(beam.DoFn):
    """Beam promises no order between steps, so this drops repeats and holds elements that come early.

    A key is a site's name or, for a scenario, that and the scenario's folder: `ams/scenarios/cap`.
    """

    def __init__(self, runs: Runs, name: str) -> None:
        self.runs, self.name = dict(runs), name

    def begin(self, run: SiteRun) -> Any:
        """The state before the first element."""
        raise NotImplementedError

    def take(self, key: str, run: SiteRun, state: Any, element: Any) -> Iterator[Any]:
        """Advances the state by one element, and yields the step's output."""
        raise NotImplementedError

    def process(self, keyed: tuple[str, Any], cell: Any = POSITION) -> Iterator[Any]:
        position = cell.read() or self.first_position(*keyed)
        yield from self.advance(position, *keyed)
        cell.write(position)

    def advance(self, position: Position, key: str, element: Any) -> Iterator[Any]:
        """Takes the element if its turn has come, and then those that waited for it."""
        run, step = self._step_of(key)
        waiting = {each.sequence: each for each in (element, *position.early)}
        while element := waiting.get(position.sequence):
            yield from self.take(key, run, position.state, element)
            if element.snapshot:
                run.snapshots.save(element.sequence, step, position.state)
            position.sequence += 1
        position.early = [each for each in waiting.values() if each.sequence > position.sequence]

    def first_position(self, key: str, element: Any) -> Position:
        run, step = self._step_of(key)
        first_sequence = getattr(element, "first_sequence", 0)  # A scenario may join later.
        if run.resume_from is None or run.resume_from < first_sequence:
            return Position(first_sequence, self.begin(run))
        return Position(run.resume_from + 1, run.snapshots.load(run.resume_from, step))

    def _step_of(self, key: str) -> tuple[SiteRun, str]:
        site, _, branch = key.partition("/")
        return self.runs[site], step_name(self.name, branch)


def step_name(name: str, branch: str) -> str:
    return f"{name}/{branch}" if branch else name
