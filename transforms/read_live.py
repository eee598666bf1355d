"""The unbounded source: live sites' messages as Arrivals."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.coders.coders import MapCoder, StrUtf8Coder, VarIntCoder
from apache_beam.io.iobase import RestrictionProgress, RestrictionTracker
from apache_beam.io.watermark_estimators import ManualWatermarkEstimator
from apache_beam.metrics.metric import Metrics
from apache_beam.pvalue import PCollection
from apache_beam.transforms.window import TimestampedValue
from apache_beam.utils.timestamp import Timestamp

from ..config.settings import Settings
from ..formats.run.status import Status, StopRequest, write_status
from ..live.intake.live_site import LiveSite
from ..live.intake.site_feed import Superseded
from ..live.shard import Shard
from ..live.source import Source
from ..models.errors import InputError
from ..models.inputs.arrivals import Arrivals
from ._runtime.gauges import NAMESPACE, set_gauge
from ._runtime.storage import BeamStorage

Sequences = dict[str, int]  # The restriction: by site, the next Arrivals to emit.

# A runner may hand a shard to any instance of the DoFn, so between turns it rests with the process.
_RESTING_SHARDS: dict[tuple[str, int], Shard] = {}


@dataclass(eq=False)
class ReadLive(beam.PTransform):
    """Emits `(site name, Arrivals)` for each site of a `Source`, journalling each element first.

    It reads until a `StopRequest` is made in `control_folder` or, with `exit_at_end`, until every site has
    sent its end marker.
    """

    sites: Sequence[LiveSite]
    source: Source
    settings: Settings
    control_folder: str
    exit_at_end: bool = False
    shards: int = 1  # Connections, which a cluster can spread over its workers.
    turn_seconds: float = 5.0  # How long a shard reads before the runner may checkpoint.

    def expand(self, input_or_inputs: Any) -> PCollection:
        count = min(self.shards, len(self.sites))
        starts = [
            (index, {site.name: site.first_sequence for site in self.sites[index::count]})
            for index in range(count)
        ]
        return (
            input_or_inputs
            | beam.Impulse()
            | "Shards" >> beam.FlatMap(lambda _: starts).with_output_types(tuple[int, Sequences])
            | "Read" >> beam.ParDo(_ReadShard(self)).with_output_types(tuple[str, Arrivals])
        )


class _Tracker(RestrictionTracker):
    """A site's timeline is sequential, so the only split is the one at the end of a turn."""

    def __init__(self, sequences: Sequences) -> None:
        self._sequences = dict(sequences)
        self._is_split = False

    def current_restriction(self) -> Sequences:
        return dict(self._sequences)

    def current_progress(self) -> RestrictionProgress:
        return RestrictionProgress(completed=0, remaining=1)

    def try_claim(self, position: tuple[str, int]) -> bool:
        if not self._is_split:
            self._sequences[position[0]] = position[1] + 1
        return not self._is_split

    def try_split(self, fraction_of_remainder: float) -> tuple[Sequences, Sequences] | None:
        if fraction_of_remainder > 0 or self._is_split:
            return None
        self._is_split = True
        return {}, self.current_restriction()

    def check_done(self) -> None:
        """Any place is a fit end: the journal holds whatever was read."""

    def is_bounded(self) -> bool:
        return False


class _Restrictions(beam.RestrictionProvider):
    def initial_restriction(self, element: tuple[int, Sequences]) -> Sequences:
        return element[1]

    def create_tracker(self, restriction: Sequences) -> _Tracker:
        return _Tracker(restriction)

    def restriction_size(self, element: Any, restriction: Sequences) -> int:
        return len(restriction)

    def restriction_coder(self) -> Any:
        return MapCoder(StrUtf8Coder(), VarIntCoder())


_TRACKER: Any = beam.DoFn.RestrictionParam(_Restrictions())
_ESTIMATOR: Any = beam.DoFn.WatermarkEstimatorParam(ManualWatermarkEstimator.default_provider())


class _ReadShard(beam.DoFn):
    def __init__(self, read: ReadLive) -> None:
        self._sites = {site.name: site for site in read.sites}
        self._source, self._settings = read.source, read.settings
        self._stop = StopRequest(read.control_folder, BeamStorage())
        self._exit_at_end, self._turn_seconds = read.exit_at_end, read.turn_seconds
        self._launch = uuid.uuid4().hex

    @beam.DoFn.unbounded_per_element()
    def process(
        self, element: tuple[int, Sequences], tracker: Any = _TRACKER, estimator: Any = _ESTIMATOR
    ) -> Iterator[TimestampedValue]:
        key, sequences = (self._launch, element[0]), tracker.current_restriction()
        sites = [self._sites[name] for name in sequences]
        watermark = estimator.current_watermark() or Timestamp(0)
        with _failure_reported(sites), ExitStack() as cleanup:
            shard = _RESTING_SHARDS.pop(key, None) or Shard(
                sites, self._source, self._settings, BeamStorage()
            )
            cleanup.callback(shard.close)
            try:
                for site, arrivals in self._turn(shard, sequences):
                    if not tracker.try_claim((site, arrivals.sequence)):
                        return
                    _count(arrivals)
                    yield TimestampedValue(
                        (site, arrivals), max(watermark, _time(arrivals.cursor["closed_ms"]))
                    )
            except Superseded:
                tracker.defer_remainder()  # The next turn opens the journals afresh.
                return
            for site, messages, seconds in shard.backlogs():
                set_gauge(site, "lag_messages", messages)
                set_gauge(site, "lag_ms", 1000 * seconds)
            if not shard.is_stopped:
                estimator.set_watermark(max(watermark, _time(shard.closed_ms)))
                tracker.defer_remainder()
                cleanup.pop_all()
                _RESTING_SHARDS[key] = shard

    def teardown(self) -> None:
        for key in [key for key in list(_RESTING_SHARDS) if key[0] == self._launch]:
            if shard := _RESTING_SHARDS.pop(key, None):
                shard.close()

    def _turn(self, shard: Shard, sequences: Sequences) -> Iterator[tuple[str, Arrivals]]:
        yield from shard.journalled(sequences)
        deadline = time.monotonic() + self._turn_seconds
        while time.monotonic() < deadline and not shard.is_stopped:
            must_stop = self._stop.is_made() or (self._exit_at_end and shard.is_finished)
            yield from shard.stop() if must_stop else shard.step()


@contextmanager
def _failure_reported(sites: Sequence[LiveSite]) -> Iterator[None]:
    """A cluster would only retry, so whoever launched the job learns of the error from the status."""
    try:
        yield
    except InputError as error:
        for site in sites:
            write_status(site.folder, Status(state="failed", error=str(error)), BeamStorage())
        raise


def _time(time_ms: int | None) -> Timestamp:
    return Timestamp(micros=1000 * (time_ms or 0))


def _count(arrivals: Arrivals) -> None:
    for name in ("tasks", "readings", "rejected"):
        Metrics.counter(NAMESPACE, f"{name}_read").inc(len(getattr(arrivals, name)))
