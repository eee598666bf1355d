"""The configuration file: OpenDT's schema, extended."""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from pydantic import AliasChoices, Field, field_validator, model_validator
from pydantic.fields import FieldInfo

from ..models import limits
from ..models.errors import InputError, Schema, validated
from ..models.inputs.records import Time
from ..models.rules import Calibration, Contention, GridSpec, Policy, Queueing, Rules, Sharing, TwinSpec
from ..models.units import HOUR_MS, MINUTE_MS, SECOND_MS, to_ms
from .collecting import CollectSettings
from .flags import Metavar
from .inputs import InputSettings
from .kafka import KafkaSettings, StreamSite

if TYPE_CHECKING:  # It needs NumPy, which `--help` must not wait for.
    from ..models.calibration.calibrator import PackedCalibrator

_MAX_MINUTES = limits.MAX_SPAN_MS // MINUTE_MS


class GlobalSettings(Schema):
    speed_factor: float = 10.0
    """Trace seconds that `replay` sends in one second; -1 for no pacing."""
    calibration_enabled: bool | None = None
    """False turns calibration off, unless `services.calibrator.method` says otherwise."""

    @field_validator("speed_factor")
    @classmethod
    def _check_speed(cls, speed: float) -> float:
        if speed <= 0 and speed != -1:
            raise ValueError(f"use a factor above 0, or -1 for no pacing, not {speed:g}")
        return speed


class ReplaySettings(Schema):
    workload: str | None = None
    """OpenDT's name for the workload. The command's WORKLOAD decides what is read."""
    heartbeat_frequency_minutes: int = Field(default=1, gt=0, le=_MAX_MINUTES)
    """Trace minutes between the heartbeats of `replay`."""


class SimulatorSettings(Schema):
    simulation_frequency_minutes: int = Field(default=5, gt=0, le=_MAX_MINUTES)
    """The length of a window."""
    sample_seconds: int = Field(default=30, gt=0, le=_MAX_MINUTES * 60)
    """The time between rows of the results."""
    start: Time | None = None
    """Where the run begins; by default the first release, rounded down to the minute."""
    end: Time | None = None
    """Where the workload and the readings are cut off."""
    background_load_nodes: int = Field(default=0, ge=0)
    """Hosts taken off the first host group, of which at least one remains."""
    policy: Annotated[Policy, Metavar("NAME")] | None = None
    """Which eligible host gets a task: Mem by default, and ProvisionedCoresInv for a scheduler log."""
    queueing: Queueing | None = None
    """Whether tasks wait behind the queue's head (fifo, the default) or pass it (backfill, for a log)."""
    cpu_overcommit: float = Field(default=1.0, ge=1, le=1000)
    """Cores that may be reserved on a host, as a multiple of its own."""
    memory_overcommit: float = Field(default=1.5, ge=1, le=1000)
    """Memory that may be reserved on a host, as a multiple of its own."""
    sharing: Sharing = "cores"
    """With per-job, progress is divided by the number of tasks on the host, as in Joulie."""
    contention: Contention = "drop"
    """Whether demand that a host cannot serve is dropped, as in OpenDC, or stretches its task."""
    scenario_contention: Contention = "stretch"
    """The same for scenarios and their reference."""
    cpu_sensitivity: float = Field(default=1.0, ge=0, le=1)
    """How much a lower frequency slows a task that states no sensitivity of its own."""
    tick_seconds: float = Field(default=1.0, ge=0.001, le=3600)
    """The step of a frequency ramp."""
    hosts_table: bool = False
    """Also write `simulator/hosts.parquet`."""
    archive_every: int | None = Field(default=None, gt=0)
    """Write an OpenDC archive of every N-th window."""
    repeat_horizon_hours: float = Field(default=24.0, gt=0, le=_MAX_MINUTES / 60)
    """How long in event time a task's id is remembered, so that a repeat counts once."""

    @model_validator(mode="after")
    def _check_span(self) -> Self:
        if self.start and self.end and self.end <= self.start:
            raise ValueError(f"end ({self.end.isoformat()}) must be after start ({self.start.isoformat()})")
        return self


