"""The `kafka` and `sites` sections: topics, how to reach the broker, and how long to wait for input."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from ..models import limits
from ..models.errors import InputError, Schema, suggestion
from ..models.inputs.names import PlainName

USERNAME_VARIABLE = "SHADOWATT_KAFKA_USERNAME"
PASSWORD_VARIABLE = "SHADOWATT_KAFKA_PASSWORD"
KEY_PASSWORD_VARIABLE = "SHADOWATT_KAFKA_KEY_PASSWORD"

Role = Literal["workload", "power", "topology", "sim_topology", "results", "system", "control", "scenarios"]

# Names and settings are OpenDT's, which lacks the last two.
_DEFAULT_TOPICS: dict[Role, tuple[str, dict[str, str]]] = {
    "workload": ("dc.workload", {"retention.ms": "86400000"}),
    "power": ("dc.power", {"retention.ms": "3600000"}),
    "topology": ("dc.topology", {"cleanup.policy": "compact", "min.compaction.lag.ms": "3600000"}),
    "sim_topology": ("sim.topology", {"cleanup.policy": "compact", "min.compaction.lag.ms": "0"}),
    "results": ("sim.results", {"retention.ms": "604800000"}),
    "system": ("sys.config", {"cleanup.policy": "compact"}),
    "control": ("dc.control", {"retention.ms": "604800000"}),
    "scenarios": ("sim.scenarios", {"retention.ms": "604800000"}),
}
ROLES = tuple(_DEFAULT_TOPICS)


def _legal_in_a_topic(text: str) -> str:
    if len(text) > 120 or not all(c.isascii() and (c.isalnum() or c in "._-") for c in text):
        raise ValueError(f"use up to 120 letters, digits, '.', '_' and '-', not {text[:130]!r}")
    return text


TopicText = Annotated[str, AfterValidator(_legal_in_a_topic)]


def checked_prefix(prefix: str) -> str:
    try:
        return _legal_in_a_topic(prefix)
    except ValueError as error:
        raise InputError(f"--topic-prefix: {error}") from None


class Topic(Schema):
    name: TopicText = Field(min_length=1)
    """Its name, after the site's prefix."""
    partitions: int = Field(default=1, gt=0, le=1024)
    """For a topic that Shadowatt creates."""
    replication_factor: int | None = Field(default=None, gt=0, le=100)
    """Likewise; the broker's `default.replication.factor` by default."""
    config: dict[str, str] = Field(default_factory=dict)
    """Kafka's own topic settings, such as `retention.ms`. A topic that exists keeps those that it has."""


class Security(Schema):
    """The keys are kafka-python's. Passwords come from the environment alone."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    sasl_plain_username: str | None = None
    """SHADOWATT_KAFKA_USERNAME beats it."""
    ssl_cafile: str | None = None
    """The authorities to trust; the system's by default."""
    ssl_certfile: str | None = None
    """The client's certificate, where the broker asks for one."""
    ssl_keyfile: str | None = None
    """That certificate's key."""
    ssl_check_hostname: bool = True
    """Whether the broker's certificate must match its address."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_secrets(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if "password" in str(key).lower():
                variable = KEY_PASSWORD_VARIABLE if "ssl" in key else PASSWORD_VARIABLE
                raise ValueError(f"remove {key}, which the run folder would keep, and set {variable}")
        return data

    def client_options(self) -> dict[str, Any]:
        """Keywords for a kafka-python client, secrets included: never store or log them."""
        options = self.model_dump() | {"ssl_password": os.environ.get(KEY_PASSWORD_VARIABLE)}
        for key in ("ssl_cafile", "ssl_certfile", "ssl_keyfile"):
            if (path := options[key]) and not os.path.isfile(path):
                raise InputError(f"kafka.security.{key}: there is no file {path}")
        if self.security_protocol.startswith("SASL"):
            options["sasl_plain_username"] = os.environ.get(USERNAME_VARIABLE, self.sasl_plain_username)
            options["sasl_plain_password"] = os.environ.get(PASSWORD_VARIABLE)
            if not (options["sasl_plain_username"] and options["sasl_plain_password"]):
                raise InputError(
                    f"{self.security_protocol} needs a user and a password: "
                    f"set {USERNAME_VARIABLE} and {PASSWORD_VARIABLE}"
                )
        return options


class KafkaSettings(Schema):
    topics: dict[str, Topic] = Field(default_factory=dict)
    """By role: workload, power, topology, sim_topology, results, control, scenarios or system."""
    security: Security = Field(default_factory=Security)
    silent_partition_seconds: float = Field(default=10.0, ge=0, le=86_400)
    """How long a window waits for a workload partition whose heartbeat is missing."""
    reading_grace_seconds: float = Field(default=10.0, ge=0, le=86_400)
    """How long a window waits for readings that the broker does not have yet."""
    max_jump_minutes: int = Field(default=60, gt=0, le=366 * 1440)
    """A message further ahead than this, and than two windows, is held until the next confirms it."""
    max_clock_skew_minutes: int = Field(default=5, gt=0, le=366 * 1440)
    """A message that leaps further than this past the wall clock is set aside."""
    snapshot_every: int = Field(default=32, gt=0, le=100_000)
    """Journal entries between snapshots, and so the most that a restart simulates again."""

    @field_validator("topics", mode="before")
    @classmethod
    def _name_topics(cls, topics: Any) -> Any:
        if not isinstance(topics, dict):
            return topics
        for role in topics:
            if role not in ROLES:
                raise ValueError(f"unknown topic {role!r}; {suggestion(str(role), ROLES)}")
        return {
            role: {"name": _DEFAULT_TOPICS[role][0], **topic} if isinstance(topic, dict) else topic
            for role, topic in topics.items()
        }

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names = [self.topic(role).name for role in ROLES]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the topic {repeated[0]!r} has two roles; give each its own")
        return self

    def topic(self, role: Role, prefix: str = "") -> Topic:
        """The topic in force. The prefix goes before its name just as it is: `ams.` + `dc.power`."""
        name, config = _DEFAULT_TOPICS[role]
        given = self.topics.get(role) or Topic(name=name)
        config = {"max.message.bytes": str(limits.MAX_MESSAGE_BYTES), **config, **given.config}
        return given.model_copy(update={"name": prefix + given.name, "config": config})


class StreamSite(Schema):
    name: PlainName
    """Its run folder is RUN/<name>."""
    topic_prefix: TopicText = ""
    """Goes before the names of its topics."""
    topology: str | None = None
    """A topology file for this site, in place of `--topology`."""
    carbon: str | None = None
    """Carbon intensity for this site, in place of `--carbon`."""
