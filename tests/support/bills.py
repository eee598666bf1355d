"""Bills from the rows of `play`, without Beam."""

from unittest.mock import patch

from shadowatt.config.settings import Settings
from shadowatt.formats.run.bill import bill
from shadowatt.formats.run.writer import RowWriter, create_run
from shadowatt.formats.storage import LOCAL
from shadowatt.models import Arrivals
from shadowatt.models.inputs.tables import rows_between
from shadowatt.models.outputs import results
from shadowatt.models.units import to_iso

from . import workloads
from .workloads import ms


def stored_run(played, folder):
    run = create_run(str(folder), Settings(), {})
    paths = results.JOB_RUNS, results.JOB_HOURS, results.SITE_MINUTES, results.SLURM_SCALES
    rows = results.Rows(0, False, {path: played.table(path) for path in paths}, played.latest)
    RowWriter().write(rows, run.folder, LOCAL)
    return run


def billed(run, column="energy_kwh", by="user", start=None, end=None, **options):
    """One column by name. Times are seconds from T0."""
    table = bill(
        run, by, *(None if time is None else to_iso(ms(time)) for time in (start, end)), **options
    ).table
    return dict(zip(table[by].to_pylist(), table[column].to_pylist(), strict=True))


def played_with(measured, *arguments, **options):
    """`play`, with further tables of Arrivals by name."""
    passed_ms = [0]

    def arrivals(*given, **fields):
        passed_ms.append(fields["heartbeat_ms"] or 2**62)
        bounds_ms = passed_ms[-2] + 1, passed_ms[-1] + 1
        rows = {name: rows_between(table, "time_ms", *bounds_ms) for name, table in measured.items()}
        return Arrivals(*given, **fields | rows)

    with patch.object(workloads, "Arrivals", arrivals):
        return workloads.play(*arguments, **options)
