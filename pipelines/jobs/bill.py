"""A bill from a run folder."""

import os

from ...formats.run import bill as billing
from ...formats.run.bill import Bill, Grouping, IdleRule, When
from ...formats.run.reader import Run
from ...formats.storage import LOCAL, is_remote


def bill(
    run: Run | str | os.PathLike[str],
    by: Grouping = "account",
    start: When = None,
    end: When = None,
    idle: IdleRule = "separate",
) -> Bill:
    """Energy, carbon and cost by user, account, partition or job, from a run that may still be going."""
    if not isinstance(run, Run):
        storage = LOCAL
        if is_remote(os.fspath(run)):
            from .remote_inputs import storage_for  # It brings the simulator, for which a bill need not wait.

            storage = storage_for(os.fspath(run))
        run = Run(run, storage)
    return billing.bill(run, by, start, end, idle)
