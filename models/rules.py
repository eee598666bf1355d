"""The settings that the domain obeys, free of the configuration file's shape."""

from dataclasses import dataclass, field
from typing import Literal

from .registry import stored

Policy = Literal[
    "Mem",
    "MemInv",
    "CoreMem",
    "CoreMemInv",
    "ActiveServers",
    "ActiveServersInv",
    "ProvisionedCores",
    "ProvisionedCoresInv",
]
Sharing = Literal["cores", "per-job"]
Queueing = Literal["fifo", "backfill", "easy"]
LimitBy = Literal["cap", "queue"]
Contention = Literal["drop", "stretch"]
Calibration = Literal["off", "grid", "curve", "custom"]


@stored
@dataclass(frozen=True)
class Rules:
    """How tasks are placed, and how fast they proceed. The defaults are OpenDC's."""

    policy: Policy = "Mem"
    cpu_overcommit: float = 1.0
    memory_overcommit: float = 1.5
    queueing: Queueing = "fifo"
    sharing: Sharing = "cores"
    contention: Contention = "drop"
    cpu_sensitivity: float = 1.0
    tick_ms: int = 1000
    clip: bool = True  # For a controlled host that has no `frequencyControl` of its own.
    recorded_nodes: bool = True  # Whether a task runs on the node that the log names.
    recorded_starts: bool = True  # Whether it starts there at its release, or waits for delayed tasks.
    measured_load: bool = True  # Whether measured load also counts once there are tasks.
    from_submission: bool = (
        False  # Whether a job joins the queue when it was submitted, and not at its start.
    )
    sleep_after_ms: int | None = None  # An idle host then sleeps.
    sleep_w: float = 0.0
    wake_ms: int = 0
    limit_by: LimitBy | None = None  # How a limit on the site's power is held.
    limit_lifts: bool = False  # It holds only at certain hours, so a job can wait for its end.


@stored
@dataclass(frozen=True)
class GridSpec:
    calibrated_property: str = "cpuPowerModel.calibrationFactor"
    min_value: float = 3.0
    max_value: float = 9.0
    points: int = 10
    mape_window_ms: int = 3_600_000
    workers: int = 4


@stored
@dataclass(frozen=True)
class TwinSpec:
    """Everything that decides a run's rows, apart from its input."""

    window_ms: int = 300_000
    sample_ms: int = 30_000
    start_ms: int | None = None
    end_ms: int | None = None
    rules: Rules = field(default_factory=Rules)
    background_load_nodes: int = 0
    calibration: Calibration = "off"
    grid: GridSpec = field(default_factory=GridSpec)
    idle_factor: float = 1.5
    scenario_contention: Contention = "stretch"
    hosts_table: bool = False
    repeat_horizon_ms: int = 86_400_000
    calibrator: bytes | None = None  # For custom calibration: the user's own, encoded.
    assumed_utilisation: float = 1.0  # For job events, as is the next.
    threads_per_core: int = 1
    timezone: str = "UTC"
    forecast_ms: int = 0  # How far ahead forecasts reach. There are none at 0.
    forecast_every_ms: int = 3_600_000
    contracted_peak_w: float | None = None
