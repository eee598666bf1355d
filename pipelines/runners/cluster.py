"""Submits a pipeline to Flink, or to another of Beam's portable runners, and sees it to its end."""

import logging
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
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
from apache_beam.portability.api import beam_fn_api_pb2_grpc, beam_job_api_pb2
from apache_beam.runners.portability.flink_runner import MAGIC_HOST_NAMES, FlinkJarJobServer, FlinkRunner
from apache_beam.runners.portability.job_server import StopOnExitJobServer
from apache_beam.runners.runner import PipelineState, create_runner
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer

from ...models.errors import InputError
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
        stop_job_server = runner.stop_job_server if isinstance(runner, _FlinkRunner) else lambda: None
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


class _FlinkRunner(FlinkRunner):
    """Beam would take over Ctrl-C for its job server, and keep that JVM until the process exits."""

    def __init__(self, given: Sequence[str]) -> None:
        super().__init__()
        self._given = given
        self._job_server: FlinkJarJobServer | None = None

    def create_job_service(self, options: PipelineOptions) -> Any:
        handle = super().create_job_service(options)
        if self._job_server:  # Only now are Flink's own options known.
            described = handle.job_service.DescribePipelineOptions(
                beam_job_api_pb2.DescribePipelineOptionsRequest()
            )
            refuse_unknown(self._given, [option.name for option in described.options])
        return handle

    def default_job_server(self, options: PipelineOptions) -> Any:
        server = super().default_job_server(options)
        if isinstance(server, StopOnExitJobServer):
            server = FlinkJarJobServer(options)
            try:
                server.local_jar(server.path_to_jar(), options.view_as(JobServerOptions).jar_cache_dir)
            except (RuntimeError, ValueError) as error:
                raise InputError(
                    f"Beam's job server could not be had ({str(error).partition('. ')[0]}); "
                    "name its jar with --flink_job_server_jar"
                ) from None
            self._job_server = server
        return server

    def stop_job_server(self) -> None:
        if self._job_server:
            self._job_server.stop()
        self._job_server = None


def _runner(options: PipelineOptions, given: Sequence[str]) -> Any:
    try:
        runner = create_runner(options.get_all_options()["runner"])
    except (ValueError, ImportError) as error:
        raise InputError(f"--runner: {error}") from None
    if not isinstance(runner, FlinkRunner):
        return runner
    if not shutil.which(options.view_as(JobServerOptions).job_server_java_launcher):
        raise InputError("Beam's Flink runner needs Java 17 or later where the job is submitted")
    return _FlinkRunner(given)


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
    is_embedded = (
        options.view_as(FlinkRunnerOptions).flink_master in MAGIC_HOST_NAMES and not portable.job_endpoint
    )
    if portable.environment_type != "LOOPBACK" and (portable.environment_type or not is_embedded):
        yield False
        return
    cache_bytes = options.get_all_options()["max_cache_memory_usage_mb"] * 2**20
    pool = BeamFnExternalWorkerPoolServicer(state_cache_size=cache_bytes, data_buffer_time_limit_ms=-1)
    server = grpc.server(ThreadPoolExecutor())
    beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(pool, server)
    portable.environment_type = "EXTERNAL"
    portable.environment_config = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    _pass_over_hangups()
    server.start()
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
