"""A datacenter's hardware, in the JSON of OpenDT and OpenDC."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Self

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from .. import limits
from ..errors import explain
from ..registry import stored
from .hostlist import compress, expand
from .newer_opendc import in_older_terms, path_of_reference
from .parts import Count, Cpu, FrequencyControl, Gpu, GpuControl, Memory, ModelType, Part, PowerModel, Watts

__all__ = [
    "Cluster",
    "Cpu",
    "FrequencyControl",
    "Host",
    "Memory",
    "ModelType",
    "PowerModel",
    "PowerSource",
    "Topology",
]

_UNKNOWN_GPU = {"modelType": "linear", "idlePower": 50, "maxPower": 300}


def _split_at_commas(value: Any) -> Any:
    if isinstance(value, list):
        return [name.strip() if isinstance(name, str) else name for name in value]
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


@stored
class Host(Part):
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
    # Release 0.1 took anything for these two, so a fault in them is a warning.
    gpu: dict[str, Any] | None = None
    """The GPUs of one host, such as `{"count": 4}`."""
    gpu_power_model: dict[str, Any] | None = None
    """One GPU's watts as a function of its load, with the keys of `cpuPowerModel`."""
    gpu_control: GpuControl | None = None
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

    @property
    def gpus(self) -> int:
        return 0 if self.gpu is None or self.gpu_fault else Gpu.model_validate(self.gpu).count

    @property
    def gpu_model(self) -> PowerModel:
        return PowerModel.model_validate(self.gpu_power_model or _UNKNOWN_GPU)

    @property
    def gpu_fault(self) -> str | None:
        for key, part, given in [("gpu", Gpu, self.gpu), ("gpuPowerModel", PowerModel, self.gpu_power_model)]:
            try:
                part.model_validate(given or _UNKNOWN_GPU)
            except ValidationError as error:
                return f"{key}: {explain(error)}"
        return None

    @property
    def range_w(self) -> tuple[float, float]:
        """Idle and maximum watts, with its GPUs."""
        idle_w, max_w = self.cpu_power_model.range_w
        gpu_idle_w, gpu_max_w = self.gpu_model.range_w if (gpus := self.gpus) else (0, 0)
        return idle_w + gpus * gpu_idle_w, max_w + gpus * gpu_max_w

    @property
    def control(self) -> FrequencyControl:
        """Its `frequencyControl`, or the defaults. Joulie's highest cap leaves no room for GPUs."""
        control = self.frequency_control or FrequencyControl()
        unset = {"cap_watts", "rapl_cap_max_w"} - control.model_fields_set if self.gpus else ()
        room_w = 2 * self.range_w[1] if unset else 0
        return control.model_copy(update={name: max(getattr(control, name), room_w) for name in unset})


class PowerSource(Part):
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
class Cluster(Part):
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
class Topology(Part):
    """All clusters of a site, which form one scheduling pool."""

    model_config = ConfigDict(extra="allow")  # OpenDT keeps unknown keys at this level.

    clusters: list[Cluster] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _read_newer_opendc(cls, document: Any) -> Any:
        return in_older_terms(document)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        peak_w = sum(host.count * host.range_w[1] for host in self.hosts())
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

    def groups_by_host(self) -> dict[str, Host]:
        """Each host's group, by the host's name and in order."""
        groups = (group for group in self.hosts() for _ in range(group.count))
        return dict(zip(self.host_names(), groups, strict=True))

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
    if fault := host.gpu_fault:
        yield f"its GPUs are not simulated, since they cannot be read: {fault}"
    elif host.gpus and not host.gpu_power_model:
        yield "there is no gpuPowerModel, so each GPU starts from {:g} to {:g} W".format(
            *host.gpu_model.range_w
        )
    elif not host.gpus and (host.gpu_power_model or host.gpu_control):
        yield 'it has no GPUs, so their keys have no effect; give "gpu": {"count": N}'
    if host.gpu_distribution_policy:
        yield "gpuDistributionPolicy is not simulated"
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
