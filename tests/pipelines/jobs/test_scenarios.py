import json

import numpy as np
import pyarrow as pa
import pytest
import yaml
from pytest import approx

from shadowatt.models.outputs import results
from shadowatt.models.site.carbon import CarbonTrace
from shadowatt.pipelines import backfill
from support.cli import shadowatt
from support.joulie import cap, node, solved, watts
from support.workloads import LINEAR, host, ms, readings, seconds, task, tasks, topology, write_folder

KWH = 3.6e6
ASSUMED = "the response of power and speed to frequency is assumed, not calibrated"
FULL = task(fragments=[(600, 16_000)], cores=16)
CAPPED_S = 828.311  # 600 s of work under 300 W.


def scenarios_file(folder, *scenarios):
    path = folder / "scenarios.yaml"
    path.write_text(yaml.safe_dump({"scenarios": list(scenarios)}))
    return path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Two tasks of 600 s on two default nodes, on a grid that goes from 100 to 400 g/kWh at 720 s."""
    folder = tmp_path_factory.mktemp("scenarios")
    carbon = CarbonTrace(np.array([ms(0), ms(720), ms(7200)]), np.array([100.0, 400.0, 400.0]))
    write_folder(folder / "site", node(count=2), tasks(FULL, FULL), carbon=carbon)
    (folder / "big.json").write_text(json.dumps(topology(host("big", cores=32, model=LINEAR)).as_written()))
    (folder / "grid.csv").write_text(
        "timestamp,carbon_intensity\n2025-03-03T00:00Z,50\n2025-03-03T00:02Z,20\n"
    )
    (folder / "cap.jsonl").write_text(json.dumps(cap(0, 300, "H")))
    path = scenarios_file(
        folder,
        {"name": "same"},
        {"name": "cap-300", "set": {"frequencyControl.capWatts": 300}},
        {"name": "cap-120", "set": {"frequencyControl.capWatts": 120}},
        {"name": "clamped", "set": {"frequencyControl.raplCapMinW": 300}, "controls": [cap(0, 100)]},
        {"name": "one-capped", "controls": "cap.jsonl"},
        {"name": "one-host", "scale": {"count": 0.5}},
        {"name": "crawling", "scale": {"count": 0.5}, "set": {"frequencyControl.capWatts": 120}},
        {"name": "narrow", "set": {"cpu.coreCount": 8}},
        {"name": "dropping", "scale": {"cpu.coreSpeed": 0.5}, "contention": "drop"},
        {"name": "endless", "scale": {"cpu.coreSpeed": 1.1e-6}, "set": {"frequencyControl.capWatts": 300}},
        {"name": "big", "topology": "big.json"},
        {"name": "grid", "carbon": "grid.csv"},
    )
    return backfill(folder / "site", folder / "run", scenarios=path, calibration="off")


@pytest.fixture(scope="module")
def scenarios(run):
    return run.summary["scenarios"]


def test_a_scenario_has_the_baselines_figures_and_tables(run, scenarios):
    same = scenarios["same"]

    for key in ("start", "end", "energy_kwh", "carbon_kg", "peak_power_w", "finish_time", "tasks_completed"):
        assert same[key] == same["reference"][key] == run.summary[key]
    assert {key: value for key, value in same["difference"].items() if value != 0} == {
        "cost": None,
        "facility_kwh": None,
    }
    assert (same["mape"], same["warnings"]) == (None, [])
    for path in results.SCENARIO_TABLES:
        assert run.scenario("same").table(path).equals(run.table(path)), path


def test_the_reference_is_padded_with_its_idle_power_at_the_grids_intensity(run, scenarios):
    capped, reference = scenarios["cap-300"], scenarios["cap-300"]["reference"]

    assert capped["end"] == reference["end"] == "2025-03-03T00:14:00Z"
    assert capped["energy_kwh"] == approx(2 * (300 * CAPPED_S + 80 * (840 - CAPPED_S)) / KWH)
    assert reference["energy_kwh"] == approx(2 * (420 * 600 + 80 * 240) / KWH)
    assert (capped["padding_kwh"], reference["padding_kwh"]) == (0, approx(160 * 240 / KWH))
    assert reference["carbon_kg"] == approx((840 * 600 * 0.1 + 160 * 120 * (0.1 + 0.4)) / KWH)
    assert seconds(run.branch(reference["folder"]).samples["timestamp"])[-1] == 600


def test_a_scenario_that_ends_first_is_padded_too(scenarios):
    narrow = scenarios["narrow"]

    assert narrow["energy_kwh"] == approx(160 * 600 / KWH)
    assert narrow["padding_kwh"] == approx(160 * 570 / KWH)


def test_the_difference_gives_what_a_cap_saves_and_what_it_costs(scenarios):
    difference = scenarios["cap-300"]["difference"]

    assert difference["peak_power_w"] == approx(-240)
    assert difference["finish_time_s"] == approx(CAPPED_S - 600)
    assert difference["slowdown_mean"] == difference["slowdown_p95"] == approx(1 / solved(300) - 1, abs=1e-5)
    assert ASSUMED in scenarios["cap-300"]["notes"]


def test_fewer_hosts_cost_waiting(scenarios):
    one = scenarios["one-host"]

    assert (one["wait_mean_s"], one["wait_p95_s"], one["slowdown_mean"]) == approx((300, 570, 1.5))
    assert one["difference"]["energy_kwh"] == approx((420 * 1200 - 840 * 600 - 160 * 600) / KWH)


def test_a_saturated_scenario_shows_its_whole_power_and_a_warning(scenarios):
    deep = scenarios["cap-120"]

    assert deep["peak_power_w"] == approx(2 * watts(1, 0.375))
    assert (deep["saturated_host_hours"], deep["hidden_energy_kwh"]) == (approx(2 * 1600 / 3600), 0)
    assert "saturated for 0.89 host-hours" in deep["warnings"][0]


def test_a_saving_that_rests_on_padding_is_warned_of(scenarios):
    assert scenarios["cap-120"]["reference"]["padding_kwh"] == approx(160 * 1020 / KWH)  # 24 % of it.
    assert len(scenarios["cap-120"]["warnings"]) == 1
    # One host at the lowest frequency takes 3,200 s, so the reference idles for 2,610 s.
    assert "45% of the reference's energy is idle power" in scenarios["crawling"]["warnings"][-1]


def test_a_clamped_cap_is_warned_of(scenarios):
    assert scenarios["clamped"]["peak_power_w"] == approx(600)
    assert scenarios["clamped"]["warnings"] == ["host H: the cap of 100 W is clamped to 300 W"]


def test_lost_work_is_shown_beside_the_saving(scenarios):
    narrow, dropping = scenarios["narrow"], scenarios["dropping"]

    assert narrow["terminated_reasons"] == {"it needs more cores than any host has": 2}
    assert "2 of the reference's tasks fit no host" in narrow["warnings"][0]
    assert dropping["unserved_core_hours"] == approx(32 * 600 / 3600)
    assert "5.33 more core-hours of demand were dropped" in dropping["warnings"][0]


def test_a_scenario_that_would_outlast_the_limits_is_given_up_alone(run, scenarios):
    endless = scenarios["endless"]

    assert endless["energy_kwh"] is endless["difference"]["energy_kwh"] is endless["finish_time"] is None
    assert "it was not run to its end" in endless["warnings"][-1]
    assert run.summary["tasks_completed"] == 2


def test_a_scenario_may_name_a_topology_a_carbon_trace_or_controls(scenarios):
    assert scenarios["big"]["energy_kwh"] == approx(300 * 600 / KWH)
    assert scenarios["big"]["carbon_kg"] == approx(300 * 600 * 0.1 / KWH)
    assert scenarios["grid"]["carbon_kg"] == approx(840 * (120 * 0.05 + 480 * 0.02) / KWH)
    assert "the carbon trace covers 40% of the scenario" in scenarios["grid"]["warnings"][0]
    assert scenarios["one-capped"]["peak_power_w"] == approx(720)


def test_the_command_warns_where_calibration_cannot_vouch_for_a_scenario(tmp_path):
    light = tasks(task(fragments=[(3600, 500)]))
    write_folder(tmp_path / "site", topology(), light, readings(range(30, 3601, 30), [140] * 120))
    path = scenarios_file(
        tmp_path,
        {"name": "slower", "scale": {"cpu.coreSpeed": 0.2}},
        {"name": "newer", "set": {"cpuPowerModel": LINEAR | {"idlePower": 50}}},
        {"name": "capped", "set": {"frequencyControl.capWatts": 200}},
    )

    result = shadowatt("backfill", tmp_path / "site", "--out", tmp_path / "run", "--scenarios", path)

    assert result.status == 0
    assert (
        "slower: hosts spend 100% of their busy time at loads outside those that calibration saw"
        in result.out
    )
    assert "newer: no meter has calibrated the power model of H" in result.out
    assert f"capped: {ASSUMED}" in result.out


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"name": "../up"}, "'../up' is not a plain name"),
        ({"hosts": "Q", "scale": {"count": 2}}, "there is no host group 'Q'"),
        ({"scale": {"cuont": 2}}, "no numeric property 'cuont'; did you mean 'count'?"),
        ({"set": {"frequencyControl.capWatts": 80}}, "a cap of 80 W is at or below the idle power"),
        ({"controls": [cap(0, 200) | {"action": "reboot"}]}, "unknown action 'reboot'"),
        ({"controls": [cap(0, 200, "H-5")]}, "there is no host 'H-5'"),
        ({"sacle": {"count": 2}}, "unknown key 'sacle'; did you mean 'scale'?"),
    ],
)
def test_a_bad_scenario_is_refused_before_anything_is_written(tmp_path, scenario, message):
    write_folder(tmp_path / "site", node(), tasks(FULL))
    path = scenarios_file(tmp_path, {"name": "s"} | scenario)

    result = shadowatt("backfill", tmp_path / "site", "--out", tmp_path / "run", "--scenarios", path)

    assert result.status == 2
    assert "scenarios.yaml" in result.err and message in result.err
    assert not (tmp_path / "run").exists()


def test_on_surf_a_scenario_that_changes_nothing_equals_the_baselines_power_model(shared, tmp_path):
    """The week arrives in several long spans, which the scenarios play side by side."""
    asked = {"name": "same"}, {"name": "cap", "set": {"frequencyControl.capWatts": 150}}

    run = backfill(shared / "surf", tmp_path / "run", scenarios=scenarios_file(tmp_path, *asked))

    assert run.summary["calibration"] == "curve"
    assert run.scenario("same").samples["power_draw"].equals(run.samples["power_model"])
    assert run.scenario("same").tasks.equals(run.tasks)
    capped = run.scenario("cap")
    assert capped.tasks["work_seconds"].sort().equals(run.tasks["work_seconds"].sort())
    assert set(np.diff(capped.samples["timestamp"].cast(pa.int64()).to_numpy())) == {30_000}
    assert run.summary["scenarios"]["cap"]["difference"]["slowdown_mean"] > 0
