"""A real stream on a real broker, changed through the API."""

import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from deploy.local.jvm import free_port
from shadowatt import pipelines
from shadowatt.live.kafka.broker import Broker
from shadowatt.models.outputs import results
from support.kafka import records_of
from support.served_twin import followed
from support.serving import client_of, eventually
from support.workloads import host, topology


@pytest.fixture
def twin(kafka, topic_prefix, tmp_path):
    with followed(
        Broker(kafka.address), topic_prefix, tmp_path, "--calibration", "off", "--archive-every", 20
    ) as running:
        yield running


def test_joulies_and_opendts_routes_change_a_running_twin(twin, kafka, topic_prefix, tmp_path):
    api = twin.api
    twin.close_windows()
    [running] = api.get("/api/tasks/running").json()["data"]
    assert (running["host_name"], running["remaining_seconds"]) == ("H", 6900)

    assert api.post("/control/H", json={"action": "dvfs.set_throttle_pct", "throttlePct": 50}).json() == {
        "ok": True,
        "result": "applied",
        "node": "H",
        "simulatedPackagePowerWatts": 300,
        "message": "a throttle of 50 % applies to H from the next window",
        "state": {
            "capWatts": 5000,
            "throttlePct": 0,
            "targetThrottlePct": 50,
            "freqScale": 1,
            "cpuUtil": 1,
            "lastAction": "dvfs.set_throttle_pct",
            "lastResult": "applied",
            "podsRunning": 1,
            "lastUpdate": "2025-03-03T00:05:00Z",
        },
    }
    for action, result in {"gpu.set_clock_policy": "blocked", "reboot": "error"}.items():
        answer = api.post("/control/H", json={"action": action}).json()
        assert (answer["ok"], answer["result"]) == (False, result)
    assert api.post("/control/H", json={"action": "rapl.set_power_cap_watts"}).status_code == 422
    assert api.post("/control/nowhere", json={"action": "dvfs.set_throttle_pct"}).status_code == 404
    assert "did you mean 'count'" in api.post("/api/scenarios", json={"name": "a", "scale": {"cont": 2}}).text
    assert len(records_of(kafka.address, f"{topic_prefix}dc.control")) == 1

    secret = tmp_path / "private.csv"
    secret.write_text("timestamp,carbon_intensity\n2025-03-03T00:00:00Z,123\n")
    larger = topology(host(count=6), powerSource={"carbonTracePath": str(secret)}).as_written()
    assert api.put("/api/topology", json=larger).json() == {
        "status": "updated",
        "message": "the topology was sent to the twin",
        "clusters": 1,
        "total_hosts": 6,
        "total_cores": 24,
        "topic": f"{topic_prefix}sim.topology",
    }
    assert api.post("/api/scenarios", json={"name": "same"}).status_code == 202
    twin.close_windows()

    assert api.get("/api/topology").json() == larger
    assert api.get("/api/summary").json()["carbon_kg"] is None
    eventually(lambda: twin.run.scenario_names)
    assert api.post("/api/scenarios", json={"name": "SAME"}).status_code == 409
    power_w = round(100 + 200 * 0.5**1.35, 2)
    assert api.get("/telemetry/H").json() == {
        "node": "H",
        "packagePowerWatts": power_w,
        "ts": "2025-03-03T00:10:00Z",
        "cpu": {
            "packagePowerWatts": power_w,
            "utilization": 1,
            "freqScale": 0.5,
            "throttlePct": 50,
            "capWatts": 5000,
            "raplCapWatts": 5000,
            "capSaturated": False,
        },
        "gpu": {"present": False, "powerWatts": 0, "utilization": 0},
        "pods": {"running": 1, "byIntentClass": {"general": 1}},
    }
    remaining_seconds = api.get("/api/tasks/running").json()["data"][0]["remaining_seconds"]
    assert remaining_seconds == pytest.approx(2 * (6900 - 150), abs=2)

    elsewhere = client_of(twin.run.folder, None, f"127.0.0.1:{free_port()}").put("/api/topology", json=larger)
    assert elsewhere.status_code == 503 and "no Kafka broker answers" in elsewhere.text
    twin.process.send_signal(signal.SIGINT)
    assert twin.process.wait(60) == 0
    stopped = api.put("/api/topology", json=larger)
    assert stopped.status_code == 409 and "stopped" in stopped.text
    assert api.get("/health").json()["status"] == "stopped"


def test_no_request_fails_while_the_stream_writes_and_archives(twin):
    twin.close_windows()
    paths = [
        "/api/overview",
        "/api/series",
        "/api/status",
        "/api/power",
        "/api/co2_emission",
        "/api/scenarios",
    ]
    paths += ["/api/tasks/running", "/api/topology", "/telemetry/H", "/metrics"]

    def write():
        for window in range(24):
            if window % 8 == 0:
                twin.api.post("/api/scenarios", json={"name": f"from-{window}"}).raise_for_status()
            twin.close_windows()

    with ThreadPoolExecutor(1) as pool:
        writing, answers = pool.submit(write), []
        while not writing.done():
            answers += [(path, twin.api.get(path).status_code) for path in paths]
        writing.result()
    assert len(answers) > len(paths) and [answer for answer in answers if answer[1] != 200] == []

    eventually(Path(twin.run.folder, "simulator/opendc/run_20/metadata.json").exists)
    archive = pipelines.archive(twin.run.folder, 2)
    assert pq.read_table(f"{archive.folder}/input/tasks.parquet")["id"].to_pylist() == [1, 2]


def test_joulies_gpu_cap_reaches_a_host_with_gpus(kafka, topic_prefix, tmp_path):
    gpus = {"gpu": {"count": 2}, "gpuPowerModel": {"modelType": "linear", "idlePower": 50, "maxPower": 300}}
    with followed(Broker(kafka.address), topic_prefix, tmp_path, "--calibration", "off", **gpus) as twin:
        twin.close_windows()
        answer = twin.api.post("/control/H", json={"action": "gpu.set_power_cap_watts", "capWatts": 200})
        assert answer.json()["result"] == "applied"
        twin.close_windows(2)
        (control,) = twin.run.table(results.CONTROLS_APPLIED).to_pylist()
        assert (control["node"], control["gpu_cap_watts"], control["cap_watts"]) == ("H", 200, None)
