"""How the hot loops are compiled and cached."""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, config, event
from numba.extending import register_jitable
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # One element of a structured array. Compiled code reads its fields as attributes.
Array = Any

log = logging.getLogger("shadowatt")

# Kernels only fill arrays that their callers own. Without Numba's runtime they skip reference counting.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cache_folder() -> str:
    """Numba notices a change to a kernel's own file only, so the folder is named for all of them."""
    sources = [(path.stem, path.read_bytes()) for path in sorted(Path(__file__).parent.rglob("*.py"))]
    compiled = (
        text
        for name, text in sources
        if b".jit import" in text or name in ("jit", "limits", "rules", "units")
    )
    digest = hashlib.sha256(b"".join(compiled))
    return os.path.join(
        os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("shadowatt"), digest.hexdigest()[:16]
    )


_CACHE_FOLDER = _cache_folder()
_KERNELS: list[Any] = []


class _Cache(caching.FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import its whole compiler, which takes longer than simulating a week."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Function) -> Function:
    """A compiled entry point: cached on disk, and free of the GIL while it runs."""
    compiled, settings = cast(Any, numba.njit)(nogil=True, **_OPTIONS)(function), cast(Any, config)
    users_folder, settings.CACHE_DIR = settings.CACHE_DIR, _CACHE_FOLDER
    try:
        compiled._cache = _Cache(function)
    finally:
        settings.CACHE_DIR = users_folder
    _KERNELS.append(compiled)
    return compiled


def step(function: Function) -> Function:
    """A part of a kernel. Called from Python, it runs as plain Python."""
    return cast(Function, cast(Any, register_jitable(**_OPTIONS))(function))


def hot_step(function: Function) -> Function:
    """A step that runs for every fragment, and so is inlined into its callers."""
    return cast(Function, cast(Any, register_jitable(forceinline=True, **_OPTIONS))(function))


def record_type(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


class _CompileNotice(event.Listener):
    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and any(event.data["dispatcher"] is compiled for compiled in _KERNELS):
            self.given = True
            log.info("Compiling the simulator for this machine. This happens once, and takes about a minute.")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
