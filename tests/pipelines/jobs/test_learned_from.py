"""Starting from what another run learned."""

import shutil

import numpy as np
import pytest

from shadowatt.models import InputError, Topology
from shadowatt.models.twin import synthetic
from shadowatt.pipelines import backfill
from support.cli import shadowatt
from support.format_1 import STORED
from support.workloads import write_folder

FASTER = [{"name": "faster", "scale": {"cpu.coreSpeed": 1.3}}]


def folder_of(path, days, seed):
    recording = synthetic.generate(days, seed)
    return write_folder(path, recording.topology, recording.tasks, recording.readings)


def models_of(run):
    return [host.cpu_power_model for host in Topology(**run.document("calibrator/topology.json")).hosts()]


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    root = tmp_path_factory.mktemp("teacher")
    return backfill(folder_of(root / "site", 2, 0), root / "run")


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    return folder_of(tmp_path_factory.mktemp("later"), 0.25, 1)


def test_a_frozen_run_keeps_the_curves_and_their_ranges(teacher, later, tmp_path):
    frozen = backfill(later, tmp_path / "a", learned_from=teacher.folder, calibration="off", scenarios=FASTER)
    blind = backfill(later, tmp_path / "b", calibration="off", scenarios=FASTER)

    assert models_of(frozen) == models_of(teacher)
    assert frozen.summary["mape"] < 1 < 5 < frozen.summary["mape_uncalibrated"] == blind.summary["mape"]
    assert frozen.scenario("faster").samples["power_uncalibrated"].null_count > 0
    widths = [np.ptp(run.summary["scenarios"]["faster"]["ranges"]["energy_kwh"]) for run in (frozen, blind)]
    assert 0 < 2 * widths[0] < widths[1]


def test_a_run_that_calibrates_is_right_from_its_first_window_and_goes_on_learning(teacher, later, tmp_path):
    run, fresh = backfill(later, tmp_path / "a", learned_from=teacher.folder), backfill(later, tmp_path / "b")
    assert run.windows["mape"][0].as_py() < 1.5 < 5 < fresh.windows["mape"][0].as_py()
    assert models_of(run) != models_of(teacher)


def test_groups_are_matched_by_name_and_one_without_a_match_is_named(teacher, later, tmp_path):
    topology = teacher.document("topology.json")
    thin, fat = topology["clusters"][0]["hosts"]
    topology["clusters"][0]["hosts"] = [
        fat | {"name": "new", "cpu": {"coreCount": 96, "coreSpeed": 3000}},
        thin | {"count": 50},
    ]
    run = backfill(later, tmp_path, topology=topology, learned_from=teacher.folder, calibration="off")
    assert [model.model_type for model in models_of(run)] == ["linear", "interpolated"]
    assert models_of(run)[1] == models_of(teacher)[0]
    assert any(
        "no host group with the name or the hardware of new" in text for text in run.summary["warnings"]
    )


def test_a_run_of_format_1_can_teach(later, tmp_path):
    old = shutil.copytree(STORED / "finished", tmp_path / "old")
    run = backfill(later, tmp_path / "new", learned_from=old, calibration="off", scenarios=FASTER)
    assert run.summary["mape"] < run.summary["mape_uncalibrated"] / 2
    assert np.ptp(run.summary["scenarios"]["faster"]["ranges"]["energy_kwh"]) > 0


def test_a_run_that_learned_nothing_or_is_none_is_refused(teacher, later, tmp_path):
    blind = backfill(later, tmp_path / "blind", calibration="off")
    with pytest.raises(InputError, match="has learned nothing"):
        backfill(later, tmp_path / "out", learned_from=blind.folder)
    with pytest.raises(InputError, match="curve or off"):
        backfill(later, tmp_path / "out", learned_from=teacher.folder, calibration="grid")
    assert shadowatt("backfill", later, "--out", tmp_path / "out", "--learned-from", tmp_path).status == 2


def test_in_a_configuration_the_run_is_relative_to_the_file(teacher, later, tmp_path):
    shutil.copytree(teacher.folder, tmp_path / "first")
    (tmp_path / "config.yaml").write_text("inputs: {learned_from: first}")
    run = backfill(later, tmp_path / "run", config=tmp_path / "config.yaml", calibration="off")
    assert models_of(run) == models_of(teacher)
