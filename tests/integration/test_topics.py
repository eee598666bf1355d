"""Topics on a broker that creates none by itself, and whose defaults are its operator's."""

import pytest
from kafka import KafkaProducer
from kafka.errors import (
    InvalidRecordError,
    KafkaConnectionError,
    NotEnoughReplicasError,
    NotLeaderForPartitionError,
)

from shadowatt.config.kafka import KafkaSettings
from shadowatt.formats import Run
from shadowatt.live.kafka.broker import Broker
from shadowatt.models import InputError
from shadowatt.pipelines import replay
from support.kafka import records_of, running_broker
from support.live import Feed, encoded, following, topology_message, write_config
from support.serving import client_of
from support.workloads import readings, task, tasks, topology, write_folder

THROTTLE = {"action": "dvfs.set_throttle_pct", "throttlePct": 30}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    """Its default of two replicas cannot be met, which shows whether that default is asked for."""
    properties = {"auto.create.topics.enable": "false", "default.replication.factor": 2}
    with running_broker(tmp_path_factory.mktemp("strict"), properties=properties) as broker:
        yield broker


def create(address, prefix, role, **topic):
    Broker(address).create_topics([KafkaSettings(topics={role: topic}).topic(role, prefix)])


def test_a_new_topic_has_the_brokers_replication_factor_unless_one_is_configured(strict, topic_prefix):
    with pytest.raises(InputError, match="replication factor of 2"):
        create(strict.address, topic_prefix, "power")

    create(strict.address, topic_prefix, "power", replication_factor=1)

    assert Broker(strict.address).end_offsets([f"{topic_prefix}dc.power"]) == {
        f"{topic_prefix}dc.power": {0: 0}
    }


def test_the_api_creates_a_missing_topic_or_names_it(strict, topic_prefix, tmp_path):
    single = {"replication_factor": 1}
    roles = ("workload", "power", "topology", "sim_topology", "results")
    config = write_config(tmp_path / "c.yaml", kafka={"topics": dict.fromkeys([*roles, "control"], single)})
    for role in roles:
        create(strict.address, topic_prefix, role, **single)

    with (
        Feed(strict.address, topic_prefix, roles=()) as feed,
        following(strict.address, tmp_path / "run", topic_prefix=topic_prefix, config=config) as live,
    ):
        feed.send("topology", topology_message())
        feed.advance(0, 300)
        live.wait_for_windows(1)
        live.wait_for_status(lambda status: status.age_seconds < 5)  # A first compilation holds it up.
        api = client_of(tmp_path / "run")
        control, scenario = (
            api.post("/api/controls", json=THROTTLE),
            api.post("/api/scenarios", json={"name": "a"}),
        )
        feed.advance(300, 600)
        live.wait_for_windows(2)

    assert (control.status_code, scenario.status_code) == (202, 409)
    assert f"the topic {topic_prefix}sim.scenarios does not exist" in scenario.text
    assert Run(tmp_path / "run").table("simulator/controls.parquet")["throttle_pct"].to_pylist() == [30]


def test_a_retention_shorter_than_configured_is_reported(kafka, topic_prefix, tmp_path, caplog):
    for role, retention_ms in {"power": 60_000, "results": 5000, "workload": -1, "control": 10**12}.items():
        create(kafka.address, topic_prefix, role, config={"retention.ms": retention_ms})

    with following(kafka.address, tmp_path, topic_prefix=topic_prefix) as live:
        status = live.wait_for_status(lambda status: status.state == "following")

    (warning,) = status.warnings
    assert "dc.power has retention.ms=60000, which is less than the configured 3600000" in warning
    assert "sim.results has retention.ms=5000" in caplog.text
    assert "dc.workload" not in caplog.text and "dc.control" not in caplog.text


def test_a_topology_needs_a_key_and_each_of_ours_has_one(kafka, topic_prefix, tmp_path):
    meter = readings(range(30, 1800, 30), [240] * 59)
    site = write_folder(tmp_path / "site", topology(), tasks(task(fragments=[(1800, 2000)])), meter)
    with following(kafka.address, tmp_path / "run", topic_prefix=topic_prefix) as live:
        live.wait_for_status(lambda status: status.state == "following")
        assert client_of(tmp_path / "run").put("/api/topology", json=topology().as_written()).is_success
        replay(site, kafka.address, topic_prefix=topic_prefix, speed_factor=-1)
        live.wait_for_status(lambda status: status.state == "finished")

    keys = {
        topic: {record.key for record in records_of(kafka.address, topic_prefix + topic)}
        for topic in ("dc.topology", "sim.topology")
    }
    assert keys == {"dc.topology": {b"datacenter"}, "sim.topology": {b"datacenter", b"topology"}}
    with KafkaProducer(bootstrap_servers=kafka.address) as producer, pytest.raises(InvalidRecordError):
        producer.send(f"{topic_prefix}dc.topology", encoded(topology_message())).get(60)


def test_a_question_is_asked_again_while_a_cluster_replaces_a_broker_but_not_for_ever(kafka, monkeypatch):
    failures = [KafkaConnectionError(), NotLeaderForPartitionError()]

    def question(admin):
        if failures:
            raise failures.pop()
        return len(admin.describe_cluster()["brokers"])

    assert Broker(kafka.address).ask(question) == 1

    monkeypatch.setattr("shadowatt.live.kafka.broker.FAILOVER_SECONDS", 0)
    failures.append(NotEnoughReplicasError())
    with pytest.raises(InputError, match="fewer replicas of the topic in sync"):
        Broker(kafka.address).ask(question)
