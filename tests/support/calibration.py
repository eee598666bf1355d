"""Calibrating without Beam or files, and reading what was learned."""

import numpy as np

from shadowatt.models import Topology
from shadowatt.models.outputs import results
from shadowatt.models.site.power_curves import power_at

from .workloads import play


def learn(configured, work, metered, **options):
    return play(configured, work, metered, calibration="curve", **options)


def learned(played):
    return Topology.model_validate(played.latest[results.CALIBRATED_TOPOLOGY])


def curve(calibrated, loads):
    return power_at(next(calibrated.hosts()).cpu_power_model, np.asarray(loads, float))
