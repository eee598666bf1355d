"""A real day of a Slurm cluster, node by node. `SOURCE.txt` beside the data has the true figures."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from shadowatt.formats.inputs.load import load_inputs
from shadowatt.models import Topology
from shadowatt.models.inputs.records import Job
from shadowatt.models.units import to_ms
from shadowatt.pipelines import backfill
from shadowatt.pipelines.jobs.options import resolve_settings
from support.calibration import curve
from support.events import play_events
from support.workloads import SHARED, T0

NOCONA, NODES = SHARED / "nocona", 193
NOON = "2023-04-13T23:00:00Z"
TRUE_SAVING = -0.008
SCENARIOS = [
    {"name": "faster", "scale": {"cpu.coreSpeed": 1.3}},
    {"name": "capped", "set": {"frequencyControl.capWatts": 489}},
]


def run(out, **options):
    inputs = {"topology": NOCONA / "topology.json", "power": NOCONA / "power.csv"}
    return backfill(NOCONA / "sacct.txt", out, **inputs | options)


def total_meter():
    table = pyarrow.csv.read_csv(NOCONA / "power.csv")
    return pa.table({"time": table[0], "power_w": sum(column.to_numpy() for column in table.columns[1:])})


def savings(run):
    faster = run.summary["scenarios"]["faster"]
    kwh = [faster["difference"]["energy_kwh"], *faster["ranges"]["energy_kwh"]]
    return [each / faster["reference"]["energy_kwh"] for each in kwh]


@pytest.fixture(scope="module", params=[None, NOCONA / "load.csv"], ids=["log", "load"])
def mirrored(shared, tmp_path_factory, request):
    return run(tmp_path_factory.mktemp("nocona"), load=request.param, scenarios=SCENARIOS)


def test_the_curve_and_the_energy_are_the_nodes_own(mirrored):
    calibrated = Topology.model_validate(mirrored.document("calibrator/topology.json"))
    assert curve(calibrated, [0, 0.5, 1]) == pytest.approx([308, 563, 619], rel=0.05)
    assert mirrored.summary["overhead_energy_kwh"] == 0
    assert mirrored.summary["energy_kwh"] == pytest.approx(2616.9, rel=0.015)
    assert mirrored.summary["tasks_started_late"] == 0
    assert len(mirrored.node_hours) == 24 * NODES


def test_the_answers_are_true(mirrored):
    assert savings(mirrored)[0] == pytest.approx(TRUE_SAVING, abs=0.01)
    assert mirrored.summary["scenarios"]["capped"]["peak_power_w"] <= 489 * NODES


def test_the_node_that_draws_half_is_flagged_among_few(mirrored):
    flagged = mirrored.summary["alerted_nodes"]
    assert "cpu-24-7" in flagged["node_low"]
    assert len({node for nodes in flagged.values() for node in nodes}) <= 0.15 * NODES


@pytest.mark.parametrize(("learning", "frozen"), [("end", "start"), ("start", "end")])
@pytest.mark.parametrize(("by_node", "bound"), [(True, 2.5), (False, 4)])
def test_one_half_of_the_day_predicts_the_other(shared, tmp_path, learning, frozen, by_node, bound):
    power = {} if by_node else {"power": total_meter()}
    first = run(tmp_path / "first", **power, **{learning: NOON})
    second = run(tmp_path / "second", learned_from=first.folder, calibration="off", **power, **{frozen: NOON})
    assert second.summary["mape"] <= bound


def test_a_nameless_pool_gets_a_wide_range_that_holds_the_truth_and_says_what_would_narrow_it(
    shared, tmp_path
):
    topology = json.loads((NOCONA / "topology.json").read_text())
    (host,) = topology["clusters"][0]["hosts"]
    host["count"] = NODES
    del host["names"]
    nameless = run(tmp_path, topology=topology, power=total_meter(), scenarios=SCENARIOS[:1])
    _, low, high = savings(nameless)
    assert low < TRUE_SAVING < high and high - low > 0.08
    assert "`names` in the topology" in " ".join(nameless.summary["scenarios"]["faster"]["notes"])


def test_job_events_and_readings_that_reveal_nothing_early_teach_the_same_curve(shared, tmp_path):
    options = {
        "topology": NOCONA / "topology.json",
        "power": NOCONA / "power.csv",
        "load": NOCONA / "load.csv",
    }
    inputs = load_inputs(NOCONA / "sacct.txt", resolve_settings(**options))
    events = []
    for row in pyarrow.csv.read_csv(
        NOCONA / "sacct.txt", parse_options=pyarrow.csv.ParseOptions(delimiter="|")
    ).to_pylist():
        job = {
            "id": row["JobID"],
            "user": row["User"],
            "start": row["Start"],
            "nodes": row["NodeList"],
            "cpus": row["NCPUS"],
        }
        events += [(to_ms(row["Start"]), Job(state="RUNNING", **job))]
        events += [(to_ms(row["End"]), Job(state=row["State"], end=row["End"], **job))]
    simulator = inputs.settings.services.simulator
    played = play_events(
        inputs.site,
        events,
        inputs.readings,
        load=inputs.loads,
        heartbeats=(to_ms(simulator.start) - T0) / 1000 + 3600 * np.arange(1, 24),
        calibration="curve",
        start=simulator.start,
        end=simulator.end,
    )
    live, filed = (
        played.latest["calibrator/topology.json"],
        run(tmp_path, **options).document("calibrator/topology.json"),
    )
    loads = [0, 0.25, 0.5, 0.75, 1]
    assert curve(Topology.model_validate(live), loads) == pytest.approx(
        curve(Topology.model_validate(filed), loads), rel=0.05
    )
