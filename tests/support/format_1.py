"""The runs that version 0.1.0 stored in `tests/format_1`."""

from pathlib import Path

import pyarrow.parquet as pq

from shadowatt.models.outputs import results

STORED = Path(__file__).parents[1] / "format_1"


def stored_tables(kind):
    """Each growing table as a plain Parquet reader sees it, with its branch of the run and its path there."""
    for branch in ("", "scenarios/cap-300", "references/stretch-1"):
        for path in results.SCHEMAS:
            if (folder := STORED / kind / branch / path).is_dir():
                yield branch, path, pq.read_table(folder)


def assert_holds(run, kind):
    tables = list(stored_tables(kind))
    assert len(tables) == 19
    for branch, path, table in tables:
        assert run.branch(branch).table(path, table.column_names).slice(0, len(table)).equals(table), path
