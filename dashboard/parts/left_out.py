"""All of a run's input that did not reach its results, whichever step left it out."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ...formats.parsing.findings import listed
from ...formats.run.reader import Run
from ...models.outputs import results
from .listing import MAX_ROWS, listing

_MAX_PAYLOAD_CHARACTERS = 200
# The twin counts any input under `<noun>_<ending>`. Late tasks are played, and other late records rejected.
_COUNTED = {
    "outside": ("left out", "they lie outside the run"),
    "ignored": ("not scored", "they are not above 0 W"),
    "stuck": ("not scored", "the meter was stuck"),
    "cut_off": ("cut off", "they had not finished when the run ended"),
}
_LATE = "they came after their window had closed"
_NOUNS = {"loads": "load readings", "facility": "facility readings"}
_SAYS_SO = re.compile(r"left out|leaves? (?:\w+ )?out|not part of|no effect")

_Row = tuple[str, str, int]


def left_out(run: Run, summary: dict[str, Any]) -> dict[str, Any]:
    rejected, metadata = run.rejected, run.metadata
    totals = run.document(results.SIMULATOR_TOTALS) or {}
    counts = [row for row in (*_counts(summary), *_columns(summary)) if row[2]]
    said = (*metadata.get("warnings", []), *metadata.get("notes", []), *totals.get("warnings", []))
    return {
        "counts": [dict(zip(("what", "why", "count"), row, strict=True)) for row in counts],
        "reasons": _reasons(rejected),
        "records": listing(_latest(rejected), len(rejected)),
        "notes": [text for text in dict.fromkeys(said) if _SAYS_SO.search(text)],
    }


def _counts(summary: dict[str, Any]) -> Iterator[_Row]:
    for state in ("skipped", "terminated"):
        for why, count in summary.get(f"{state}_reasons", {}).items():
            yield f"tasks {state}", why, count
    yield "tasks delayed", _LATE, summary.get("tasks_late", 0)
    yield "jobs delayed", _LATE, summary.get("jobs_late", 0)
    yield "jobs ended by the twin", "they were gone, and no end was recorded", summary.get("jobs_lost", 0)
    yield "facility readings left out", _LATE, summary.get("facility_late", 0)
    for key, count in (summary | summary.get("evidence", {})).items():
        for ending, (fate, why) in _COUNTED.items():
            if (noun := key.removesuffix(f"_{ending}")) != key and isinstance(count, int):
                yield f"{_NOUNS.get(noun, noun.replace('_', ' '))} {fate}", why, count


def _columns(summary: dict[str, Any]) -> Iterator[_Row]:
    for table, uses in summary.get("columns", {}).items():
        for use, names in uses.items():
            # OpenDT's tables state each reading a second time, as energy.
            names = [name for name in names if name != "energy_usage"]
            if use.startswith("left out"):
                why = f"{use.removeprefix('left out: ')} ({listed(names)})"
                yield f"columns of the {table.replace('_', ' ')} table left out", why, len(names)


def _reasons(rejected: pa.Table) -> dict[str, Any]:
    groups = rejected.group_by(["source", "reason"], use_threads=False).aggregate([([], "count_all")])
    groups = groups.rename_columns({"count_all": "count"}).sort_by([("count", "descending")])
    return listing(groups.slice(0, MAX_ROWS).to_pylist(), len(groups))


def _latest(rejected: pa.Table) -> list[dict[str, Any]]:
    rows = rejected.slice(max(len(rejected) - MAX_ROWS, 0)).to_pylist()[::-1]
    for row in rows:
        if len(row["payload"] or "") > _MAX_PAYLOAD_CHARACTERS:
            row["payload"] = row["payload"][:_MAX_PAYLOAD_CHARACTERS] + "…"
    return rows
