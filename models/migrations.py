"""What has changed between the stored formats, beyond fields that were added with a default.

A migration takes one stored object's fields as its format wrote them, and gives them as the next format
would. Objects within it are migrated first. Its tables and arrays are conformed to today's afterwards.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

FORMAT_VERSION = 2

Fields = dict[str, Any]
Migration = Callable[[Fields], Fields]


def renamed(**new_names: str) -> Migration:
    return lambda fields: {new_names.get(name, name): value for name, value in fields.items()}


def _without_empty_calibrator(fields: Fields) -> Fields:
    """Format 1 has None where calibration is off. The field's default now stands for that."""
    return {name: value for name, value in fields.items() if name != "calibrator" or value is not None}


def _with_five_terms(fields: Fields) -> Fields:
    """A snapshot may lack the weights of the correction's two memories. They were 1, with no evidence."""
    lacking = (0, 5 - len(fields["weights"]))
    return fields | {
        "weights": np.pad(fields["weights"], lacking, constant_values=1.0),
        "gram": np.pad(fields["gram"], lacking),
        "moment": np.pad(fields["moment"], lacking),
    }


def _with_idle_unknowns(fields: Fields) -> Fields:
    """Each type of 12 rises gains its idle watts. Their feature is the constant's, which keeps their sum."""
    size = len(fields["solution"])
    places = np.pad(np.arange(size), (0, size // 12))
    return fields | {
        "solution": np.pad(fields["solution"], (0, size // 12)),
        "gram": fields["gram"][np.ix_(places, places)],
        "moment": fields["moment"][places],
        "recent": np.ascontiguousarray(fields["recent"][:, [*places, size]]),
    }


def _without_smoothing(fields: Fields) -> Fields:
    """A fit goes on under the prior that it began with, so that an upgrade does not move its curves."""
    return fields | {"smooth": False}


# By the format that they start from, and by stored name.
MIGRATIONS: dict[int, dict[str, Migration]] = {
    1: {
        **dict.fromkeys(["WindowCloser", "Simulation", "Sampler"], renamed(cadence="time_grid")),
        "Comparison": renamed(watch="detector"),
        "Baseline": _without_empty_calibrator,
        "CurveLearner": _without_smoothing,
        "Fit": _with_idle_unknowns,
        "Corrector": _with_five_terms,
    }
}


def migrate(stored_name: str, fields: Fields, version: int) -> Fields:
    for older in range(version, FORMAT_VERSION):
        if migration := MIGRATIONS.get(older, {}).get(stored_name):
            fields = migration(fields)
    return fields
