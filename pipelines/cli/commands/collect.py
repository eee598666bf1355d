"""`shadowatt collect`."""

import signal
from typing import Any

from ....config.collecting import POLLING_OPTIONS, PROMETHEUS_OPTIONS
from ..console import show, showing_log
from ..kafka_options import BootstrapServers, TopicPrefix
from ..options import QUERY_UNITS, settings_from, with_flags


@with_flags(*PROMETHEUS_OPTIONS, *QUERY_UNITS, *POLLING_OPTIONS, "start", "end", "timezone")
def collect(bootstrap_servers: BootstrapServers, topic_prefix: TopicPrefix = "", **options: Any) -> None:
    """Send Slurm's jobs and Prometheus's readings to Kafka, for `shadowatt stream`."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from ...jobs.collect import collect

        with showing_log():
            collect(bootstrap_servers, topic_prefix=topic_prefix, config=settings_from(**options))
    except KeyboardInterrupt:
        show("Stopped. The same command goes on from here.")
