"""`Broker` under its name in release 0.1."""

from ...live.kafka.broker import Broker

__all__ = ["Broker"]
