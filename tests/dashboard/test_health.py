import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from shadowatt.config.settings import Settings
from shadowatt.formats.run.status import Status, write_status
from shadowatt.formats.run.writer import create_run, write_json
from shadowatt.models.outputs import results
from support.serving import client_of
from support.workloads import T0

STREAM = {"stream": {"bootstrap_servers": "localhost:9092", "topic_prefix": ""}}


def ago(seconds):
    return datetime.now(UTC) - timedelta(seconds=seconds)


def health(folder, status, idle_seconds=1, seconds_a_window=1, end_ms=T0):
    """Of a run that has closed 100 windows of 5 minutes."""
    created = {"created_at": ago(idle_seconds + 100 * seconds_a_window).isoformat()}
    run = create_run(str(folder), Settings(), created | (STREAM if status else {}))
    totals = {"start_ms": end_ms - 100 * 300_000, "end_ms": end_ms}
    write_json(f"{folder}/{results.SIMULATOR_TOTALS}", totals, run.storage)
    for segment in (folder / results.SAMPLES).iterdir():
        os.utime(segment, (time.time() - idle_seconds,) * 2)
    if status:
        write_status(run.folder, status)
    response = client_of(folder).get("/health")
    assert response.status_code == (200 if response.json()["status"] == "healthy" else 503)
    assert client_of(folder).head("/health").status_code == response.status_code
    return response.json()


@pytest.mark.parametrize(
    ("state", "age_seconds", "status", "kafka"),
    [
        ("following", 1, "healthy", "connected"),
        ("following", 30, "stalled", "disconnected"),
        ("starting", 600, "stalled", "disconnected"),
        ("broker_unreachable", 1, "broker_unreachable", "disconnected"),
        ("waiting", 1, "waiting", "connected"),
        ("stopped", 1, "stopped", "disconnected"),
        ("failed", 1, "failed", "disconnected"),
        ("finished", 1, "healthy", "disconnected"),
    ],
)
def test_health_follows_the_streams_status_while_that_is_fresh(state, age_seconds, status, kafka, tmp_path):
    found = health(tmp_path, Status(state=state, updated_at=ago(age_seconds)))
    assert (found["status"], found["kafka"], found["config"]) == (status, kafka, "loaded")


@pytest.mark.parametrize(
    ("idle_seconds", "seconds_a_window", "is_live_site", "status"),
    [
        (30, 1, False, "quiet"),
        (30, 60, False, "healthy"),
        (700, 3600, False, "quiet"),
        (280, 0.01, True, "healthy"),  # It raced through a backlog, and now waits for the clock.
        (700, 300, True, "quiet"),
    ],
)
def test_a_twin_is_quiet_when_a_window_is_overdue_at_its_own_pace(
    idle_seconds, seconds_a_window, is_live_site, status, tmp_path
):
    end_ms = round(1000 * (time.time() - idle_seconds)) if is_live_site else T0
    assert (
        health(tmp_path, Status(state="following"), idle_seconds, seconds_a_window, end_ms)["status"]
        == status
    )


@pytest.mark.parametrize(("idle_seconds", "status"), [(25, "healthy"), (120, "quiet")])
def test_a_twin_that_caught_up_on_a_replay_waits_at_the_senders_pace(idle_seconds, status, tmp_path):
    following = Status(state="following", speed_factor=10)  # A window every 30 s.
    assert health(tmp_path, following, idle_seconds, seconds_a_window=0.01)["status"] == status


@pytest.mark.parametrize(("idle_seconds", "status"), [(5, "healthy"), (600, "stalled")])
def test_a_backfill_that_died_is_stalled(idle_seconds, status, tmp_path):
    assert health(tmp_path, None, idle_seconds)["status"] == status