class CalibratorSettings(Schema):
    method: Calibration | None = None
    """How the model learns from the meter. The default is curve, or grid where a grid key is given."""
    idle_factor: float = Field(default=1.5, ge=1)
    """The curve gives constant load to the hosts' idle power up to this multiple of the configured value."""
    calibrated_property: str = "cpuPowerModel.calibrationFactor"
    """The grid's dotted path within a host."""
    min_value: float = Field(default=3.0, gt=0, validation_alias=AliasChoices("asym_util_min", "min_value"))
    """The grid's first value."""
    max_value: float = Field(default=9.0, gt=0, validation_alias=AliasChoices("asym_util_max", "max_value"))
    """The grid's last value."""
    linspace_points: int = Field(
        default=10,
        gt=1,
        le=limits.MAX_GRID_POINTS,
        validation_alias=AliasChoices("asym_util_points", "linspace_points"),
    )
    """The number of values in the grid."""
    max_parallel_workers: int = Field(default=4, gt=0, le=256)
    """Threads that score the grid's values."""
    mape_window_minutes: int = Field(default=60, gt=0, le=_MAX_MINUTES)
    """The grid is scored on the readings of this many last minutes."""

    @model_validator(mode="before")
    @classmethod
    def _let_old_names_win(cls, data: Any) -> Any:
        old = {
            "min_value": "asym_util_min",
            "max_value": "asym_util_max",
            "linspace_points": "asym_util_points",
        }
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if old.get(key, "") not in data}

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.min_value > self.max_value:
            raise ValueError(f"min_value ({self.min_value:g}) is above max_value ({self.max_value:g})")
        return self


class ForecastSettings(Schema):
    forecast_hours: float | None = Field(default=None, ge=0, le=168)
    """How far ahead to forecast power, carbon and cost. `follow` has 24 by default, and 0 turns it off."""
    forecast_every_minutes: int = Field(default=60, gt=0, le=10_080)
    """The time between forecasts."""
    contracted_peak_watts: float | None = Field(default=None, gt=0)
    """An alert is raised when a forecast is likely to pass this."""


class _Sections(Schema):
    @model_validator(mode="before")
    @classmethod
    def _skip_empty_sections(cls, data: Any) -> Any:
        # YAML reads a heading whose keys are all commented out as null.
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None}


class Services(_Sections):
    dc_mock: ReplaySettings = Field(default_factory=ReplaySettings, alias="dc-mock")
    simulator: SimulatorSettings = Field(default_factory=SimulatorSettings)
    calibrator: CalibratorSettings = Field(default_factory=CalibratorSettings)
    forecaster: ForecastSettings = Field(default_factory=ForecastSettings)


class Option(NamedTuple):
    path: tuple[str, ...]  # In the configuration file.
    field: FieldInfo


def _options_of(section: type[Schema], *path: str) -> dict[str, Option]:
    fields = section.model_fields
    return {_OPTION_NAMES.get(key, key): Option((*path, key), field) for key, field in fields.items()}


_OPTION_NAMES = {"simulation_frequency_minutes": "window_minutes", "method": "calibration"}  # By key.
# Each is a flag of the command line, and a keyword of the Python functions.
OPTIONS = {
    **_options_of(InputSettings, "inputs"),
    **_options_of(SimulatorSettings, "services", "simulator"),
    **_options_of(CalibratorSettings, "services", "calibrator"),
    **_options_of(ForecastSettings, "services", "forecaster"),
    **_options_of(CollectSettings, "collect"),
    "speed_factor": _options_of(GlobalSettings, "global")["speed_factor"],
}


