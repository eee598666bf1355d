"""The course of one job, from step to step."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ..inputs.tables import JOBS
from ..limits import MAX_TASK_MS, MAX_TIME_MS
from ..simulator import layout
from ..units import DAY_MS, HOUR_MS
from . import steps
from .job_tasks import Row, Splitter, task_rows
from .like_jobs import Event, LikeJobs

# A running job is taken to have ended this long after both its time limit and its last event or, without a
# limit, that long after its last event. A waiting job is given up after the latter too.
GRACE_MS, SILENCE_MS = HOUR_MS, 30 * DAY_MS
NEW, HELD, WAITING, RUNNING, OVER = range(5)
_OWN = [
    *(
        (name, pa.int64())
        for name in ("stage", "run", "known_ms", "queued_ms", "began_ms", "first_ms", "due_ms", "paused_ms")
    ),
    *((name, pa.float64()) for name in ("load", "core_mhz")),
    ("paused", pa.bool_()),
    ("foreseen", pa.bool_()),
]
# The event that a job is known by, and where it stands. `first_ms` is the start that its scheduler gives the
# present run, and `due_ms` is when the job is given up or, once it is over, forgotten.
COURSES = pa.schema([*JOBS, *_OWN])


@dataclass
class Effects:
    tasks: list[Row] = field(default_factory=list)
    waiting: list[Row] = field(default_factory=list)
    left_ms: dict[str, int] = field(default_factory=dict)  # When each run stopped waiting.
    revisions: list[Row] = field(default_factory=list)
    late: int = 0
    lost: int = 0


@dataclass
class Setting:
    splitter: Splitter
    like_jobs: LikeJobs
    assumed_utilisation: float
    horizon_ms: int
    start_ms: int
    effects: Effects = field(default_factory=Effects)


@dataclass
class Course:
    job: Event
    stage: int = NEW
    run: int = 1
    known_ms: int = 0
    queued_ms: int | None = None
    began_ms: int = 0
    first_ms: int = 0
    due_ms: int = MAX_TIME_MS
    paused_ms: int = 0
    load: float = 0.0
    core_mhz: float = 0.0
    paused: bool = False
    foreseen: bool = False  # Its end was known when it joined the queue.

    @classmethod
    def from_row(cls, row: Row) -> "Course":
        return cls(row, **{name: row[name] for name, _ in _OWN})

    def as_row(self) -> Row:
        return self.job | {name: getattr(self, name) for name, _ in _OWN}

    def take(self, step: Event, now_ms: int, setting: Setting) -> None:
        """`now_ms` is the step's time, or a later one if that window has closed. Old news changes nothing."""
        is_same_run = step["start_ms"] == self.first_ms or (
            step["start_ms"] is None and step["state"] != "PENDING"
        )
        is_newer = step["time_ms"] > self.known_ms
        if step["step"] == steps.SUBMITTED:
            was_requeued = (
                step["submit_ms"] > max(self.first_ms, self.job["submit_ms"] or 0) and not is_same_run
            )
            if self.stage == NEW or (self.stage >= RUNNING and was_requeued):
                self._submit(step, now_ms, setting)
        elif step["step"] == steps.STARTED:
            is_later = not is_same_run and step["step_ms"] > self.first_ms
            if is_later or (self.stage < RUNNING and not self.first_ms) or self._goes_on_unseen(step):
                self._end_run(self.job | {"state": "REQUEUED"}, now_ms, setting)
                self._start(step, now_ms, setting, step["step_ms"])
        elif step["step"] == steps.ENDED:
            if is_same_run if self.stage == RUNNING else self.stage < RUNNING and step["start_ms"] is None:
                self.finish(step, now_ms, setting)
        elif step["state"] == "PENDING":
            if is_newer or self.stage == NEW:
                self._wait(step, now_ms, setting)
        elif self.stage == RUNNING and is_same_run and step["time_ms"] >= self.known_ms:
            self._go_on(step, now_ms, setting)

    def finish(self, job: Event, now_ms: int, setting: Setting, still_running: bool = False) -> None:
        effects = setting.effects
        if self.stage == RUNNING:
            self._end_run(job, now_ms, setting, still_running)
        else:
            reason = {"skip_reason": "the job never started"}
            if self.stage == WAITING:
                effects.left_ms[self._run_id] = now_ms
                self._revise(layout.WITHDRAWN, now_ms, setting, **reason)
            empty = {"durations_ms": [], "usages_mhz": [], "event_id": None, "state": job["state"]}
            effects.tasks += self._rows(job, False, 0, now_ms, setting, **reason | empty)[:1]
            self.run += 1
        self.job, self.stage, self.queued_ms = job, OVER, None
        self.known_ms, self.due_ms = max(self.known_ms, job["time_ms"]), now_ms + setting.horizon_ms

    @property
    def _run_id(self) -> str:
        """A job that runs again, or is resized, becomes `1009#2`."""
        job_id = self.job["job_id"]
        return f"{job_id}#{self.run}" if self.run > 1 or "#" in job_id else job_id

    def _goes_on_unseen(self, step: Event) -> bool:
        is_given_up = self.stage == OVER and self.job["state"] == "LOST"
        return is_given_up and step["state"] in ("RUNNING", "SUSPENDED") and step["time_ms"] > self.known_ms

    def _submit(self, job: Event, now_ms: int, setting: Setting) -> None:
        self._end_run(self.job | {"state": "REQUEUED"}, now_ms, setting)
        self.job, self.stage, self.due_ms = job, HELD, max(now_ms, job["time_ms"]) + SILENCE_MS
        if not job["held"]:
            start_ms, end_ms = job["start_ms"], job["end_ms"]
            if start_ms is None or end_ms is None or job["state"] in ("RUNNING", "SUSPENDED"):
                is_known, run_ms = False, setting.like_jobs.run_ms(job)
            else:
                is_known, run_ms = True, end_ms - max(start_ms, setting.start_ms)
            self.stage, self.queued_ms, self.foreseen = WAITING, now_ms, is_known
            setting.effects.waiting += self._rows(
                job, False, min(max(run_ms, 0), MAX_TASK_MS), MAX_TIME_MS, setting
            )

    def _wait(self, job: Event, now_ms: int, setting: Setting) -> None:
        if self.stage != WAITING:
            self._submit(job, now_ms, setting)
        self.known_ms, self.due_ms = job["time_ms"], now_ms + SILENCE_MS

    def _start(self, job: Event, now_ms: int, setting: Setting, started_ms: int) -> None:
        effects = setting.effects
        self.job, self.began_ms, self.paused = job, now_ms, False
        if self.stage == WAITING:
            effects.left_ms[self._run_id] = now_ms
            if not self.foreseen:
                self._revise(layout.BEGAN, now_ms, setting)
        effects.late += max(started_ms, setting.start_ms) < now_ms
        self.stage, self.first_ms = RUNNING, job["start_ms"] or self.first_ms or started_ms
        labels = {"node_list": job["nodes"], "started_ms": started_ms}
        effects.tasks += self._rows(job, True, MAX_TASK_MS, now_ms, setting, **labels)
        self._hear(job, now_ms)

    def _go_on(self, job: Event, now_ms: int, setting: Setting) -> None:
        if any(job[name] != self.job[name] and job[name] for name in ("nodes", "cpus", "gpus")):
            self._end_run(self.job | {"state": "RESIZING", "end_ms": job["step_ms"]}, now_ms, setting)
            self._start(job, now_ms, setting, job["step_ms"])
        self.paused_ms += max(now_ms - self.known_ms, 0) * self.paused
        paused, load = job["state"] == "SUSPENDED", self.load if job["cpu_load"] is None else job["cpu_load"]
        if (paused, load, job["gpu_load"]) != (self.paused, self.load, self.job["gpu_load"]):
            self.paused, self.load, gpu_load = (
                paused,
                load,
                -1 if job["gpu_load"] is None else job["gpu_load"],
            )
            usage = {"core_mhz": load * self.core_mhz, "gpu_load": gpu_load}
            self._revise(layout.GOES_ON, now_ms, setting, **dict.fromkeys(usage, 0.0) if paused else usage)
        self.job = job | {name: job[name] or self.job[name] for name in ("nodes", "cpus", "gpus")}
        self._hear(job, now_ms)

    def _hear(self, job: Event, now_ms: int) -> None:
        """Time under suspension does not count toward a limit."""
        self.known_ms, limit_ms = max(self.known_ms, job["time_ms"]), job["time_limit_ms"]
        last_ms = max(self.known_ms, now_ms)
        if not limit_ms or self.paused:
            self.due_ms = last_ms + SILENCE_MS
        else:
            self.due_ms = max(self.first_ms + self.paused_ms + limit_ms, last_ms) + GRACE_MS

    def _end_run(self, job: Event, now_ms: int, setting: Setting, still_running: bool = False) -> None:
        if self.stage != RUNNING:
            return
        is_told = job.get("step") == steps.ENDED and job["state"] != "LOST"
        ended_ms = job["step_ms"] if is_told else now_ms
        if is_told:
            setting.like_jobs.add(job, ended_ms - self.first_ms)
        is_whole = is_told and self.began_ms <= max(self.first_ms, setting.start_ms, self.queued_ms or 0)
        # A run that was over before the twin heard of it keeps its work, as a late task does.
        work_ms = now_ms - self.began_ms or max(ended_ms - max(self.first_ms, setting.start_ms), 0) * is_told
        self._revise(
            layout.ENDED,
            max(now_ms, self.began_ms + work_ms),
            setting,
            work_ms=work_ms,
            core_mhz=(self.load if job["cpu_load"] is None else job["cpu_load"]) * self.core_mhz,
            gpu_load=job["gpu_load"],
            state=job["state"],
            ended_ms=None if still_running else ended_ms,
            consumed_j=job["consumed_j"] if is_whole else None,
            still_running=still_running,
        )
        self.stage, self.run, self.queued_ms = OVER, self.run + 1, None

    def _rows(
        self, job: Event, on_its_nodes: bool, run_ms: int, release_ms: int, setting: Setting, **columns: Any
    ) -> list[Row]:
        shares = setting.splitter.shares(job, on_its_nodes)
        self.load = setting.like_jobs.cpu_load(job, setting.assumed_utilisation)
        self.core_mhz = sum(shares.core_mhz) / len(shares.core_mhz)
        queued_ms = release_ms if self.queued_ms is None else self.queued_ms
        times = {
            "release_ms": release_ms,
            "queued_ms": queued_ms,
            "submission_ms": min(job["submit_ms"] or queued_ms, queued_ms),
        }
        return task_rows(job, self._run_id, shares, self.load, run_ms, **times, sequence=queued_ms, **columns)

    def _revise(self, kind: int, time_ms: int, setting: Setting, **columns: Any) -> None:
        row = {
            "time_ms": time_ms,
            "event_id": self._run_id,
            "kind": kind,
            "work_ms": 0,
            "still_running": False,
        }
        setting.effects.revisions.append(row | columns)
