"""A Prometheus on loopback, which scrapes one address and may begin with a past."""

import json
import subprocess
import urllib.request
from pathlib import Path
from typing import Self

from .jvm import HOST, Server

TOOLS = ("prometheus", "promtool")


class Prometheus:
    """`past` is OpenMetrics text with times. The target's own labels stand."""

    def __init__(self, folder: Path, port: int, target: str | None = None, past: str | None = None) -> None:
        self.url, self._port = f"http://{HOST}:{port}", port
        self._folder, self._target, self._past = folder, target, past
        self._server: Server | None = None

    def __enter__(self) -> Self:
        scrape = {"job_name": "nodes", "honor_labels": True, "static_configs": [{"targets": [self._target]}]}
        configuration = {"global": {"scrape_interval": "1s"}, "scrape_configs": [scrape] * bool(self._target)}
        (self._folder / "prometheus.yml").write_text(json.dumps(configuration))
        if self._past:
            (past := self._folder / "past.txt").write_text(self._past + "# EOF\n")
            command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=400h"]
            subprocess.run([*command, past, self._folder / "data"], check=True, capture_output=True)
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        flags = {
            "config.file": self._folder / "prometheus.yml",
            "storage.tsdb.path": self._folder / "data",
            "storage.tsdb.retention.time": "100y",
            "web.listen-address": f"{HOST}:{self._port}",
        }
        command = ["prometheus", *(f"--{flag}={value}" for flag, value in flags.items())]
        self._server = Server(command, self._folder / "prometheus.log")
        self._server.wait_until(self._is_ready)

    def kill(self) -> None:
        if self._server:
            self._server.kill()

    def _is_ready(self) -> bool:
        try:
            with urllib.request.urlopen(f"{self.url}/-/ready", timeout=5):
                return True
        except OSError:
            return False
