"""The Kafka sink. It is at least once: after a failure, the latest windows are sent again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from ..formats.run.status import StopRequest, read_status, write_status
from ..live.kafka.broker import CONNECT_SECONDS, Broker
from ..live.kafka.publications import Publications
from ..live.kafka.sender import Sender
from ..live.messages import OWN_HEADER
from ..live.source import Unreachable
from ._runtime.in_order import InOrder, Runs, SiteRun
from ._runtime.storage import BeamStorage

STEP = "publish"  # Among a SiteRun's `further_steps`, it keeps a restart from passing over unsent windows.


@dataclass(eq=False)
class PublishKafka(beam.PTransform):
    """Sends each `(site, Outcome)` to the site's `sim.results` and `sim.topology`, which must exist.

    It waits for a broker that is away, until a `StopRequest` is made in `control_folder`.
    """

    runs: Runs
    broker: Broker
    topic_prefixes: Mapping[str, str]  # By site.
    control_folder: str

    def expand(self, input_or_inputs: Any) -> PCollection:
        messages = beam.MapTuple(lambda site, outcome: (site, Publications.of(outcome)))
        return (
            input_or_inputs
            | messages.with_output_types(tuple[str, Publications])
            | beam.ParDo(_Publish(self))
        )


class _Publish(InOrder):
    def __init__(self, sink: PublishKafka) -> None:
        super().__init__(sink.runs, STEP)
        self._broker, self._prefixes = sink.broker, dict(sink.topic_prefixes)
        self._stop = StopRequest(sink.control_folder, BeamStorage())
        self._sender: Sender | None = None

    def begin(self, run: SiteRun) -> None:
        return None

    def take(self, key: str, run: SiteRun, state: None, element: Publications) -> Iterator[Any]:
        while element.windows or element.topologies:
            try:
                self._send(element, self._prefixes[key])
                break
            except Unreachable:
                self.teardown()
                if self._stop.is_made():
                    raise
                self._report_absence()
        return iter(())

    def teardown(self) -> None:
        if self._sender:
            self._sender.close()
        self._sender = None

    def _report_absence(self) -> None:
        """In one process, the reader cannot renew the status while this step waits."""
        for run in self.runs.values():
            if (status := read_status(run.folder, BeamStorage())) and not status.stopped:
                write_status(run.folder, status.renewed(state="broker_unreachable"), BeamStorage())

    def _send(self, messages: Publications, topic_prefix: str) -> None:
        wait_ms = 2 * CONNECT_SECONDS * 1000
        self._sender = self._sender or Sender(
            self._broker, max_block_ms=wait_ms, request_timeout_ms=wait_ms, delivery_timeout_ms=2 * wait_ms
        )
        self._sender.topic_prefix = topic_prefix
        for key, window in messages.windows.items():
            self._sender.send("results", window.encode(), key)
        for topology in messages.topologies:
            self._sender.send("sim_topology", topology.encode(), "topology", headers=[OWN_HEADER])
        self._sender.flush()
