"""Which files of a served run are damaged. Each is read once, and again when it has changed."""

import os
import threading
import time
from functools import lru_cache

from ..formats.run.contents import own_files
from ..formats.run.reader import Run
from ..formats.run.survey import Damage, check_file, find_gaps

_TURN_SECONDS = 0.25  # Of CPU. A run too large for that is checked over several calls, newest files first.
# A look at thousands of files is followed by a rest, or an open page would keep a core busy.
_MANY_FILES, _REST_FACTOR = 2000, 30

_Version = tuple[int, int, int]  # A file's change time, size and inode.


def damage_of(run: Run) -> list[Damage]:
    return _scrubber(run).look()


class _Scrubber:
    def __init__(self, run: Run) -> None:
        self._folder, self._storage = run.root, run.storage
        self._checked: dict[str, tuple[_Version, Damage | None]] = {}
        self._lock = threading.Lock()
        self._found: list[Damage] = []
        self._rests_until = 0.0

    def look(self) -> list[Damage]:
        with self._lock:
            if time.monotonic() >= self._rests_until:
                self._found = self._turn()
            return self._found

    def _turn(self) -> list[Damage]:
        began = time.thread_time()
        files = own_files(self._folder, self._storage)
        versions = {path: version for path in files if (version := self._version(path))}
        listed = time.thread_time()
        checked = {path: known for path, known in self._checked.items() if known[0] == versions.get(path)}
        for path in sorted(versions.keys() - checked, key=versions.__getitem__, reverse=True):
            checked[path] = versions[path], check_file(self._folder, path, files[path], self._storage)
            if time.thread_time() > listed + _TURN_SECONDS:
                break
        self._checked = checked
        if len(files) > _MANY_FILES:
            self._rests_until = time.monotonic() + _REST_FACTOR * (listed - began)
        found = sorted(damage for _, damage in checked.values() if damage)
        return found + find_gaps(self._folder, files, self._storage)

    def _version(self, path: str) -> _Version | None:
        try:
            stat = os.stat(f"{self._folder}/{path}")
        except FileNotFoundError:
            return None
        return stat.st_ctime_ns, stat.st_size, stat.st_ino


_scrubber = lru_cache(maxsize=8)(_Scrubber)
