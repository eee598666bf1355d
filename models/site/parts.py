"""The parts of a host: its processors, memory and GPUs, and how they draw power."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from .. import limits
from ..errors import Schema
from ..units import parse_count, parse_mhz, parse_mib, parse_watts

Watts = Annotated[float, Field(ge=0, le=limits.MAX_SITE_POWER_W), BeforeValidator(parse_watts)]
Megahertz = Annotated[float, Field(ge=1e-3, le=1e9), BeforeValidator(parse_mhz)]
Mebibytes = Annotated[int, Field(gt=0, le=limits.MAX_MEMORY_MIB), BeforeValidator(parse_mib)]
Count = Annotated[int, BeforeValidator(parse_count)]
ModelType = Literal[
    "constant", "linear", "sqrt", "square", "cubic", "mse", "asymptotic", "exponent", "interpolated"
]


class Part(Schema):
    model_config = ConfigDict(alias_generator=to_camel)


class Cpu(Part):
    """A host's processors. Its capacity is sockets x cores x speed."""

    core_count: Count = Field(gt=0, le=limits.MAX_CORES_PER_HOST)
    """Cores in one socket."""
    core_speed: Megahertz
    """MHz, or text such as "2.1 GHz"."""
    count: Count = Field(default=1, gt=0, le=limits.MAX_CORES_PER_HOST)
    """Sockets."""
    vendor: str | None = None
    model_name: str | None = None
    arch: str | None = Field(default=None, validation_alias=AliasChoices("arch", "architecture"))


class Memory(Part):
    """A host's memory, which only decides where tasks fit."""

    memory_size: Mebibytes = Field(validation_alias=AliasChoices("memorySize", "size"))
    """MiB, or text such as "128 GiB"."""
    memory_speed: float | str | None = Field(
        default=None, validation_alias=AliasChoices("memorySpeed", "speed")
    )
    vendor: str | None = None
    model_name: str | None = None
    arch: str | None = Field(default=None, validation_alias=AliasChoices("arch", "architecture"))


class PowerModel(Part):
    """One host's watts as a function of its CPU load."""

    model_type: ModelType = Field(validation_alias=AliasChoices("modelType", "type"))
    idle_power: Watts | None = None
    """One host's watts without load."""
    max_power: Watts | None = None
    """One host's watts at full load."""
    power: Watts = 400.0
    """The draw of a `constant` model."""
    calibration_factor: float = Field(default=1.0, ge=0, le=1000)
    """The exponent of an `mse` model."""
    asym_util: float = Field(default=0.5, ge=0)
    """The load around which an `asymptotic` model levels off."""
    dvfs: bool = True
    """Whether an `asymptotic` model cubes the load."""
    alpha_util: float = 1.15
    """The exponent of an `exponent` model."""
    points: list[tuple[float, Watts]] | None = Field(default=None, max_length=limits.MAX_CURVE_POINTS)
    """The [load, watts] pairs of an `interpolated` model, from load 0 to load 1."""

    @model_validator(mode="after")
    def _check_curve(self) -> Self:
        if self.model_type == "interpolated":
            points = self.points or []
            if len(points) < 2 or points[0][0] != 0 or points[-1][0] != 1:
                raise ValueError("points must be [load, watts] pairs that run from load 0 to load 1")
            if any(left[0] >= right[0] for left, right in pairwise(points)):
                raise ValueError("the loads in points must increase")
            if any(watts < points[0][1] for _, watts in points):
                raise ValueError("no entry of points may draw less than the one at load 0")
        elif self.model_type != "constant" and (self.idle_power is None or self.max_power is None):
            raise ValueError(f"a {self.model_type} model needs both idlePower and maxPower")
        if self.idle_power is not None and self.max_power is not None and self.idle_power > self.max_power:
            raise ValueError(f"idlePower ({self.idle_power:g} W) is above maxPower ({self.max_power:g} W)")
        return self

    @property
    def range_w(self) -> tuple[float, float]:
        """Idle and maximum watts, whichever keys state them."""
        if self.model_type == "constant":
            return self.power, self.power
        if self.model_type == "interpolated" and self.points:
            return self.points[0][1], max(watts for _, watts in self.points)
        return self.idle_power or 0.0, self.max_power or 0.0

    @property
    def parameters(self) -> list[str]:
        """The numeric keys that this type of model reads."""
        if self.model_type in ("constant", "interpolated"):
            return ["power"] if self.model_type == "constant" else []
        shape = {"mse": ["calibrationFactor"], "asymptotic": ["asymUtil"], "exponent": ["alphaUtil"]}
        return ["idlePower", "maxPower", *shape.get(self.model_type, [])]


class FrequencyControl(Part):
    """How a host answers a power cap or a throttle. The defaults are Joulie's."""

    beta_freq: float = Field(default=1.35, le=100)
    """Dynamic power scales with frequency to this power."""
    f_min_mhz: Megahertz = Field(default=1200.0, alias="fMinMHz")
    """The lowest frequency."""
    f_max_mhz: Megahertz = Field(default=3200.0, alias="fMaxMHz")
    """The highest frequency."""
    rapl_cap_min_w: Watts = Field(default=80.0, gt=0)
    """A lower cap is raised to this."""
    rapl_cap_max_w: Watts = Field(default=5000.0, gt=0)
    """A higher cap is lowered to this."""
    rapl_head_w: Watts | None = 5.0
    """Power is clipped at the cap plus this; null turns the clip off."""
    dvfs_ramp_ms: int = Field(default=500, ge=0, le=3_600_000)
    """The time constant with which frequency follows a throttle."""
    cap_watts: Watts = Field(default=5000.0, gt=0)
    """The cap on the whole host at the start."""

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.f_min_mhz > self.f_max_mhz:
            raise ValueError(f"fMinMHz ({self.f_min_mhz:g}) is above fMaxMHz ({self.f_max_mhz:g})")
        if self.rapl_cap_min_w > self.rapl_cap_max_w:
            raise ValueError(
                f"raplCapMinW ({self.rapl_cap_min_w:g}) is above raplCapMaxW ({self.rapl_cap_max_w:g})"
            )
        return self

    def clamp(self, cap_w: float) -> float:
        return min(max(cap_w, self.rapl_cap_min_w), self.rapl_cap_max_w)


class Gpu(Part):
    """A host's GPUs, which are all alike. OpenDC's other keys are kept, and have no effect."""

    model_config = ConfigDict(extra="allow")

    count: Count = Field(default=1, ge=0, le=limits.MAX_GPUS_PER_HOST)
    """GPUs in one host."""
    model_name: str | None = None
    """GPUs of one name and power model share a learned curve."""


class GpuControl(Part):
    """How one GPU answers a power cap."""

    cap_watts: Watts | None = Field(default=None, gt=0)
    """The cap on each GPU at the start."""
    cap_exponent: float = Field(default=0.55, ge=0, le=10)
    """A capped GPU's tasks take max(1, uncapped power / cap) to this power times as long."""
