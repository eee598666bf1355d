"""`status.json`, which a stream rewrites every few seconds, and the request that it stop."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError, computed_field

from ..storage import LOCAL, Storage
from .contents import STATUS

STATUS_SECONDS = 2.0

State = Literal["starting", "following", "broker_unreachable", "waiting", "stopped", "finished", "failed"]


class Status(BaseModel):
    """What the reader of a site's topics last reported."""

    updated_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    state: State = "starting"
    event_time: datetime | None = None  # The watermark that closed the latest window, or the end marker.
    lag_messages: int = 0  # On the broker and not read yet.
    lag_seconds: float = 0.0  # How long ago the latest message read was sent, while more are waiting.
    speed_factor: float | None = None  # Event seconds a second, as the latest heartbeats were sent.
    sequence: int | None = None  # The journal's latest entry.
    warnings: list[str] = Field(default_factory=list)  # The latest few.
    error: str | None = None
    waiting_for: str | None = None  # In the state `waiting`: which of Slurm and Prometheus is away, and why.

    @computed_field
    @property
    def stopped(self) -> bool:
        return self.state in ("stopped", "finished", "failed")

    @property
    def age_seconds(self) -> float:
        """A stream that was killed never says so: its status just grows old."""
        return (datetime.now(UTC) - self.updated_at).total_seconds()

    def renewed(self, **changes: Any) -> "Status":
        return self.model_copy(update={"updated_at": datetime.now(UTC), **changes})


def read_status(folder: str, storage: Storage = LOCAL) -> Status | None:
    """None for a run that was never streamed. The file is not synced, so a power cut may leave the same."""
    path = f"{folder}/{STATUS}"
    try:
        return Status.model_validate_json(storage.read(path)) if storage.exists(path) else None
    except ValidationError:
        return None


def write_status(folder: str, status: Status, storage: Storage = LOCAL) -> None:
    storage.write(f"{folder}/{STATUS}", status.model_dump_json(indent=2).encode(), durable=False)


class StopRequest:
    """A file, because the reader may run on another machine."""

    def __init__(self, folder: str, storage: Storage = LOCAL) -> None:
        self._path = f"{folder}/.stop"
        self._storage = storage

    def is_made(self) -> bool:
        return self._storage.exists(self._path)

    def make(self) -> None:
        self._storage.write(self._path, b"stop")  # Beam cannot write an empty file to S3.

    def withdraw(self) -> None:
        self._storage.delete(self._path)
