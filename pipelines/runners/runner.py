"""Runs a pipeline in this process, or on the runner that Beam's options name."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import apache_beam as beam
from apache_beam.metrics import monitoring_infos
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import fn_runner

from .beam_options import is_in_process
from .reporting import plain_input_errors, quiet_beam

if TYPE_CHECKING:
    from .cluster import Streaming


def run_pipeline(
    build: Callable[[beam.Pipeline], object],
    beam_options: Sequence[str] = (),
    streaming: "Streaming | None" = None,
) -> None:
    """Builds the pipeline and waits for its end. An InputError from any step keeps its plain message."""
    with quiet_beam(), plain_input_errors():
        if not is_in_process(beam_options):
            from .cluster import run_on_cluster

            run_on_cluster(build, beam_options, streaming)
            return
        _keep_metrics_flat()
        # DirectRunner would first try to download Prism.
        with beam.Pipeline(fn_runner.FnApiRunner(), PipelineOptions(list(beam_options))) as pipeline:
            build(pipeline)


def _keep_metrics_flat() -> None:
    """FnApiRunner wraps its metrics in one more lazy iterator at each bundle, which leaks about 25 KB."""

    def consolidate(metrics: Any) -> list[Any]:
        return list(monitoring_infos.consolidate(metrics))

    fn_runner.consolidate_monitoring_infos = consolidate  # pyright: ignore[reportPrivateImportUsage]
