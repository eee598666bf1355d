"""One host property, chosen from a grid."""

import json

import numpy as np
import pytest

from shadowatt.models import InputError
from shadowatt.models.outputs import results
from support.workloads import host, play, readings, seconds, task, tasks, topology

WORK = tasks(*(task(at, [(600, 1000 + at % 2500)], 2) for at in range(0, 3600, 100)))


def mse(factor, **changes):
    model = {"modelType": "mse", "idlePower": 100, "maxPower": 300, "calibrationFactor": factor}
    return topology(host(**{"count": 4, "model": model} | changes))


def calibrated(configured, true, **grid):
    samples = play(true, WORK).samples
    meter = readings(seconds(samples["timestamp"]), samples["power_draw"])
    return play(configured, WORK, meter, calibration="grid", **grid)


def test_the_default_grid_finds_the_factor_and_applies_it_from_the_next_window():
    played = calibrated(mse(3), mse(7))
    assert set(played.column("best_value", results.CALIBRATIONS)) == {7}
    (change,) = played.table(results.TOPOLOGIES).to_pylist()
    assert json.loads(change["topology"]) == mse(7).as_written()
    errors = played.column("mape", results.WINDOWS)
    assert errors[0] > 0.1
    assert errors[1:] == pytest.approx(np.zeros(len(errors) - 1), abs=1e-9)
    assert played.samples["power_uncalibrated"] == play(mse(3), WORK).samples["power_draw"]


def test_a_value_that_scores_worse_than_the_one_in_force_is_never_chosen():
    played = calibrated(mse(2), mse(2))
    assert set(played.column("best_value", results.CALIBRATIONS)) == {2}
    assert len(played.table(results.TOPOLOGIES)) == 0


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(
    ("path", "change", "grid", "found"),
    [
        ("count", {"count": 6}, (2, 8), 6),
        ("cpu.coreCount", {"cores": 6}, (2, 8), 6),
        ("cpu.coreSpeed", {"mhz": 1500}, (500, 2000), 1500),
    ],
)
def test_any_numeric_property_can_be_calibrated(path, change, grid, found, workers):
    options = {
        "min_value": grid[0],
        "max_value": grid[1],
        "linspace_points": 4,
        "max_parallel_workers": workers,
    }
    played = calibrated(mse(3), mse(3, **change), calibrated_property=path, **options)
    assert played.column("best_value", results.CALIBRATIONS)[-1] == found
    assert played.scores["mape"] < played.scores["mape_uncalibrated"]


def test_a_property_that_the_model_lacks_is_refused():
    with pytest.raises(InputError, match="asymUtil"):
        calibrated(mse(3), mse(3), calibrated_property="cpuPowerModel.asymUtil")
