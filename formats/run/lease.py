"""A hold on folders without file locks: a file in each, which a thread rewrites while its process lives."""

import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count

from ...models.errors import InputError
from ..storage import Storage

RENEW_SECONDS = 2.0
_PATIENCE = 8  # The renewals that a holder may miss. No two clocks are compared.


def in_use(folder: str) -> InputError:
    return InputError(
        f"{folder} is in use by another stream, backfill or repair; stop that one, or choose another --out"
    )


@contextmanager
def leased(folders: Sequence[str], storage: Storage) -> Iterator[None]:
    leases = [_Lease(folder, storage) for folder in folders]
    _refuse_if_renewed(leases)
    ended = threading.Event()
    thread = threading.Thread(target=_keep_renewing, args=[leases, ended], daemon=True)
    try:
        for lease in leases:
            lease.write()
        time.sleep(RENEW_SECONDS / 4)  # Of two that begin together, the last to write goes on.
        _refuse_if_lost(leases)
        thread.start()
        yield
        _refuse_if_lost(leases)
    finally:
        ended.set()
        if thread.is_alive():
            thread.join()
        for lease in leases:
            with suppress(OSError):  # It then runs out.
                lease.release()


class _Lease:
    def __init__(self, folder: str, storage: Storage) -> None:
        self.folder, self._path, self._storage = folder, f"{folder}/.lease", storage
        self._holder, self._renewals = uuid.uuid4().hex.encode(), count()

    def read(self) -> bytes | None:
        return self._storage.read(self._path) if self._storage.exists(self._path) else None

    def is_lost(self) -> bool:
        return not (self.read() or self._holder).startswith(self._holder)

    def write(self) -> None:
        self._storage.write(self._path, b"%s %d" % (self._holder, next(self._renewals)), durable=False)

    def release(self) -> None:
        if not self.is_lost():
            self._storage.delete(self._path)


def _refuse_if_renewed(leases: list[_Lease]) -> None:
    held = {lease: content for lease in leases if (content := lease.read()) is not None}
    for _ in range(4 * _PATIENCE if held else 0):
        time.sleep(RENEW_SECONDS / 4)
        for lease, content in held.items():
            if lease.read() != content:
                raise in_use(lease.folder)


def _refuse_if_lost(leases: list[_Lease]) -> None:
    for lease in leases:
        if lease.is_lost():
            raise in_use(lease.folder)


def _keep_renewing(leases: list[_Lease], ended: threading.Event) -> None:
    while not ended.wait(RENEW_SECONDS):
        for lease in leases:
            with suppress(OSError):  # The next try may come in time.
                if not lease.is_lost():
                    lease.write()
