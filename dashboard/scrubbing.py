"""Which files of a served run are damaged. Each is read once, and again when it has changed."""

import os
import threading
import time
from functools import lru_cache

from ..formats.run.contents import own_files
from ..formats.run.reader import Run
from ..formats.run.survey import Damage, check_file, find_gaps

_TURN_SECONDS = 0.25  # Of CPU. A run too large for that is checked over several calls, newest files first.

_Version = tuple[int, int, int]  # A file's change time, size and inode.


def damage_of(run: Run) -> list[Damage]:
    return _scrubber(run).look()


class _Scrubber:
    def __init__(self, run: Run) -> None:
        self._folder, self._storage = run.root, run.storage
        self._checked: dict[str, tuple[_Version, Damage | None]] = {}
        self._lock = threading.Lock()

    def look(self) -> list[Damage]:
        with self._lock:
            files = own_files(self._folder, self._storage)
            versions = {path: version for path in files if (version := self._version(path))}
            checked = {path: known for path, known in self._checked.items() if known[0] == versions.get(path)}
            deadline = time.thread_time() + _TURN_SECONDS
            for path in sorted(versions.keys() - checked, key=versions.__getitem__, reverse=True):
                checked[path] = versions[path], check_file(self._folder, path, files[path], self._storage)
                if time.thread_time() > deadline:
                    break
            self._checked = checked
        found = sorted(damage for _, damage in checked.values() if damage)
        return found + find_gaps(self._folder, files, self._storage)

    def _version(self, path: str) -> _Version | None:
        try:
            stat = os.stat(f"{self._folder}/{path}")
        except FileNotFoundError:
            return None
        return stat.st_ctime_ns, stat.st_size, stat.st_ino


_scrubber = lru_cache(maxsize=8)(_Scrubber)
