"""Keeping user names from a reader who may not see them.

Names reach an answer in three ways: in a bill's rows, in the raw records that were set aside, and in
sentences that quote the input. The bill has rules of its own, and the other two are handled here.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ..formats.run.reader import Run
from ..formats.run.segments import read_parquet
from ..models.outputs import results

WITHHELD = "(withheld, since it may name a user)"

_SOMEONE = "(a user)"
_MEASURED = ("power", "load", "gpu_power", "gpu_load", "facility_power", "weather", "carbon", "price")
_PROSE = {"warnings", "notes", "sentence", "reason", "why", "payload", "source", "position"}
_QUOTED = re.compile(r"""(?<!\w)(?:'.*?'|".*?")(?!\w)""")
_WORD = re.compile(r"\w+(?:[-.@]\w+)*")


def owners(run: Run, column: str) -> frozenset[str]:
    """The users or the accounts of the run's jobs, ended or running."""
    names = run.storage.names(f"{run.root}/{results.JOB_RUNS}")
    files, run_id = [name for name in names if name.endswith(".parquet")], run.metadata.get("id")
    # Only a table's last file ever changes.
    return frozenset(run.table(results.OPEN_HOUR, [column])[column].unique().drop_null().to_pylist()).union(
        *(_settled_owners(run, run_id, file, column) for file in files[:-1]),
        *(_owners_in(run, file, column) for file in files[-1:]),
    )


def _owners_in(run: Run, file: str, column: str) -> frozenset[str]:
    path, schema = f"{run.root}/{results.JOB_RUNS}/{file}", results.SCHEMAS[results.JOB_RUNS]
    return frozenset(
        read_parquet(path, run.storage, schema, [column])[column].unique().drop_null().to_pylist()
    )


@lru_cache(maxsize=4096)
def _settled_owners(run: Run, run_id: str | None, file: str, column: str) -> frozenset[str]:
    return _owners_in(run, file, column)


def user_names(run: Run) -> set[str]:
    """A number names nobody, and would be found in every figure."""
    return {name for name in owners(run, "user") if not name.isdigit()}


def is_change(source: str, run: Run) -> bool:
    """Whether a rejected record's source is that of scenarios or controls."""
    topics = (run.settings.kafka.topic(role, "").name for role in ("scenarios", "control"))
    return source in ("scenarios", "controls") or source.endswith(tuple(topics))


class Redactor:
    """Called with a JSON document, it gives one without user names."""

    def __init__(self, run: Run) -> None:
        inputs = run.metadata.get("inputs", {})
        files = (path for kind, path in inputs.items() if kind.split()[0] in _MEASURED)
        self._run, self._nameless = run, {*_MEASURED, "controls", *files}
        self._names = user_names(run)
        self._is_change = lru_cache(lambda source: is_change(source, run))

    def __call__(self, value: Any, is_prose: bool = False) -> Any:
        if isinstance(value, str):
            return self._sentence(value) if is_prose else value
        if isinstance(value, Mapping):
            if {"source", "reason"} <= value.keys():
                value = self._record(value)
            value = {**value, "user": _SOMEONE} if value.get("user") else value  # As in a scenario's `where`.
            return {key: self(each, is_prose or key in _PROSE) for key, each in value.items()}
        if isinstance(value, list) and value and isinstance(value[0], str | Mapping):
            return [self(each, is_prose) for each in value]
        return value

    def _record(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        """A record that was set aside never reached the accounts, so its user's name is not known."""
        if record["source"] in self._nameless:
            return record
        reason = record["reason"] if self._is_change(record["source"]) else _unquoted(record["reason"])
        return {**record, "reason": reason} | ({"payload": WITHHELD} if record.get("payload") else {})

    def _sentence(self, text: str) -> str:
        if "set aside" in text and text.partition(": ")[0] not in self._nameless:
            text = _unquoted(text)
        return _WORD.sub(lambda word: _SOMEONE if word[0] in self._names else word[0], text)


def _unquoted(text: str) -> str:
    return _QUOTED.sub("'…'", text)
