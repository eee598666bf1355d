"""The saved state of a run's steps, from which a stream resumes."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ...models import codec
from ..storage import LOCAL, Storage
from .damage import parsing, sealed, unsealed

_MANIFEST = "steps.json"


class Snapshots:
    """A snapshot is a folder named for the last sequence that it covers, with a file for each step."""

    def __init__(self, folder: str, storage: Storage = LOCAL, further_steps: Sequence[str] = ()) -> None:
        self._folder, self._storage = f"{folder}/state", storage
        self._further_steps = further_steps

    def save(self, sequence: int, step: str, state: Any) -> None:
        if self._is_needed(sequence):
            self._storage.write(self._path(sequence, _file_name(step)), sealed(codec.encode(state)))

    def load(self, sequence: int, step: str) -> Any:
        path = self._path(sequence, _file_name(step))
        data = self._storage.read(path)
        with parsing(path):
            return codec.decode(checked_state(data))

    def load_all(self, sequence: int) -> dict[str, Any]:
        return {step: self.load(sequence, step) for step in self._steps(sequence)}

    def expect(self, sequence: int, steps: list[str]) -> None:
        """Lists the steps that make this snapshot complete. Their number grows with the scenarios."""
        if self._is_needed(sequence):
            manifest = json.dumps([*steps, *self._further_steps])
            self._storage.write(self._path(sequence, _MANIFEST), manifest.encode())

    def complete(self) -> Iterator[int]:
        """The newest first."""
        return filter(self._is_complete, reversed(self._sequences()))

    def newest_complete(self) -> int | None:
        return next(self.complete(), None)

    def prune(self, keep: int | None) -> None:
        """Removes the snapshots that a newer complete one has made needless, other than `keep`."""
        newest = self.newest_complete() or 0
        for sequence in self._sequences():
            if sequence < newest and sequence != keep:
                self._storage.delete(self._path(sequence))

    def _is_needed(self, sequence: int) -> bool:
        """A runner that goes back to its checkpoint passes snapshots again that may be pruned any moment."""
        newest = self.newest_complete()
        return newest is None or sequence > newest

    def _is_complete(self, sequence: int) -> bool:
        names = set(self._storage.names(self._path(sequence)))
        if _MANIFEST not in names:
            return False
        try:
            return names >= set(map(_file_name, self._steps(sequence)))
        except OSError:  # Damaged, or pruned this moment.
            return False

    def _steps(self, sequence: int) -> list[str]:
        data = self._storage.read(path := self._path(sequence, _MANIFEST))
        with parsing(path):
            return [*map(str, json.loads(data))]

    def _sequences(self) -> list[int]:
        return [
            int(name) for name in self._storage.names(self._folder) if name.isdecimal() and len(name) == 10
        ]

    def _path(self, sequence: int, *names: str) -> str:
        return "/".join([self._folder, f"{sequence:010d}", *names])


def checked_state(data: bytes) -> bytes:
    """A state file's content as the codec wrote it. Raises if the file is damaged."""
    if not codec.is_whole(encoded := unsealed(data)):
        raise ValueError("the state is not as long as it says")
    return encoded


def _file_name(step: str) -> str:
    return f"{step.replace('/', '+')}.state"
