"""The saved state of a run's steps, from which a stream resumes."""

import json
from collections.abc import Sequence
from typing import Any

from ...models import codec
from ..storage import LOCAL, Storage

_MANIFEST = "steps.json"


class Snapshots:
    """A snapshot is a folder named for the last sequence that it covers, with a file for each step."""

    def __init__(self, folder: str, storage: Storage = LOCAL, further_steps: Sequence[str] = ()) -> None:
        self._folder, self._storage = f"{folder}/state", storage
        self._further_steps = further_steps

    def save(self, sequence: int, step: str, state: Any) -> None:
        if self._is_needed(sequence):
            self._storage.write(self._path(sequence, _file_name(step)), codec.encode(state))

    def load(self, sequence: int, step: str) -> Any:
        return codec.decode(self._storage.read(self._path(sequence, _file_name(step))))

    def expect(self, sequence: int, steps: list[str]) -> None:
        """Lists the steps that make this snapshot complete. Their number grows with the scenarios."""
        if self._is_needed(sequence):
            manifest = json.dumps([*steps, *self._further_steps])
            self._storage.write(self._path(sequence, _MANIFEST), manifest.encode())

    def newest_complete(self) -> int | None:
        return next(
            (sequence for sequence in reversed(self._sequences()) if self._is_complete(sequence)), None
        )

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
            steps = json.loads(self._storage.read(self._path(sequence, _MANIFEST)))
        except OSError:  # Pruned this moment.
            return False
        return names >= set(map(_file_name, steps))

    def _sequences(self) -> list[int]:
        return [int(name) for name in self._storage.names(self._folder) if name.isdecimal()]

    def _path(self, sequence: int, *names: str) -> str:
        return "/".join([self._folder, f"{sequence:010d}", *names])


def _file_name(step: str) -> str:
    return f"{step.replace('/', '+')}.state"
