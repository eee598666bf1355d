"""A calibrator of the user's own."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from shadowatt.models import InputError, Topology
from shadowatt.pipelines import archive, backfill
from support.workloads import assert_same_tables, play, readings, task, tasks, topology, write_folder

WORK = tasks(task(0, [(3000, 4000)], 4))
METER = readings(range(30, 3000, 30), [450] * 99)


def changed(site, **host):
    written = site.as_written()
    written["clusters"][0]["hosts"][0] |= host
    return Topology.model_validate(written)


@dataclass
class Halfway:
    """Moves the maximum half of the way to what all readings so far ask for."""

    max_w: float = 300.0
    seen_w: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def calibrate(self, window):
        self.seen_w = np.append(self.seen_w, window.metered_w)
        self.max_w += float(self.seen_w.mean() - window.predict(window.topology).mean()) / 2
        model = {"modelType": "linear", "idlePower": 100, "maxPower": self.max_w}
        return changed(window.topology, cpuPowerModel=model)


@dataclass
class Greedy:
    def calibrate(self, window):
        return changed(window.topology, count=2)


def test_each_window_runs_on_what_it_chose_after_the_one_before(tmp_path):
    mine = Halfway()
    run = backfill(
        write_folder(tmp_path / "site", topology(), WORK, METER), tmp_path / "run", calibrator=mine
    )

    assert run.samples["power_model"].to_pylist()[:40:10] == [300, 375, 412.5, 431.25]
    assert set(run.calibrations["calibrated_property"].to_pylist()) == {"Halfway"}
    assert (run.summary["calibration"], mine.max_w) == ("custom", 300)
    archive(run.folder, 3, calibrator=mine)
    assert (tmp_path / "run/simulator/opendc/run_3").is_dir()


def test_its_fields_outlast_a_restart():
    whole = play(topology(), WORK, METER, calibration="custom", calibrator=Halfway())
    cut = play(topology(), WORK, METER, calibration="custom", calibrator=Halfway(), heartbeats=[600, 900])
    assert_same_tables(cut, whole)


@pytest.mark.parametrize(
    ("calibrator", "message"),
    [
        (Greedy(), "may change only cpuPowerModel"),
        (print, "dataclass"),
        (Halfway({1}), "its fields may hold"),
    ],
)
def test_one_that_breaks_the_rules_is_refused(calibrator, message):
    with pytest.raises(InputError, match=message):
        play(topology(), WORK, METER, calibration="custom", calibrator=calibrator)
