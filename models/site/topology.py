"""A datacenter's hardware, in the JSON of OpenDT and OpenDC."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from .. import limits
from ..errors import Schema
from ..registry import stored
from ..units import parse_count, parse_mhz, parse_mib, parse_watts
from .hostlist import compress, expand
from .newer_opendc import in_older_terms, path_of_reference

Watts = Annotated[float, Field(ge=0, le=limits.MAX_SITE_POWER_W), BeforeValidator(parse_watts)]
Megahertz = Annotated[float, Field(ge=1e-3, le=1e9), BeforeValidator(parse_mhz)]
Mebibytes = Annotated[int, Field(gt=0, le=limits.MAX_MEMORY_MIB), BeforeValidator(parse_mib)]
Count = Annotated[int, BeforeValidator(parse_count)]
ModelType = Literal[
    "constant", "linear", "sqrt", "square", "cubic", "mse", "asymptotic", "exponent", "interpolated"
]


class _Part(Schema):
    model_config = ConfigDict(alias_generator=to_camel)


class Cpu(_Part):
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


class Memory(_Part):
    """A host's memory, which only decides where tasks fit."""

    memory_size: Mebibytes = Field(validation_alias=AliasChoices("memorySize", "size"))
    """MiB, or text such as "128 GiB"."""
    memory_speed: float | str | None = Field(
        default=None, validation_alias=AliasChoices("memorySpeed", "speed")
    )
    vendor: str | None = None
    model_name: str | None = None
    arch: str | None = Field(default=None, validation_alias=AliasChoices("arch", "architecture"))


class PowerModel(_Part):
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


class FrequencyControl(_Part):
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


def _split_at_commas(value: Any) -> Any:
    if isinstance(value, list):
        return [name.strip() if isinstance(name, str) else name for name in value]
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


@stored
class Host(_Part):
    """A group of `count` identical hosts."""

    name: str = "Host"
    """The group's name. Without `names`, its hosts are H, H-0, H-1 and so on."""
    count: Count = Field(default=1, gt=0, le=limits.MAX_HOSTS)
    """Hosts in the group. With `names` it follows from them."""
    names: str | list[str] | None = None
    """The hosts' real names: a Slurm host list such as `c[001-128]`, or a list of names."""
    partitions: Annotated[list[str], BeforeValidator(_split_at_commas)] = Field(default_factory=list)
    """The partitions whose jobs may be placed here. A group without any takes jobs of all."""
    cpu: Cpu
    memory: Memory
    cpu_power_model: PowerModel = Field(
        default_factory=lambda: PowerModel(model_type="linear", idle_power=200, max_power=400),
        validation_alias=AliasChoices("cpuPowerModel", "powerModel"),
    )
    frequency_control: FrequencyControl | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    """Kubernetes labels, which a node-class file matches."""
    gpu: dict[str, Any] | None = None
    gpu_power_model: dict[str, Any] | None = None
    cpu_distribution_policy: Any = Field(
        default=None, validation_alias=AliasChoices("cpuDistributionPolicy", "cpuDistribution")
    )
    gpu_distribution_policy: Any = Field(
        default=None, validation_alias=AliasChoices("gpuDistributionPolicy", "gpuDistribution")
    )

    @model_validator(mode="after")
    def _check_cores(self) -> Self:
        if self.cores > limits.MAX_CORES_PER_HOST:
            raise ValueError(
                f"{self.cores:,} cores is over the limit of {limits.MAX_CORES_PER_HOST:,} a host"
            )
        return self

    @model_validator(mode="after")
    def _count_names(self) -> Self:
        if self.names is None:
            return self
        if not (count := len(self.node_names)):
            raise ValueError("names is empty")
        if "count" in self.model_fields_set and self.count != count:
            raise ValueError(f"count is {self.count}, but names has {count}; leave count out")
        vars(self)["count"] = count  # It stays unset, so `as_written` leaves it out.
        return self

    @property
    def node_names(self) -> list[str]:
        """Empty for a group without `names`."""
        return expand(",".join(self.names) if isinstance(self.names, list) else self.names or "")

    @property
    def cores(self) -> int:
        return self.cpu.core_count * self.cpu.count

    @property
    def capacity_mhz(self) -> float:
        return self.cores * self.cpu.core_speed


class PowerSource(_Part):
    """What feeds a cluster, and from which grid."""

    name: str = "PowerSource"
    carbon_trace_path: Annotated[str | None, BeforeValidator(path_of_reference)] = Field(
        default=None, validation_alias=AliasChoices("carbonTracePath", "carbon")
    )
    """A table of carbon intensity. If missing, it is looked for by name in the workload's folder."""
    overhead_watts: Watts | None = None
    """Metered load that is no host: never scaled by count, never capped."""
    max_power: float | str | None = None
    vendor: str | None = None
    model_name: str | None = None
    arch: str | None = None


