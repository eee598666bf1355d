"""A job as Flink's REST API shows it. Beam's job server reports no restart, and its cancel stops nothing."""

import logging
import time
from typing import Any

import requests
from apache_beam.options.pipeline_options import FlinkRunnerOptions, GoogleCloudOptions, PipelineOptions

from ...models.errors import InputError
from ...transforms._runtime.beam_internals import flink_url
from .reporting import REMOTE_INPUT_ERROR

_REST_SECONDS = 10
_CANCEL_SECONDS = 60
_FAILOVER_SECONDS = 120  # How long another JobManager may take to answer in place of a lost one.

log = logging.getLogger("shadowatt")


class FlinkJob:
    """Made before the job is submitted, and so knows it from earlier jobs of its name."""

    def __init__(self, url: str, name: str) -> None:
        self.name, self._url = name, url
        self._earlier = {job["jid"] for job in self._namesakes()}
        self._reported_ms = 0  # The time of the latest failure that was logged.
        self._seen_at = time.monotonic()

    @classmethod
    def of(cls, options: PipelineOptions) -> "FlinkJob | None":
        """None where the options name no cluster."""
        url = flink_url(options.view_as(FlinkRunnerOptions).flink_master)
        return cls(url, options.view_as(GoogleCloudOptions).job_name) if url else None

    def is_name_taken(self) -> bool:
        return any(_is_running(job) for job in self._namesakes())

    def has_begun(self) -> bool:
        try:
            job = self._own()
        except InputError:
            self._await_failover()
            return False
        self._seen_at = time.monotonic()
        return job is not None

    def has_finished(self) -> bool:
        """Raises what ended the job in any other way, and logs each failure that Flink restarts it from."""
        try:
            job = self._own()
            history = job and self._ask("GET", f"/jobs/{job['jid']}/exceptions").get("exceptionHistory")
        except InputError:
            job = history = None
        if job is None:
            self._await_failover()
            return False
        self._seen_at = time.monotonic()
        failures = sorted(history["entries"] if history else [], key=lambda entry: entry["timestamp"])
        for failure in failures:
            if found := REMOTE_INPUT_ERROR.search(failure["stacktrace"]):
                raise InputError(found[1])  # A restart would only meet it again.
            if failure["timestamp"] > self._reported_ms and _is_running(job):
                self._reported_ms = failure["timestamp"]
                log.warning("Flink restarts the job after %s", _root_cause(failure["stacktrace"]))
        if job["state"] == "CANCELED":
            raise InputError(f"the job {self.name} was cancelled on Flink at {self._url}")
        if job["state"] == "FAILED" and failures:
            stacktrace = failures[-1]["stacktrace"]
            if "Failed to create checkpoint storage" in stacktrace:
                raise InputError(
                    "Flink cannot store its checkpoints; name a place that it can write to with "
                    f"--state_backend_storage_path. It says: {_root_cause(stacktrace)}"
                )
            raise RuntimeError(f"the job {self.name} failed on Flink: {stacktrace}")
        return job["state"] == "FINISHED"

    def cancel(self) -> None:
        """Ends every job of this name, and waits until they have let go of their slots."""
        for job in filter(_is_running, self._namesakes()):
            try:
                self._ask("PATCH", f"/jobs/{job['jid']}?mode=cancel")
            except InputError:
                if self.is_name_taken():  # Flink also refuses to cancel a job that has just ended.
                    raise
        deadline = time.monotonic() + _CANCEL_SECONDS
        while self.is_name_taken() and time.monotonic() < deadline:
            time.sleep(0.2)

    def _await_failover(self) -> None:
        if time.monotonic() > self._seen_at + _FAILOVER_SECONDS:
            raise InputError(f"Flink at {self._url} is gone, or has lost the job; run this command again")

    def _own(self) -> dict[str, Any] | None:
        return next((job for job in self._namesakes() if job["jid"] not in self._earlier), None)

    def _namesakes(self) -> list[dict[str, Any]]:
        return [job for job in self._ask("GET", "/jobs/overview")["jobs"] if job["name"] == self.name]

    def _ask(self, method: str, path: str) -> Any:
        try:
            answer = requests.request(method, self._url + path, timeout=_REST_SECONDS)
            answer.raise_for_status()
            return answer.json()
        except requests.HTTPError as error:
            raise InputError(
                f"Flink at {self._url} cannot tell of its jobs now, as while it elects a leader ({error}); "
                "give this command again"
            ) from None
        except requests.RequestException:
            raise InputError(f"no Flink cluster answers at {self._url}; check --flink_master") from None


def _is_running(job: dict[str, Any]) -> bool:
    return job["state"] not in ("FINISHED", "FAILED", "CANCELED")


def _root_cause(stacktrace: str) -> str:
    """The last line that is no frame: Java and Python both put the cause there."""
    lines = [line for line in stacktrace.splitlines() if line[:1].strip()]
    return lines[-1].removeprefix("Caused by: ")[:300] if lines else "a failure"
