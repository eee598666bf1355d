"""Fetching a server's jars, and running it as a child process."""

import fcntl
import hashlib
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

HOST = "127.0.0.1"
CACHE = Path(__file__).resolve().parents[2] / ".cache"
TOOLS = ("java", "mvn")
# These servers live for minutes on a few cores, so they favour a quick start over peak speed.
QUICK_START = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true")

_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
_START_SECONDS = 180


class ServerError(RuntimeError):
    pass


def missing_tools() -> list[str]:
    return [tool for tool in TOOLS if not shutil.which(tool)]


def jars(name: str) -> Path:
    """The folder of jars that `<name>.pom.xml` lists, fetched on first use."""
    pom = Path(__file__).with_name(f"{name}.pom.xml")
    folder = CACHE / f"{name}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:8]}"
    with building(folder) as partial:
        if partial:
            print(f"Fetching the jars of {name} into {folder}", file=sys.stderr)
            command = ["mvn", "-B", "-q", "-f", pom, _COPY_JARS, f"-DoutputDirectory={partial}"]
            if subprocess.run([*command, "-DincludeScope=runtime"], stdout=sys.stderr).returncode:
                raise ServerError(f"Maven could not fetch the jars of {name}")
    return folder


@contextmanager
def building(path: Path) -> Iterator[Path | None]:
    """Where to make a missing part of the cache, or None if it is there. One process makes it at a time."""
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        partial = None if path.exists() else path.with_suffix(".partial")
        yield partial
        if partial:
            partial.rename(path)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((HOST, port)) == 0


def require_free(port: int) -> None:
    if is_listening(port):
        raise ServerError(f"port {port} is in use; stop what listens there, or choose another port")


def java(name: str, *arguments: str | Path) -> list[str]:
    return ["java", *QUICK_START, "-cp", f"{jars(name)}/*", *map(str, arguments)]


class Server:
    """One process, whose output goes to a log file."""

    def __init__(self, command: Sequence[str], log: Path) -> None:
        self.log = log
        with log.open("ab") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise ServerError(f"{self.log.stem} did not start:\n{self.log.read_text()[-3000:]}")
            time.sleep(0.2)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
