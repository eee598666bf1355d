"""A stream and the API on a production-like cluster that loses a broker. Needs Java and Maven."""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import requests

from deploy.local.broker import Broker as Server
from deploy.local.broker import broker_cluster
from deploy.local.jvm import HOST, free_port, is_listening
from shadowatt.formats import Run
from shadowatt.formats.inputs.workload.writer import write_workload
from shadowatt.live.kafka.broker import Broker
from shadowatt.models.outputs import results
from shadowatt.models.twin import synthetic
from shadowatt.pipelines import backfill

from .measure import SHADOWATT, show_target
from .playback import Playback

PRODUCTION = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "auto.create.topics.enable": "false",
    "broker.heartbeat.interval.ms": 2000,
    "broker.session.timeout.ms": 9000,  # Kafka's defaults.
}
HOUR_S, WINDOWS_AN_HOUR = 3600, 12
PATIENCE_SECONDS = 180


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, broker_cluster(Path(folder), 3, PRODUCTION) as servers:
        write_workload(site := f"{folder}/site", synthetic.generate(0.5, seed=0))
        expected = backfill(site, f"{folder}/backfill", carbon="300")
        address, out, port = ",".join(server.address for server in servers), f"{folder}/live", free_port()
        stream = [*SHADOWATT, "stream", "--bootstrap-servers", address, "--out", out, "--carbon", "300"]
        with Playback(site, address) as playback, open(f"{folder}/log", "w") as log:
            with Broker(address).admin() as admin:  # As at a site whose feed makes only its own topics.
                admin.delete_topics(["dc.control", "sim.scenarios"])
            processes = [subprocess.Popen([*stream, "--exit-at-end"], stdout=log, stderr=log)]
            try:
                _await_windows(playback, out, hours=2, total=2)
                processes.append(
                    subprocess.Popen([*SHADOWATT, "serve", out, "--port", str(port)], stdout=log)
                )
                _wait_for(lambda: is_listening(port))
                _survive(playback, out, f"http://{HOST}:{port}", address, servers)
                playback.finish()
                show_target("exit status of the stream", processes[0].wait(PATIENCE_SECONDS), most=0)
            finally:
                for process in processes:
                    process.kill()
        _compare(Run(out), expected, address)


def _survive(playback: Playback, out: str, url: str, address: str, servers: list[Server]) -> None:
    with requests.Session() as api:
        api.trust_env = False
        answers = [api.post(f"{url}/api/scenarios", json={"name": "before", "scale": {"count": 0.8}})]
        _await_windows(playback, out, hours=2, total=4)
        leaders = Counter(partition["leader_id"] for partition in _partitions(address))
        ((node, led),) = leaders.most_common(1)
        servers[node - 1].kill()
        began = time.monotonic()
        print(f"  killed broker {node}, the leader of {led} of {leaders.total()} partitions")
        answers.append(api.post(f"{url}/api/scenarios", json={"name": "during", "scale": {"count": 0.6}}))
        print(f"  the API answered {answers[-1].status_code} after {time.monotonic() - began:.1f} s")
        _await_windows(playback, out, hours=2, total=6)
        print(f"  two more hours had their rows after {time.monotonic() - began:.1f} s")
        # Its topic is made on the two brokers that are left. It takes effect after the run has ended.
        throttle = {"action": "dvfs.set_throttle_pct", "throttlePct": 10, "timestamp": "2100-01-01T00:00:00Z"}
        answers.append(api.post(f"{url}/api/controls", json=throttle))
    refused = [answer.text for answer in answers if answer.status_code != 202]
    show_target(f"changes that the API refused{''.join(refused)}", len(refused), most=0)


def _partitions(address: str) -> list[dict[str, Any]]:
    with Broker(address).admin() as admin:
        return [partition for topic in admin.describe_topics() for partition in topic["partitions"]]


def _await_windows(playback: Playback, out: str, hours: int, total: int) -> None:
    playback.send(hours * HOUR_S)
    has_run = Path(out, "metadata.json").exists
    _wait_for(lambda: has_run() and len(Run(out).table(results.WINDOWS)) >= total * WINDOWS_AN_HOUR)


def _wait_for(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"nothing came for {PATIENCE_SECONDS} s")
        time.sleep(0.1)


def _compare(run: Run, expected: Run, address: str) -> None:
    powers_w = [each.samples["power_draw"].to_numpy() for each in (run, expected)]
    show_target("samples more or fewer than the backfill's", abs(len(powers_w[0]) - len(powers_w[1])), most=0)
    show_target("samples that differ from it", int((~np.isclose(*powers_w, rtol=1e-9)).sum()), most=0)
    show_target("scenarios that ran", len(run.scenario_names), least=2)
    published = Broker(address).end_offsets(["sim.results"])["sim.results"][0]
    show_target("messages on sim.results", published, least=len(expected.table(results.WINDOWS)))
    show_target(
        "fewest replicas of a partition", min(len(p["replica_nodes"]) for p in _partitions(address)), least=3
    )


if __name__ == "__main__":
    main()
