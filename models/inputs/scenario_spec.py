"""A what-if question, as a user writes it."""

import copy
import math
import re
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from .. import limits
from ..codec import stored
from ..errors import Schema, validated
from ..rules import Contention, LimitBy, Policy, Queueing
from ..site.parts import Watts
from ..site.topology import Topology
from .hours import minutes_of
from .names import PlainName
from .records import Control

CAP_PATHS = ("frequencyControl.capWatts", "gpuControl.capWatts")


class PowerDown(Schema):
    idle_minutes: float = Field(default=10, ge=0, le=527_040)
    """A host sleeps once it has been idle for so long."""
    sleep_watts: Watts = 10.0
    """What a sleeping host draws."""
    wake_seconds: float = Field(default=120, ge=0, le=86_400)
    """A job waits so long for a host to wake, which draws its idle power meanwhile."""


class SiteLimit(Schema):
    watts: Watts = Field(gt=0)
    """The most that the hosts and the overhead may draw together."""
    by: LimitBy = "cap"
    """Whether all hosts are slowed alike (cap), or jobs are held back (queue)."""


class Deferral(Schema):
    follow: Literal["carbon", "price"] = "carbon"
    """A job waits for the hours in which this is lowest."""
    max_hours: float = Field(gt=0, le=744)
    """The longest that it waits for them."""
    share: float | None = Field(default=None, gt=0, le=1)
    """The share of the jobs that wait; all by default."""
    where: dict[Literal["partition", "user", "account"], str | list[str]] = Field(default_factory=dict)
    """Only jobs with these values wait."""


def _readable_hours(text: str) -> str:
    minutes_of(text)
    return text


@stored
class ScenarioSpec(Schema):
    """One entry of a scenarios file, or one message on `sim.scenarios`."""

    name: PlainName
    hosts: list[str] | None = Field(default=None, min_length=1)
    """The host groups that `set` and `scale` change; all by default."""
    set: dict[str, Any] = Field(default_factory=dict)
    """New values, by dotted path within a host."""
    scale: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """Factors, by dotted path within a host."""
    topology: str | Topology | None = None
    """Other hardware: a file, or the topology itself."""
    carbon: Annotated[float, Field(ge=0)] | str | None = None
    """Another grid: a file, or one constant in gCO2/kWh."""
    controls: str | list[Control] | None = None
    """Caps and throttles in place of the baseline's: a file, or the controls themselves."""
    policy: Policy | None = None
    contention: Contention | None = None
    """Whether demand that a host cannot serve is dropped or stretches its task."""

    queueing: Queueing | None = None
    power_down: PowerDown | None = None
    site_limit: SiteLimit | None = None
    during: Annotated[str, Field(max_length=1000), AfterValidator(_readable_hours)] | None = None
    """The hours at which its cap or site limit holds, such as `Mon-Fri 17:00-21:00`, in the run's zone."""
    defer: Deferral | None = None
    load: float | None = Field(default=None, gt=0, le=10)
    """Times the work. Jobs are left out or run again, with a fixed seed."""
    price: float | str | None = None
    """Other prices: a file, or one number per kWh."""
    pue: float | None = Field(default=None, ge=1, le=10)
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Values by dotted key, such as `site_limit.watts`. Each combination is a scenario."""
    member_of: str | None = None
    """The twin sets this and the next for a scenario that came from a sweep."""
    swept: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _with_first_swept_values(cls, data: Any) -> Any:
        """A sweep may give a key that is required."""
        sweep = data.get("sweep") if isinstance(data, dict) else None
        if not (isinstance(sweep, dict) and all(isinstance(each, list) and each for each in sweep.values())):
            return data
        return _with_values(data, {str(path): values[0] for path, values in sweep.items()})

    @model_validator(mode="after")
    def _check_hours(self) -> Self:
        if self.during and not (self.site_limit or self.changes_caps):
            raise ValueError(f"during needs a site_limit, or a cap in {' or '.join(CAP_PATHS)}")
        unswitched = sorted(path for path in (*self.set, *self.scale) if "Control" not in path)
        if self.during and unswitched and not self.site_limit:
            raise ValueError(
                f"during holds only for caps and a site limit, and cannot switch {unswitched[0]}"
            )
        if (count := math.prod(map(len, self.sweep.values()))) > limits.MAX_SCENARIOS:
            raise ValueError(f"the sweep's {count:,} scenarios are over the limit of {limits.MAX_SCENARIOS}")
        return self

    @property
    def changes_caps(self) -> bool:
        return any(
            path in (*CAP_PATHS, "frequencyControl", "gpuControl") for path in (*self.set, *self.scale)
        )

    @property
    def job_rules(self) -> list[str]:
        """Its keys that decide when jobs start."""
        keys = [key for key in ("policy", "queueing", "power_down", "defer", "load") if getattr(self, key)]
        return keys + ["site_limit"] * bool(self.site_limit and self.site_limit.by == "queue")

    def members(self) -> list["ScenarioSpec"]:
        """The scenarios that its sweep stands for, or else itself. Raises InputError."""
        if not self.sweep:
            return [self]
        document, members = self.model_dump(mode="json", exclude_unset=True, exclude={"sweep"}), []
        for values in product(*self.sweep.values()):
            name, swept = (
                "-".join([self.name, *map(_in_a_name, values)]),
                dict(zip(self.sweep, values, strict=True)),
            )
            own = _with_values(document, swept) | {"name": name, "member_of": self.name, "swept": swept}
            members.append(validated(ScenarioSpec, own, f"scenario {name}"))
        return members

    @field_validator("hosts", mode="before")
    @classmethod
    def _one_or_many(cls, hosts: Any) -> Any:
        return [hosts] if isinstance(hosts, str | int) else hosts


def _with_values(document: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    document = copy.deepcopy(document)
    for path, value in values.items():
        key, _, inner = path.partition(".")
        given = document.get(key) or {}
        if key in ("name", "sweep") or (inner and not isinstance(given, dict | Schema)):
            raise ValueError(f"a sweep cannot vary {path[:80]}")
        if inner:
            value = (given.model_dump(exclude_unset=True) if isinstance(given, Schema) else given) | {
                inner: value
            }
        document[key] = value
    return document


def _in_a_name(value: Any) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "_", f"{value:.12g}" if isinstance(value, float) else str(value))
