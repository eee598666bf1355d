"""Flink's REST API in trouble, played by a server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from shadowatt.models import InputError
from shadowatt.pipelines.runners import flink_job
from shadowatt.pipelines.runners.flink_job import FlinkJob

RUNNING = 200, {"jobs": [{"jid": "1", "name": "twin", "state": "RUNNING"}]}
NO_JOBS = 200, {"jobs": []}
ELECTING = 503, {"errors": ["Service temporarily unavailable due to an ongoing leader election."]}


class Answers(BaseHTTPRequestHandler):
    def do_GET(self):
        """The last answer repeats."""
        status, document = self.server.answers.pop(0) if self.server.answers[1:] else self.server.answers[0]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def do_PATCH(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def job_seeing():
    with HTTPServer(("127.0.0.1", 0), Answers) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()

        def job(*answers):
            server.answers = list(answers)
            return FlinkJob(f"http://127.0.0.1:{server.server_port}", "twin")

        yield job
        server.shutdown()


def test_a_cluster_that_cannot_answer_is_not_taken_for_one_without_jobs(job_seeing):
    with pytest.raises(InputError, match="503"):
        job_seeing(ELECTING)
    for question in (FlinkJob.is_name_taken, FlinkJob.cancel):
        with pytest.raises(InputError, match="503"):
            question(job_seeing(RUNNING, ELECTING))


def test_a_cancel_that_is_refused_fails_unless_the_job_has_ended(job_seeing):
    with pytest.raises(InputError, match="503"):
        job_seeing(RUNNING, RUNNING, ELECTING, RUNNING).cancel()

    ended = job_seeing(RUNNING, RUNNING, (409, {"errors": ["already terminated"]}), NO_JOBS)
    ended.cancel()
    assert not ended.is_name_taken()


def test_a_submitted_job_is_waited_for_through_an_election_but_not_for_ever(job_seeing, monkeypatch):
    job = job_seeing(NO_JOBS, ELECTING, RUNNING, ELECTING)
    assert [job.has_begun(), job.has_begun(), job.has_finished()] == [False, True, False]

    monkeypatch.setattr(flink_job, "_FAILOVER_SECONDS", -1)
    with pytest.raises(InputError, match="is gone"):
        job.has_finished()
