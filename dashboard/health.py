"""Whether a twin is doing its work, judged from its run folder alone."""

import os
import time
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field

from ..formats.run.damage import DamagedFile
from ..formats.run.reader import Run
from ..formats.run.status import Status, read_status
from ..models.outputs import results
from ..models.units import SECOND_MS, to_datetime
from .revision import revision_of
from .scrubbing import damage_of

STALLED_SECONDS = 20.0  # Without a sign of life. A stream gives one every 2 seconds.
STARTING_SECONDS = 180.0  # The same before a stream's first sign, and for a backfill, which gives none.
QUIET_SECONDS = 15.0  # Without a new window, at the least.
QUIET_WINDOWS = 3  # The same, in the time that a window has taken on average, or takes its sender.

State = Literal[
    "finished",
    "starting",
    "running",
    "quiet",
    "stalled",
    "broker_unreachable",
    "waiting",
    "stopped",
    "failed",
    "damaged",
]


class Health(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    state: State
    reason: str
    streamed: bool
    event_time: datetime | None
    """How far the twin has simulated."""
    idle_seconds: float | None
    """Wall time since the latest window was written."""
    silent_seconds: float | None = None
    """Wall time since the stream last gave a sign of life."""
    lag_messages: int | None
    """On the broker and not read yet."""
    lag_seconds: float | None
    """The age of the latest message read, while more are waiting."""
    warnings: list[str]
    revision: str
    """Changes whenever the run's results do."""

    @computed_field
    @property
    def healthy(self) -> bool:
        return self.state in ("finished", "starting", "running")

    @computed_field
    @property
    def unchangeable(self) -> str | None:
        """Why no topology, control or scenario can be sent. Null where they can."""
        if not self.streamed:
            return "this run is a backfill, which follows no broker; start one with `shadowatt stream`"
        return None if self.state in ("starting", "running", "quiet", "waiting") else self.reason


def health_of(run: Run) -> Health:
    damage = damage_of(run)
    try:
        health, lost = _health_of_work(run), run.metadata.get("lost", [])
    except DamagedFile as error:
        unknown = dict.fromkeys(["event_time", "idle_seconds", "lag_messages", "lag_seconds"])
        streamed = read_status(run.root) is not None
        return Health(
            state="damaged",
            reason=str(error),
            streamed=streamed,
            warnings=[],
            revision=revision_of(run),
            **unknown,
        )
    # A stream that went on without a file of its journal is at work, and no restart would mend that.
    problems = [each.message for each in damage if each.path not in lost]
    warnings = [*health.warnings, *(each.message for each in damage if each.path in lost)]
    verdict = {"state": "damaged", "reason": problems[0]} if problems else {}
    return health.model_copy(update={**verdict, "warnings": warnings})


def _health_of_work(run: Run) -> Health:
    metadata, status, totals = run.metadata, read_status(run.root), run.document(results.SIMULATOR_TOTALS)
    created = datetime.fromisoformat(metadata["created_at"]).timestamp()
    written = _last_written(run) if totals else created
    idle_seconds = max(time.time() - written, 0)
    started = _last_started(run)
    if metadata.get("finished"):
        state, reason = "finished", "the run has finished"
    elif status is None and "stream" not in metadata:
        state, reason = _backfill_state(idle_seconds)
    else:
        status = status or Status(updated_at=datetime.fromtimestamp(created, UTC))
        working_seconds = written - created
        state, reason = _stream_trouble(status) or _stream_state(
            status,
            totals is not None,
            written,
            started,
            _patience_seconds(run, status, totals, working_seconds),
        )
    return Health(
        state=state,
        reason=reason,
        streamed="stream" in metadata,
        event_time=totals and to_datetime(totals["end_ms"]),
        idle_seconds=totals and round(idle_seconds, 1),
        silent_seconds=None if state == "finished" else status and round(status.age_seconds, 1),
        lag_messages=status and status.lag_messages,
        lag_seconds=status and status.lag_seconds,
        warnings=status.warnings if status else [],
        revision=revision_of(run),
    )


def _backfill_state(idle_seconds: float) -> tuple[State, str]:
    if idle_seconds > STARTING_SECONDS:
        return "stalled", f"the run is unfinished, and nothing was written for {idle_seconds:,.0f} s"
    return "running", "the backfill is under way"


def _stream_trouble(status: Status) -> tuple[State, str] | None:
    if status.state == "failed":
        return "failed", f"the stream has failed: {status.error}"
    if status.state == "stopped":
        return "stopped", "the stream was stopped; the same command, with the same --out, resumes it"
    # The reader has nothing to report before it starts, or while the last tasks run out after the end marker.
    if status.age_seconds > (
        STARTING_SECONDS if status.state in ("starting", "finished") else STALLED_SECONDS
    ):
        return "stalled", f"the stream has given no sign of life for {status.age_seconds:,.0f} s"
    if status.state == "broker_unreachable":
        return "broker_unreachable", "the stream cannot reach its Kafka broker"
    if status.state == "waiting":
        return "waiting", f"the twin is waiting, and will catch up afterwards: {status.waiting_for}"
    if status.state == "finished":
        return "finished", "the stream's input has ended"
    return None


def _stream_state(
    status: Status, has_results: bool, written: float, started: float, patience_seconds: float
) -> tuple[State, str]:
    """The time for which a stream was down does not count against it."""
    now = time.time()
    if status.state != "starting" and now - max(written, started) > patience_seconds:
        return "quiet", _quiet_reason(status, now - written)
    if not has_results:
        return "starting", "no window has closed yet"
    if status.state == "starting" or written < started:
        return "starting", "the stream has started again, and has not closed a window since"
    return "running", "windows are closing"


def _patience_seconds(
    run: Run, status: Status, totals: dict[str, int] | None, working_seconds: float
) -> float:
    """A live site closes a window in a window's time. A replay has a pace of its own."""
    window_seconds = run.settings.twin_spec().window_ms / SECOND_MS
    real_time_seconds = 2 * window_seconds + QUIET_SECONDS
    if not totals or abs(time.time() - totals["end_ms"] / SECOND_MS) < 2 * real_time_seconds:
        return real_time_seconds
    windows = max((totals["end_ms"] - totals["start_ms"]) / SECOND_MS / window_seconds, 1)
    # After a backlog, the average is the twin's own pace, which is far above the sender's.
    sender_seconds = window_seconds / status.speed_factor if status.speed_factor else 0
    usual_seconds = max(working_seconds / windows, sender_seconds)
    return min(max(QUIET_WINDOWS * usual_seconds, QUIET_SECONDS), real_time_seconds)


def _quiet_reason(status: Status, idle_seconds: float) -> str:
    cause = (
        f"{status.lag_messages:,} messages are waiting to be read"
        if status.lag_messages
        else "check that the workload's producer still sends heartbeats"
    )
    return f"the twin has gone quiet: no window has closed for {idle_seconds:,.0f} s; {cause}"


def _last_written(run: Run) -> float:
    """The totals are also rewritten for input that closes no window, so the samples tell better."""
    folder = f"{run.root}/{results.SAMPLES}"
    return os.path.getmtime(f"{folder}/{max(run.storage.names(folder), default='')}")


def _last_started(run: Run) -> float:
    """When a writer last took the folder. 0 on a file system that has no locks."""
    path = f"{run.root}/.lock"
    return os.path.getmtime(path) if os.path.exists(path) else 0.0
