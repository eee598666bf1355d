"""`report.html`: the page with its scripts and a run's data inside it."""

import os

from ..formats.run.contents import REPORT
from ..formats.run.reader import Run
from ..formats.storage import LOCAL, Storage
from .columns import Period
from .overview import overview
from .page import report_page
from .series import OPENING_POINTS, Series

# Over all lines at the finest level. Each takes 5.3 bytes, and plotly.js is 4.7 MB of the report already.
MAX_VALUES = 380_000
_LEVEL_RATIO = 8


def write_report(folder: str | os.PathLike[str], storage: Storage = LOCAL, *, finishing: bool = False) -> str:
    """Returns the report's path. It holds each line at several levels of detail, for zooming.

    `finishing` is for a run that will be marked as finished once it has this report.
    """
    run = Run(folder, storage)
    series, facts = Series.read(run, Period()), overview(run)
    facts["finished"] |= finishing
    levels = [MAX_VALUES // (len(series.site.lines) + len(series.scenarios.lines) + 1)]
    while levels[0] > 2 * OPENING_POINTS:
        levels.insert(0, max(levels[0] // _LEVEL_RATIO, OPENING_POINTS))
    data = {"overview": facts, "levels": [series.reduced(points) for points in levels]}
    path = f"{run.root}/{REPORT}"
    storage.write(path, report_page(facts["name"], data))
    return path
