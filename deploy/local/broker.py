"""Kafka nodes in KRaft mode: one alone, or several as a cluster."""

import base64
import subprocess
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from .jvm import HOST, Server, free_port, java, require_free


class Quorum(NamedTuple):
    cluster_id: str
    controller_ports: list[int]  # Of node 1 and onwards.

    @classmethod
    def of(cls, nodes: int) -> Self:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        return cls(cluster_id, [free_port() for _ in range(nodes)])


class Broker:
    """`listeners` adds ports by security protocol, and `properties` is what those need."""

    def __init__(
        self,
        folder: Path,
        port: int,
        listeners: Mapping[str, int] | None = None,
        properties: Mapping[str, object] | None = None,
        quorum: Quorum | None = None,
        node: int = 1,
    ) -> None:
        self.address = f"{HOST}:{port}"
        self._port = port
        self._folder = folder
        self._file = folder / "server.properties"
        self._server: Server | None = None
        self._quorum = quorum = quorum or Quorum.of(1)
        voters = [f"{n}@{HOST}:{number}" for n, number in enumerate(quorum.controller_ports, 1)]
        controller = f"{HOST}:{quorum.controller_ports[node - 1]}"
        ports = {"PLAINTEXT": port, **(listeners or {})}
        public = ",".join(f"{protocol}://{HOST}:{number}" for protocol, number in ports.items())
        self._properties = {
            "process.roles": "broker,controller",
            "node.id": node,
            "listeners": f"{public},CONTROLLER://{controller}",
            "advertised.listeners": public,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{p}:{p}" for p in ports)]
            ),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(voters),
            "log.dirs": folder / "data",
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            # After a kill, the node may register again only once its old session has expired.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
            **(properties or {}),
        }

    def __enter__(self) -> Self:
        require_free(self._port)
        self._file.write_text("".join(f"{key}={value}\n" for key, value in self._properties.items()))
        cluster = self._quorum.cluster_id
        command = java(
            "kafka", "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", self._file
        )
        subprocess.run(command, check=True, capture_output=True)
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        """Starts the node on whatever data it has."""
        log = self._folder / "kafka.log"
        log.unlink(missing_ok=True)
        self._server = Server(java("kafka", "-Xmx1g", "kafka.Kafka", self._file), log)
        self._server.wait_until(lambda: b"Kafka Server started" in log.read_bytes())

    def kill(self) -> None:
        if self._server:
            self._server.kill()

    def wait(self) -> None:
        if self._server:
            self._server.process.wait()


@contextmanager
def broker_cluster(folder: Path, nodes: int, properties: Mapping[str, object]) -> Iterator[list[Broker]]:
    """The nodes start together, since none is ready before they have a majority."""
    quorum, brokers = Quorum.of(nodes), []
    with ExitStack() as running:
        for node in range(1, nodes + 1):
            (own := folder / f"node-{node}").mkdir()
            brokers.append(running.push(Broker(own, free_port(), None, properties, quorum, node)))
        with ThreadPoolExecutor(nodes) as pool:
            list(pool.map(Broker.__enter__, brokers))
        yield brokers
