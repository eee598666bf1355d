"""A real stream on a real broker, changed through the API and watched in Chromium."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from deploy.local.jvm import free_port
from shadowatt import pipelines
from shadowatt.dashboard import health
from shadowatt.formats import Run
from shadowatt.live import messages
from shadowatt.live.kafka.broker import Broker
from shadowatt.live.kafka.sender import Sender
from support.cli import COMMAND
from support.kafka import records_of
from support.serving import client_of, eventually, served
from support.workloads import host, ms, readings, task, tasks, topology

SITE = topology(host(count=4))
WINDOW_SECONDS = 300


class Twin:
    """A stream whose site starts a task of two hours in each of the first three windows."""

    def __init__(self, folder, url, sender):
        self.run, self.url, self.sender, self.windows = Run(folder), url, sender, 0
        self.api = httpx.Client(base_url=url, timeout=60)

    def send_window(self):
        begin, self.windows = self.windows * WINDOW_SECONDS, self.windows + 1
        if self.windows <= 3:
            started = tasks(task(begin, [(7200, 4000)], 4, task_id=str(self.windows)))
            for _, key, message in messages.task_messages(started, 1000):
                self.sender.send("workload", message, key)
        times = range(begin + 30, begin + WINDOW_SECONDS + 1, 30)
        for _, message in messages.reading_messages(readings(times, [900] * len(times))):
            self.sender.send("power", message)
        self.sender.flush()
        self.sender.send("workload", messages.heartbeat_message(ms(times[-1])), "heartbeat")
        self.sender.flush()

    def close_windows(self, count=1):
        for _ in range(count):
            self.send_window()
        end_ms = ms(self.windows * WINDOW_SECONDS)
        eventually(lambda: (self.run.document("simulator/totals.json") or {}).get("end_ms") == end_ms)


@pytest.fixture
def twin(kafka, topic_prefix, tmp_path):
    (tmp_path / "site.json").write_text(json.dumps(SITE.as_written()))
    command = [*COMMAND, "stream", "--bootstrap-servers", kafka.address, "--topic-prefix", topic_prefix]
    command += ["--out", tmp_path / "run", "--topology", tmp_path / "site.json", "--calibration", "off"]
    with subprocess.Popen([*command, "--archive-every", "20"]) as process:
        try:
            status = tmp_path / "run/status.json"
            eventually(lambda: status.exists() and "following" in status.read_text())
            with served(tmp_path / "run") as url, Sender(Broker(kafka.address), topic_prefix) as sender:
                running = Twin(tmp_path / "run", url, sender)
                running.process = process
                yield running
        finally:
            process.kill()


def test_the_page_grows_takes_a_scenario_and_a_cap_and_says_when_the_twin_is_quiet(twin, visit, monkeypatch):
    opened = visit(twin.url).drawn()
    page = opened.page
    expect(page.locator("#state")).to_contain_text("Waiting for the first window")

    def samples_shown(chart, label):
        return len(opened.lines(chart).get(label, {"x": []})["x"])

    for windows in (1, 2):
        twin.close_windows()
        eventually(lambda windows=windows: samples_shown("power", "Predicted") == 10 * windows)
    expect(page.locator("#state")).to_contain_text("lag 0 s")

    expect(page.locator("#scenario-form [name=hosts]")).to_have_text("All groupsH")
    expect(page.locator("#scenario-form [name=hosts]")).to_have_value("")

    def submit(form, **fields):
        for name, value in fields.items():
            page.fill(f"{form} [name={name}]", value)
        page.click(f"{form} button")
        return page.locator(f"{form} output")

    expect(submit("#scenario-form", name="<b>", amount="75")).to_contain_text("'<b>' is not a plain name")
    expect(submit("#scenario-form", name="smaller")).to_contain_text("next window")
    expect(submit("#cap-form", node="H", amount="250")).to_contain_text("cap of 250 W")
    assert len(opened.complaints) == 1 and "422" in opened.complaints.pop()
    twin.close_windows()

    expect(page.locator("#differences")).to_contain_text("smaller")
    expect(page.locator("#caps")).to_contain_text("cap of 250.0 W")
    eventually(lambda: samples_shown("scenario", "smaller") == 10)
    # It kept the two tasks that were running, took the third, and has no idle host.
    assert (
        opened.lines("scenario")["smaller"]["y"][-1]
        == opened.lines("scenario")["Unchanged site"]["y"][-1] - 100
    )
    assert opened.lines("scenario")["smaller"]["y"][-1] == 250 + 300 + 300

    monkeypatch.setattr(health, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(health, "QUIET_WINDOWS", 0)
    expect(page.locator("#trouble")).to_contain_text("gone quiet")
    assert twin.api.get("/health").status_code == 503
    opened.assert_clean(twin.url)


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
