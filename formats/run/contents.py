"""Which files of a folder a run wrote. All others are the user's, and are never moved or removed."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from ...models.errors import InputError
from ...models.outputs import results
from ..storage import TEMPORARY_NAME, Storage, is_remote

METADATA = "metadata.json"
SETTINGS = "config.yaml"
SUMMARY = "summary.json"
REPORT = "report.html"
STATUS = "status.json"
SPARES = ".spare"  # Holds copies of the metadata and the settings.
NEXT = ".next-run"  # Holds a run until it is complete and replaces the folder's.
PREVIOUS = ".previous-run"  # Holds the run that a stream replaces, until that stream has results.
BRANCH_KINDS = ("references", "scenarios")

Kind = Literal["header", "journal", "snapshot", "segment", "latest", "digest", "status", "archive", "scratch"]


def _any_of(names: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, names))})"


_BRANCH = rf"(?:{_any_of(BRANCH_KINDS)}/[^/]+/)?"
_ARCHIVED = (
    r"metadata\.json|input/(?:experiment|topology)\.json|input/(?:tasks|fragments|carbon)\.parquet"
    r"|output/(?:powerSource|host|task|service)\.parquet"
)
_PATTERNS: dict[Kind, str] = {
    "header": rf"(?:{re.escape(SPARES)}/)?{_any_of([METADATA, SETTINGS])}",
    "journal": r"journal/\d{10}-\d{10}\.entries",
    "snapshot": r"state/\d{10}/(?:steps\.json|[^/]+\.state)",
    "segment": _BRANCH + _any_of(results.SCHEMAS.keys() - results.LATEST_TABLES) + r"/\d{12}\.parquet",
    "latest": _BRANCH + _any_of([*results.LATEST_TABLES, *results.DOCUMENTS]),
    "digest": _any_of([SUMMARY, REPORT]),
    "status": re.escape(STATUS),
    "archive": rf"simulator/opendc/run_\d+/(?:{_ARCHIVED})",
    "scratch": r"journal/\.owner|\.checkpoints/.+",
}
_OWN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_TEMPORARY = re.compile(rf"(?P<folder>.*/)?{TEMPORARY_NAME}")

_RESULTS = dict.fromkeys(path.split("/")[0] for path in (*results.SCHEMAS, *results.DOCUMENTS))
TOP_NAMES = (
    *_RESULTS,
    *BRANCH_KINDS,
    "journal",
    "state",
    ".checkpoints",
    REPORT,
    STATUS,
    SUMMARY,
    SETTINGS,
    METADATA,
)


def own_files(folder: str, storage: Storage) -> dict[str, Kind]:
    """By their paths within the folder, in an order in which they can be removed one by one."""
    found: dict[str, Kind] = {path: kind for path in _candidates(folder, storage) if (kind := _kind_of(path))}
    counts = Counter(map(_branch_of, found))
    # A scenario writes its tables first, so a topology with nothing beside it is the user's.
    lone = {f"{branch}/{results.CONFIGURED_TOPOLOGY}" for branch, count in counts.items() if count == 1}
    paths = sorted(
        found.keys() - lone, key=lambda path: (not path.endswith(results.CONFIGURED_TOPOLOGY), path)
    )
    return {path: found[path] for path in paths}


def remove_files(folder: str, paths: Iterable[str], storage: Storage) -> None:
    """In their order, and then the folders that this leaves empty."""
    parents = set()
    for path in paths:
        storage.delete(f"{folder}/{path}")
        while path := os.path.dirname(path):
            parents.add(path)
    for parent in () if is_remote(folder) else sorted(parents, reverse=True):
        with suppress(OSError):
            os.rmdir(f"{folder}/{parent}")


def refuse_clashes(folder: str, scenario_names: Iterable[str], storage: Storage) -> None:
    """Users keep their scenarios' files in `scenarios/` too, where a run may need the same name."""
    for name in set(scenario_names).intersection(storage.names(f"{folder}/scenarios")):
        branch = f"scenarios/{name}"
        topology = f"{branch}/{results.CONFIGURED_TOPOLOGY}"
        if os.path.isfile(f"{folder}/{branch}"):
            taken = branch
        elif storage.exists(f"{folder}/{topology}") and topology not in own_files(folder, storage):
            taken = topology
        else:
            continue
        raise InputError(
            f"the scenario {name!r} would replace your {folder}/{taken}; move that, or rename the scenario"
        )


def _candidates(folder: str, storage: Storage) -> list[str]:
    """A local folder may hold large trees of the user's, which are not walked."""
    if is_remote(folder):
        return storage.files(folder)
    names = os.listdir(folder) if os.path.isdir(folder) else []
    below = (f"{top}/{path}" for top in {*TOP_NAMES, SPARES} for path in storage.files(f"{folder}/{top}"))
    return [*(name for name in names if os.path.isfile(f"{folder}/{name}")), *below]


def _kind_of(path: str) -> Kind | None:
    if temporary := _TEMPORARY.fullmatch(path):
        return "scratch" if _OWN.fullmatch((temporary["folder"] or "") + temporary["name"]) else None
    found = _OWN.fullmatch(path)
    return found and found.lastgroup  # pyright: ignore[reportReturnType]


def _branch_of(path: str) -> str:
    return "/".join(path.split("/")[:2])
