"""Submits a pipeline to Flink, or to another of Beam's portable runners, and sees it to its end."""

import logging
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import apache_beam as beam
import grpc
from apache_beam.options.pipeline_options import (
    FlinkRunnerOptions,
    JobServerOptions,
    PipelineOptions,
    PortableOptions,
)
from apache_beam.runners.runner import PipelineState, create_runner

from ...models.errors import InputError
from ...transforms._runtime.beam_internals import (
    flink_url,
    is_flink,
    start_worker_pool,
    stoppable_flink_runner,
)
from ...transforms._runtime.storage import is_local
from .beam_options import refuse_unknown
from .flink_job import FlinkJob

STATE_CACHE_MB = 512
_FOLLOW_SECONDS = 0.5
_DEFAULTS = (
    f"--max_cache_memory_usage_mb={STATE_CACHE_MB}",  # Without it, each bundle decodes all state.
    # Otherwise a checkpoint holds a bundle's output back, until another element comes or it counts as late.
    "--finish_bundle_before_checkpointing",
    "--sdk_location=container",  # Workers have Beam already.
    "--no_save_main_session",
    "--experiments=disable_logging_submission_environment",
)


@dataclass(frozen=True)
class Streaming:
    """A job that never ends by itself, and is cancelled once `is_done`."""

    job_name: str  # A job of this name on the cluster was left by a launcher that died.
    checkpoint_folder: str
    is_done: Callable[[], bool]

    def defaults(self) -> list[str]:
        folder = self.checkpoint_folder
        return [
            "--streaming",
            f"--job_name={self.job_name}",
            "--checkpointing_interval=10000",
            "--min_pause_between_checkpoints=2000",
            "--state_backend=filesystem",  # Checkpoints in the JobManager's memory stop at 5 MB.
            f"--state_backend_storage_path={f'file://{folder}' if is_local(folder) else folder}",
            "--max_bundle_time_mills=100",  # A step's output may wait for the end of its bundle.
        ]


def parallelism(beam_options: Sequence[str]) -> int:
    return max(PipelineOptions(list(beam_options)).view_as(FlinkRunnerOptions).parallelism, 1)


def run_on_cluster(
    build: Callable[[beam.Pipeline], object], beam_options: Sequence[str], streaming: Streaming | None
) -> None:
    """The user's options come last, and so beat the defaults."""
    own = streaming.defaults() if streaming else [f"--job_name=shadowatt-{uuid.uuid4().hex[:8]}"]
    options = PipelineOptions([*_DEFAULTS, *own, *beam_options])
    runner, job = _runner(options, beam_options), FlinkJob.of(options)
    if job and streaming and job.name == streaming.job_name:
        job.cancel()
    elif job and job.is_name_taken():
        raise InputError(
            f"Flink already runs a job named {job.name}; cancel it, or choose another --job_name"
        )
    with ExitStack() as cleanup:
        is_loopback = cleanup.enter_context(_loopback_workers(options))
        stop_job_server = runner.stop_job_server if is_flink(runner) else lambda: None
        cleanup.callback(stop_job_server)
        if job:
            cleanup.callback(_cancel, job)
        pipeline = beam.Pipeline(runner, options)
        build(pipeline)
        result = pipeline.run()
        if job and _until(job.has_begun, unless=lambda: _has_ended(result)):
            if is_loopback:  # Other workers may still fetch the files that the job server has staged.
                stop_job_server()
            _until(job.has_finished, unless=streaming.is_done if streaming else lambda: False)
            return
        cleanup.callback(lambda: _has_ended(result) or result.cancel())
        if not streaming or _until(lambda: _has_ended(result), unless=streaming.is_done):
            result.wait_until_finish()


def _runner(options: PipelineOptions, given: Sequence[str]) -> Any:
    try:
        runner = create_runner(options.get_all_options()["runner"])
    except (ValueError, ImportError) as error:
        raise InputError(f"--runner: {error}") from None
    if not is_flink(runner):
        return runner
    if not shutil.which(options.view_as(JobServerOptions).job_server_java_launcher):
        raise InputError("Beam's Flink runner needs Java 17 or later where the job is submitted")
    return stoppable_flink_runner(lambda flinks_own: refuse_unknown(given, flinks_own))


def _until(condition: Callable[[], bool], unless: Callable[[], bool]) -> bool:
    while not condition():
        if unless():
            return False
        time.sleep(_FOLLOW_SECONDS)
    return True


def _has_ended(result: Any) -> bool:
    return PipelineState.is_terminal(result.state)


def _cancel(job: FlinkJob) -> None:
    """An error that ended the job says more than that the cluster is gone too."""
    try:
        job.cancel()
    except InputError as error:
        logging.getLogger("shadowatt").warning("the job %s may still be running: %s", job.name, error)


@contextmanager
def _loopback_workers(options: PipelineOptions) -> Iterator[bool]:
    """Serves LOOPBACK where asked. Beam's own server listens on every interface, and runs any code."""
    portable = options.view_as(PortableOptions)
    is_embedded = not (flink_url(options.view_as(FlinkRunnerOptions).flink_master) or portable.job_endpoint)
    if portable.environment_type != "LOOPBACK" and (portable.environment_type or not is_embedded):
        yield False
        return
    cache_bytes = options.get_all_options()["max_cache_memory_usage_mb"] * 2**20
    _pass_over_hangups()
    server, portable.environment_config = start_worker_pool(cache_bytes)
    portable.environment_type = "EXTERNAL"
    try:
        yield True
    finally:
        server.stop(1)


@cache
def _pass_over_hangups() -> None:
    """A worker's threads end in a traceback whenever Flink cancels or moves its task, even after the job."""
    report = threading.excepthook

    def report_others(failure: Any) -> None:
        if not isinstance(failure.exc_value, grpc.RpcError):
            report(failure)

    threading.excepthook = report_others
