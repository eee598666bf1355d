"""A stream with recorded nodes, their meters and their loads gives the rows of a backfill."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from shadowatt.formats import Run
from shadowatt.pipelines import backfill, replay
from support.live import StreamProcess
from support.workloads import SHARED, assert_same_tables

NOCONA = SHARED / "nocona"
INPUTS = {name: NOCONA / f"{name}.csv" for name in ("power", "load")} | {"topology": NOCONA / "topology.json"}
SPAN = {"start": "2023-04-13T11:00:00Z", "end": "2023-04-13T14:00:00Z"}
RULES = {"policy": "ProvisionedCoresInv", "queueing": "backfill"}


def test_also_across_a_kill_and_from_learned_curves(shared, kafka, topic_prefix, tmp_path):
    log, out = NOCONA / "sacct.txt", tmp_path / "run"
    options = SPAN | RULES | {"learned_from": backfill(log, tmp_path / "teacher", **INPUTS).folder}
    flags = [part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value)]
    flags += ["--topic-prefix", topic_prefix, "--exit-at-end"]

    with ThreadPoolExecutor(1) as pool, StreamProcess(kafka.address, out, *flags) as first:
        first.wait_for_status(lambda status: status.state == "following")
        sent = pool.submit(
            replay, log, kafka.address, topic_prefix=topic_prefix, speed_factor=3000, **INPUTS, **SPAN
        )
        first.wait_for_windows(15)
        first.end(signal.SIGKILL)
        sent.result()
    with StreamProcess(kafka.address, out, *flags) as second:
        assert second.end() == 0, second.output

    run, expected = Run(out), backfill(log, tmp_path / "backfill", **INPUTS, **options)
    assert_same_tables(run, expected)
    assert len(run.node_hours) == 3 * 193
    assert "cpu-24-7" in run.summary["alerted_nodes"]["node_low"]
    assert run.summary["mape"] == pytest.approx(expected.summary["mape"])
