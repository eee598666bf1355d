"""Changes for a twin that has no broker: a file of messages for each topic, in its run folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..config.kafka import Role
from ..formats.run.reader import Run
from ..formats.storage import make_folder, writing

SPOOLED_ROLES: tuple[Role, ...] = ("sim_topology", "scenarios", "control")


@dataclass(frozen=True)
class Spool:
    """A message is a line, and its offset is the place of that line's end."""

    folder: str
    run_id: str  # What was sent to a run is not for the one that replaces it.

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(f"{run.root}/.changes", run.metadata["id"])

    def append(self, role: Role, message: bytes) -> None:
        path = self._path(role)
        with writing(str(path)):
            make_folder(path.parent)
            with path.open("ab", buffering=0) as file:
                file.write(b"\n" + message + b"\n")  # The first ends whatever a power cut has left.
                os.fsync(file.fileno())

    def read(self, role: Role, offset: int) -> Iterator[tuple[int, bytes]]:
        if not (path := self._path(role)).exists():
            return
        with path.open("rb") as file:
            file.seek(offset)
            for line in file:
                offset += len(line)
                if line.endswith(b"\n") and line.strip():
                    yield offset - 1, line.strip()

    def drop_others(self) -> None:
        for path in Path(self.folder).glob("*.jsonl"):
            if not path.name.startswith(self.run_id):
                path.unlink()

    def _path(self, role: Role) -> Path:
        return Path(self.folder, f"{self.run_id}.{role}.jsonl")
