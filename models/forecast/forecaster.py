"""Issuing forecasts as the twin's time passes."""

from dataclasses import dataclass
from typing import Any

from ..metering.recorded_block import RecordedBlock
from ..outputs.results import RowCollector
from ..registry import stored
from ..scoring.alerts import Alert


@stored
@dataclass
class Forecaster:
    def add(self, block: RecordedBlock, collector: RowCollector) -> list[Alert]:
        return []

    def latest(self) -> dict[str, Any]:
        """The tables that describe the present, by path."""
        return {}

    def scores(self) -> dict[str, Any] | None:
        """The summary's `forecast`."""
        return None
