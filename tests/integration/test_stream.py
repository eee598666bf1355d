"""A stream on a real broker gives the rows of a backfill, and publishes them."""

import json

import pytest
import yaml

from shadowatt.config.kafka import ROLES
from shadowatt.formats.run.reader import Run
from shadowatt.formats.run.status import read_status
from shadowatt.live.messages import OWN_HEADER
from shadowatt.models.outputs import results
from shadowatt.pipelines import backfill, replay, stream, stream_sites
from support.cli import shadowatt
from support.kafka import records_of
from support.live import Feed, following, iso, synthetic_site, topology_message, write_config
from support.workloads import assert_same_tables

GRID = {"calibrated_property": "cpuPowerModel.maxPower", "min_value": 300, "max_value": 600}


@pytest.fixture(scope="module")
def surf_backfill(shared, tmp_path_factory):
    return backfill(shared / "surf", tmp_path_factory.mktemp("surf"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return synthetic_site(tmp_path_factory.mktemp("site"), days=0.25)


def test_the_surf_week_streamed_over_three_partitions_gives_the_rows_of_its_backfill(
    shared, surf_backfill, kafka, topic_prefix, tmp_path
):
    topics = {role: {"partitions": 3} for role in ROLES}
    config = write_config(tmp_path / "config.yaml", kafka={"topics": topics})
    common = {"topic_prefix": topic_prefix, "config": config}
    replay(shared / "surf", kafka.address, speed_factor=-1, **common)

    run = stream(kafka.address, tmp_path / "run", exit_at_end=True, carbon_dir=shared / "surf", **common)

    assert run.summary["calibration"] == "curve"
    assert_same_tables(run, surf_backfill)
    for key in ("energy_kwh", "carbon_kg", "mape", "tasks_completed"):
        assert run.summary[key] == pytest.approx(surf_backfill.summary[key], rel=1e-9)


def test_a_stream_that_starts_before_its_topics_exist_loses_nothing(site, kafka, topic_prefix, tmp_path):
    config = write_config(tmp_path / "config.yaml", kafka={"topics": {"workload": {"partitions": 3}}})
    options = {"topic_prefix": topic_prefix, "carbon": site / "carbon.parquet", "exit_at_end": True}

    with following(kafka.address, tmp_path / "run", calibration="grid", **GRID, **options) as live:
        live.wait_for_status(lambda status: status.state == "following")
        replay(site, kafka.address, topic_prefix=topic_prefix, config=config, speed_factor=10_000)
        run = live.run

    assert_same_tables(run, backfill(site, tmp_path / "backfill", calibration="grid", **GRID))


def test_the_command_writes_a_finished_run_and_publishes_each_window(site, kafka, topic_prefix, tmp_path):
    replay(site, kafka.address, topic_prefix=topic_prefix, speed_factor=-1)
    command = ["stream", "--bootstrap-servers", kafka.address, "--topic-prefix", topic_prefix]
    command += ["--out", tmp_path, "--exit-at-end", "--window-minutes", 30, "--archive-every", 5]

    result = shadowatt(*command)

    assert result.status == 0
    run = Run(tmp_path)
    assert f"MAPE {run.summary['mape']:.2f} %" in result.err.splitlines()[-1]
    assert result.err.splitlines()[-1].startswith("finished  event time 2025-03-03 06:")
    assert run.metadata["finished"]
    assert run.metadata["stream"] == {"bootstrap_servers": kafka.address, "topic_prefix": topic_prefix}
    assert read_status(run.folder).state == "finished"
    assert (tmp_path / "report.html").exists()
    assert sorted(path.name for path in (tmp_path / "simulator/opendc").iterdir()) == ["run_10", "run_5"]

    records = records_of(kafka.address, f"{topic_prefix}sim.results")
    windows = [json.loads(record.value) for record in records]
    assert [int(record.key) for record in records] == run.windows["run_number"].to_pylist()
    assert [window["mape"] for window in windows] == pytest.approx(run.windows["mape"].to_pylist())
    assert windows[0]["timestamp"] == windows[0]["samples"][-1]["timestamp"] == iso(1800)
    powers = [sample["power_draw"] for window in windows for sample in window["samples"]]
    assert powers == run.samples["power_draw"].to_pylist()
    metered = [each["actual_power"] for window in windows for each in window["readings"]]
    assert metered == run.readings["actual_power"].to_pylist()

    calibrations = records_of(kafka.address, f"{topic_prefix}sim.topology")
    assert [record.value.decode() for record in calibrations] == run.topologies["topology"].to_pylist() != []
    assert {(record.key, *record.headers) for record in calibrations} == {(b"topology", OWN_HEADER)}

    again = shadowatt(*command)
    assert (again.status, "holds a finished run" in again.err) == (2, True)
    assert shadowatt(*command, "--overwrite").status == 0


def test_controls_and_scenarios_give_the_rows_of_a_backfill(site, kafka, topic_prefix, tmp_path):
    controls, scenarios = tmp_path / "controls.jsonl", tmp_path / "scenarios.yaml"
    lines = [
        {"timestamp": iso(3610), "action": "rapl.set_power_cap_watts", "capWatts": 220},
        {"timestamp": iso(7000), "node": "thin-3", "action": "dvfs.set_throttle_pct", "throttlePct": 30},
    ]
    controls.write_text("\n".join(map(json.dumps, lines)))
    asked = [
        {"name": "fewer", "scale": {"count": 0.5}},
        {"name": "cap", "set": {"frequencyControl.capWatts": 200}},
    ]
    scenarios.write_text(yaml.safe_dump({"scenarios": asked}))
    costs = {"price": 0.2, "pue": 1.3}  # They hold for a topology that comes as a message.
    expected = backfill(site, tmp_path / "backfill", controls=controls, scenarios=scenarios, **costs)
    replay(site, kafka.address, topic_prefix=topic_prefix, controls=controls, speed_factor=-1)

    options = {"topic_prefix": topic_prefix, "carbon": site / "carbon.parquet", "scenarios": scenarios}
    run = stream(kafka.address, tmp_path / "run", exit_at_end=True, **options, **costs)

    assert_same_tables(run, expected)
    assert run.summary["cost"] == pytest.approx(0.2 * 1.3 * run.summary["energy_kwh"])
    for name in ("fewer", "cap"):
        assert_same_tables(run.scenario(name), expected.scenario(name), results.SCENARIO_TABLES)
        difference = expected.summary["scenarios"][name]["difference"]
        assert run.summary["scenarios"][name]["difference"] == pytest.approx(difference, rel=1e-6)


def test_a_stalled_site_holds_up_no_other(site, kafka, topic_prefix, tmp_path):
    sites = [
        {"name": name, "topic_prefix": f"{topic_prefix}{name}."} for name in ("stalled", "absent", "busy")
    ]
    config = write_config(tmp_path / "config.yaml", sites=sites)
    replay(site, kafka.address, topic_prefix=f"{topic_prefix}busy.", speed_factor=-1)

    with (
        Feed(kafka.address, f"{topic_prefix}stalled.") as stalled,
        following(kafka.address, tmp_path / "run", config=config, carbon=site / "carbon.parquet") as live,
    ):
        stalled.send("topology", topology_message())
        stalled.advance(0, 420)
        live.wait_for_windows(1, "stalled")
        live.wait_for(lambda: Run(tmp_path / "run/busy").metadata["finished"])

    assert_same_tables(live.runs["busy"], backfill(site, tmp_path / "alone"))
    assert [len(live.runs[name].windows) for name in ("stalled", "absent")] == [1, 0]

    with following(kafka.address, tmp_path / "run", config=config, carbon=site / "carbon.parquet") as live:
        with Feed(kafka.address, f"{topic_prefix}stalled.") as stalled:
            stalled.advance(420, 600)
        live.wait_for_windows(2, "stalled")
    assert [run.metadata["finished"] for run in live.runs.values()] == [False, False, True]


@pytest.mark.parametrize(
    ("sites", "flags", "message"),
    [
        ([{"name": "a"}, {"name": "b"}], [], "sites[0] and sites[1] share the topic dc.workload"),
        ([{"name": "a"}, {"name": "A", "topic_prefix": "x."}], [], "share the name 'a'"),
        ([{"name": "../a"}], [], "is not a plain name"),
        ([{"name": "a"}], ["--topic-prefix", "x."], "--topic-prefix is for one site"),
        ([], ["--carbon-dir", "nowhere"], "--carbon-dir nowhere: there is no such folder"),
        ([], ["--topology", "nothing.json"], "nothing.json"),
        ([], ["--", "--runer=FlinkRunner"], "did you mean 'runner'"),
    ],
)
def test_bad_usage_is_refused_before_a_run_is_made(sites, flags, message, kafka, tmp_path):
    config = write_config(tmp_path / "config.yaml", sites=sites)

    result = shadowatt(
        "stream", "--bootstrap-servers", kafka.address, "--out", tmp_path / "run", "--config", config, *flags
    )

    assert result.status == 2
    assert message in result.err
    assert not (tmp_path / "run/metadata.json").exists()


def test_a_scenario_file_that_does_not_fit_the_topology_is_refused(site, kafka, tmp_path):
    scenarios = write_config(tmp_path / "scenarios.yaml", scenarios=[{"name": "x", "hosts": "thim"}])

    with pytest.raises(ValueError, match=r"scenarios\.yaml: scenario x: there is no host group 'thim'"):
        stream_sites(kafka.address, tmp_path / "run", topology=site / "topology.json", scenarios=scenarios)