class Settings(_Sections):
    """All that a configuration file holds."""

    global_: GlobalSettings = Field(default_factory=GlobalSettings, alias="global")
    services: Services = Field(default_factory=Services)
    inputs: InputSettings = Field(default_factory=InputSettings)
    kafka: KafkaSettings = Field(default_factory=KafkaSettings)
    collect: CollectSettings = Field(default_factory=CollectSettings)
    sites: list[StreamSite] = Field(default_factory=list)
    _calibrator: "PackedCalibrator | None" = None

    def with_options(self, **options: Any) -> "Settings":
        """A copy in which each option that is not None beats the file: `window_minutes=60`."""
        from ..models.calibration.calibrator import PackedCalibrator

        if (calibrator := options.pop("calibrator", None)) is not None:
            options |= {"calibration": options.get("calibration") or "custom"}
        document = self.model_dump(exclude_unset=True)
        given = {name: value for name, value in options.items() if value is not None}
        for name, value in given.items():
            if not (option := OPTIONS.get(_OPTION_NAMES.get(name, name))):
                raise TypeError(f"unknown option {name!r}")
            *sections, key = option.path
            part = document
            for section in sections:
                part = part.setdefault(section, {})
            part[key] = str(value) if hasattr(value, "__fspath__") else value
        if not given:
            return self
        settings = validated(Settings, document, "options")
        settings._calibrator = self._calibrator if calibrator is None else PackedCalibrator(calibrator)
        if calibrator is not None and settings.calibration != "custom":
            raise InputError(f"a calibrator does not go with calibration {settings.calibration}")
        return settings

    @property
    def calibration(self) -> Calibration:
        calibrator = self.services.calibrator
        if calibrator.method:
            return calibrator.method
        if self.global_.calibration_enabled is False:
            return "off"
        return "grid" if calibrator.model_fields_set - {"method", "idle_factor"} else "curve"

    def in_force(self) -> dict[str, Any]:
        """Every setting, as a document that loads to the same meaning."""
        return self.with_options(calibration=self.calibration).model_dump(mode="json")

    def twin_spec(self) -> TwinSpec:
        simulator, calibrator = self.services.simulator, self.services.calibrator
        forecaster = self.services.forecaster
        return TwinSpec(
            window_ms=simulator.simulation_frequency_minutes * MINUTE_MS,
            sample_ms=simulator.sample_seconds * SECOND_MS,
            start_ms=to_ms(simulator.start) if simulator.start else None,
            end_ms=to_ms(simulator.end) if simulator.end else None,
            rules=Rules(
                policy=simulator.policy or "Mem",
                cpu_overcommit=simulator.cpu_overcommit,
                memory_overcommit=simulator.memory_overcommit,
                queueing=simulator.queueing or "fifo",
                sharing=simulator.sharing,
                contention=simulator.contention,
                cpu_sensitivity=simulator.cpu_sensitivity,
                tick_ms=round(simulator.tick_seconds * SECOND_MS),
            ),
            background_load_nodes=simulator.background_load_nodes,
            calibration=self.calibration,
            grid=GridSpec(
                calibrated_property=calibrator.calibrated_property,
                min_value=calibrator.min_value,
                max_value=calibrator.max_value,
                points=calibrator.linspace_points,
                mape_window_ms=calibrator.mape_window_minutes * MINUTE_MS,
                workers=calibrator.max_parallel_workers,
            ),
            idle_factor=calibrator.idle_factor,
            scenario_contention=simulator.scenario_contention,
            hosts_table=simulator.hosts_table,
            repeat_horizon_ms=round(simulator.repeat_horizon_hours * HOUR_MS),
            calibrator=self._calibrator.state if self._calibrator else None,
            assumed_utilisation=self.inputs.assumed_utilisation,
            threads_per_core=self.inputs.threads_per_core,
            timezone=self.inputs.timezone,
            forecast_ms=round((forecaster.forecast_hours or 0) * HOUR_MS),
            forecast_every_ms=forecaster.forecast_every_minutes * MINUTE_MS,
            contracted_peak_w=forecaster.contracted_peak_watts,
        )
