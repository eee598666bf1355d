"""Sending a change to the stream that writes the run."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request

from ...config.kafka import Role
from ...formats.run.reader import Run
from ...live.kafka.broker import CONNECT_SECONDS, FAILOVER_SECONDS, Broker
from ...live.kafka.sender import Sender
from ...live.kafka.topics import NotCreated, create_missing
from ...live.spool import Spool
from ...models.errors import InputError
from ...models.units import SECOND_MS
from ..health import health_of
from .common import ServedRun

REFUSALS: dict[int | str, dict[str, Any]] = {
    409: {"description": "There is no running stream to change, or no topic for the change."},
    503: {"description": "The broker, or the run folder, did not take the message."},
}


@dataclass(frozen=True)
class _Publisher:
    run: Run
    bootstrap_servers: str | None

    def require_stream(self) -> None:
        if reason := health_of(self.run).unchangeable:
            raise HTTPException(409, f"there is no stream to change: {reason}")

    def publish(self, role: Role, key: str, document: dict[str, Any]) -> str:
        """Returns the topic, once the broker has the message. Changes are rare, so each connects anew."""
        self.require_stream()
        stream, kafka = self.run.metadata["stream"], self.run.settings.kafka
        if not stream["bootstrap_servers"]:  # A run of `follow`.
            try:
                Spool.of(self.run).append(role, json.dumps(document).encode())
            except OSError as error:
                raise HTTPException(503, str(error)) from None
            return kafka.topic(role).name
        broker = Broker(self.bootstrap_servers or stream["bootstrap_servers"], kafka)
        patience_ms = CONNECT_SECONDS * SECOND_MS
        timeouts = {
            "max_block_ms": patience_ms,
            "request_timeout_ms": patience_ms,
            "delivery_timeout_ms": FAILOVER_SECONDS * SECOND_MS,
        }
        topic = kafka.topic(role, stream["topic_prefix"])
        try:
            broker.ask(lambda admin: create_missing(admin, [topic]))
            with Sender(broker, stream["topic_prefix"], **timeouts) as sender:
                sender.send(role, json.dumps(document).encode(), key)
        except NotCreated as error:
            raise HTTPException(409, str(error)) from None
        except InputError as error:
            raise HTTPException(503, str(error)) from None
        return topic.name


def _publisher(run: ServedRun, request: Request) -> _Publisher:
    return _Publisher(run, request.app.state.bootstrap_servers)


Publisher = Annotated[_Publisher, Depends(_publisher)]
