"""Sites' Kafka topics as Arrivals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from ..config.settings import Settings
from ..live.intake.live_site import LiveSite
from ..live.kafka.broker import Broker
from ..live.kafka.source import KafkaSource
from .read_live import ReadLive


@dataclass(eq=False)
class ReadKafka(beam.PTransform):
    """`ReadLive` from the topics of a broker."""

    sites: Sequence[LiveSite]
    broker: Broker
    settings: Settings
    control_folder: str
    exit_at_end: bool = False
    shards: int = 1
    turn_seconds: float = 5.0

    def expand(self, input_or_inputs: Any) -> PCollection:
        reading = self.control_folder, self.exit_at_end, self.shards, self.turn_seconds
        return input_or_inputs | ReadLive(self.sites, KafkaSource(self.broker), self.settings, *reading)
