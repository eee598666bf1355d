"""A stream that version 0.1.0 left unfinished resumes. See `tests/test_format_1.py`."""

import gzip
import json
import shutil

import pytest
from kafka import KafkaProducer

from shadowatt.config import Settings
from shadowatt.config.kafka import ROLES
from shadowatt.formats import Run
from shadowatt.formats.run.journal import Journal
from shadowatt.live.kafka.broker import Broker, find_topics
from shadowatt.models import Arrivals
from support.cli import shadowatt
from support.format_1 import STORED, assert_holds
from support.kafka import running_broker
from support.workloads import assert_same_rows


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STORED, tmp_path / "copy")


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