@stored
class Cluster(_Part):
    """Host groups on one power source."""

    name: str = "Cluster"
    """Its name in `simulator/clusters.parquet`."""
    hosts: list[Host] = Field(min_length=1)
    power_source: PowerSource | None = None
    count: int = 1
    battery: dict[str, Any] | None = None

    @property
    def overhead_w(self) -> float | None:
        return self.power_source.overhead_watts if self.power_source else None

    @property
    def carbon_trace_path(self) -> str | None:
        return self.power_source.carbon_trace_path if self.power_source else None


@stored
class Topology(_Part):
    """All clusters of a site, which form one scheduling pool."""

    model_config = ConfigDict(extra="allow")  # OpenDT keeps unknown keys at this level.

    clusters: list[Cluster] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _read_newer_opendc(cls, document: Any) -> Any:
        return in_older_terms(document)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        peak_w = sum(host.count * host.cpu_power_model.range_w[1] for host in self.hosts())
        peak_w += sum(cluster.overhead_w or 0 for cluster in self.clusters)
        for size, limit, what in [
            (sum(1 for _ in self.hosts()), limits.MAX_HOST_GROUPS, "host groups"),
            (self.total_hosts, limits.MAX_HOSTS, "hosts"),
            (peak_w, limits.MAX_SITE_POWER_W, "W at full load"),
        ]:
            if size > limit:
                raise ValueError(f"{size:,.0f} {what} is over the limit of {limit:,.0f}")
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        uses = Counter(name for host in self.hosts() for name in host.node_names)
        if repeated := [name for name, count in uses.items() if count > 1]:
            raise ValueError(
                f"names lists {compress(repeated)} more than once; a node that is in several partitions "
                "belongs to one group, with all of them in its partitions"
            )
        return self

    def hosts(self) -> Iterator[Host]:
        return (host for cluster in self.clusters for host in cluster.hosts)

    @property
    def total_hosts(self) -> int:
        return sum(host.count for host in self.hosts())

    @property
    def total_cores(self) -> int:
        return sum(host.count * host.cores for host in self.hosts())

    def cluster_names(self) -> list[str]:
        return unique_names(cluster.name for cluster in self.clusters)

    def host_names(self) -> list[str]:
        groups = [(host.name, host.node_names or [None] * host.count) for host in self.hosts()]
        return named_hosts([(group, name) for group, names in groups for name in names])

    @property
    def has_names(self) -> bool:
        return any(host.names for host in self.hosts())

    @property
    def partitions(self) -> list[str]:
        return list(dict.fromkeys(name for host in self.hosts() for name in host.partitions))

    def as_written(self) -> dict[str, Any]:
        """The JSON document, without the defaults that its author left out."""
        return self.model_dump(mode="json", exclude_unset=True)

    def warnings(self) -> list[str]:
        """What the document says that has no effect, or not the effect that it seems to have."""
        found = [f"topology key {key!r} is unknown and has no effect" for key in self.model_extra or {}]
        for cluster in self.clusters:
            unused = {
                "battery": cluster.battery,
                "count": cluster.count != 1,
                "powerSource.maxPower": cluster.power_source and cluster.power_source.max_power,
            }
            found += [f"cluster {cluster.name}: {key} is not simulated" for key in unused if unused[key]]
        return found + [f"host {host.name}: {text}" for host in self.hosts() for text in _host_warnings(host)]


def _host_warnings(host: Host) -> Iterator[str]:
    if host.gpu or host.gpu_power_model:
        yield "gpu is not simulated"
    if host.cpu.core_speed < 20:
        yield f"coreSpeed is {host.cpu.core_speed:g} MHz; if GHz were meant, write them like '2.1 GHz'"
    if host.cpu_distribution_policy:
        yield "cpuDistributionPolicy is not simulated"
    if host.cpu_power_model.model_type == "exponent" and host.cpu_power_model.alpha_util <= 0:
        yield "alphaUtil is not above 0, so it counts as 1"
    if control := host.frequency_control:
        if control.beta_freq <= 0:
            yield "betaFreq is not above 0, so it counts as 1"
        if "cap_watts" in control.model_fields_set and control.clamp(control.cap_watts) != control.cap_watts:
            yield f"the cap of {control.cap_watts:g} W is clamped to {control.clamp(control.cap_watts):g} W"


def named_hosts(hosts: Sequence[tuple[str, str | None]]) -> list[str]:
    """Each host is its group's name and its own. One that has none is named after its group."""
    own = [name for _, name in hosts if name]
    made = iter(unique_names([*own, *(group for group, name in hosts if not name)])[len(own) :])
    return [name or next(made) for _, name in hosts]


def unique_names(names: Iterable[str]) -> list[str]:
    """OpenDC's naming: the first use keeps a name, and repeats get -0, -1 and so on."""
    taken: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in taken:
            repeats[name] = repeats.get(name, -1) + 1
            unique = f"{name}-{repeats[name]}"
        taken[unique] = None
    return list(taken)
