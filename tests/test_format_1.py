"""What version 0.1.0 stored must open and resume in every later one. Never make `format_1/` anew.

Both runs are of three synthetic hours, with a capped scenario. The stream was killed after 16 windows, with
its journal ahead of its snapshot. `topics.json.gz` holds all that its broker had once the feed had ended.
"""

import gzip
import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from kafka import KafkaProducer

from shadowatt.config import Settings
from shadowatt.config.kafka import ROLES
from shadowatt.formats import Run
from shadowatt.formats.run.journal import Journal
from shadowatt.formats.run.summary import summarise
from shadowatt.live.kafka.broker import Broker, find_topics
from shadowatt.models import Arrivals
from shadowatt.models.outputs import results
from shadowatt.pipelines import backfill
from support.cli import shadowatt
from support.kafka import running_broker
from support.live import synthetic_site
from support.serving import client_of
from support.workloads import assert_same_rows

STORED = Path(__file__).with_name("format_1")
KINDS = ["finished", "interrupted"]


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STORED, tmp_path / "copy")


def stored_tables(kind):
    """Each growing table as a plain Parquet reader sees it, with its branch of the run and its path there."""
    for branch in ("", "scenarios/cap-300", "references/stretch-1"):
        for path in results.SCHEMAS:
            if (folder := STORED / kind / branch / path).is_dir():
                yield branch, path, pq.read_table(folder)


def assert_holds(run, kind):
    tables = list(stored_tables(kind))
    assert len(tables) == 19
    for branch, path, table in tables:
        assert run.branch(branch).table(path, table.column_names).slice(0, len(table)).equals(table), path


@pytest.mark.parametrize("kind", KINDS)
def test_every_table_opens_whole(kind, copy):
    assert_holds(Run(copy / kind), kind)


@pytest.mark.parametrize("kind", KINDS)
def test_the_summary_follows_from_what_is_stored(kind, copy):
    run = Run(copy / kind)

    made = summarise(run)

    for key in ("end", "energy_kwh", "carbon_kg", "mape", "tasks_completed", "slowdown_p95"):
        assert made[key] == pytest.approx(run.summary[key]), key
        assert made["scenarios"]["cap-300"][key] == pytest.approx(run.summary["scenarios"]["cap-300"][key])


@pytest.mark.parametrize("kind", KINDS)
def test_the_report_the_api_and_the_archive_take_it(kind, copy):
    assert shadowatt("report", copy / kind).status == 0
    assert shadowatt("archive", copy / kind, "--window", 10).status == 0
    answer = client_of(copy / kind).get("/api/power", params={"interval_seconds": 30}).json()

    assert "cap-300" in (copy / kind / "report.html").read_text()
    assert len(pq.read_table(copy / kind / "simulator/opendc/run_10/input/tasks.parquet")) > 10
    assert len(answer["data"]) >= 160


def test_its_settings_and_calibrated_topology_start_a_new_run(copy, monkeypatch):
    monkeypatch.chdir(copy)
    shutil.copy("scenarios.yaml", "finished")  # Where the stored settings look for it.
    site = synthetic_site(copy / "site", days=0.125)

    run = backfill(site, "new", config="finished/config.yaml", topology="finished/calibrator/topology.json")

    assert run.scenario_names == ["cap-300"]
    assert run.summary["mape_uncalibrated"] < Run("finished").summary["mape_uncalibrated"] / 2


def move_to(address, folder):
    """Restores the topics, and tells the run their new ids, since it refuses a topic that was made anew."""
    broker, topics = Broker(address), {role: Settings().kafka.topic(role) for role in ROLES}
    broker.create_topics(topics.values())
    producer = KafkaProducer(bootstrap_servers=address)
    for role, messages in json.loads(gzip.decompress((STORED / "topics.json.gz").read_bytes())).items():
        for value, headers in messages:
            producer.send(topics[role].name, value.encode(), b"key", [(k, v.encode()) for k, v in headers])
    producer.close()
    admin = broker.admin()
    found = find_topics(admin, [topic.name for topic in topics.values()])
    admin.close()
    journal = Journal(str(folder))
    (last,) = journal.read(len(journal) - 1)
    lanes = [lane | {"topic_id": found[topics[lane["role"]].name].topic_id} for lane in last.cursor["lanes"]]
    journal.append(Arrivals(last.sequence + 1, cursor=last.cursor | {"lanes": lanes}))


def test_the_stream_goes_on_to_the_rows_of_the_finished_run(copy, tmp_path):
    out, flags = copy / "interrupted", ["--scenarios", copy / "scenarios.yaml", "--carbon", 300]
    for early in sorted((out / "journal").glob("*.entries"))[:4]:  # Only the snapshot now knows these.
        early.unlink()

    with running_broker(tmp_path) as broker:
        move_to(broker.address, out)
        result = shadowatt(
            "stream", "--bootstrap-servers", broker.address, "--out", out, *flags, "--exit-at-end"
        )

    assert result.status == 0, result.err
    run, finished = Run(out), Run(STORED / "finished")
    assert_holds(run, "interrupted")
    exact = ["timestamp", "run_number", "power_uncalibrated"]
    assert_same_rows(run.samples.select(exact), finished.samples.select(exact))
    assert_same_rows(run.tasks, finished.tasks, ignore=["energy_usage"])
    # A later version may calibrate better. One that lost what was learned would be over 10 % off.
    for resumed, whole in [(run, finished), (run.scenario("cap-300"), finished.scenario("cap-300"))]:
        watts, expected = (each.samples["power_draw"].to_numpy()[:360] for each in (resumed, whole))
        assert watts == pytest.approx(expected, rel=0.01)
