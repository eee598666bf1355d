"""Groups of flags that several commands share, and the settings that they amount to."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from ...config.settings import Settings


def _flag(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, case_sensitive=False, show_default=False)


@dataclass(frozen=True)
class SettingsOptions:
    config: Annotated[str | None, _flag("A configuration file. A flag beats it.", "FILE")] = None
    window_minutes: Annotated[int | None, _flag("The length of a window. Default: 5.", "N")] = None
    sample_seconds: Annotated[int | None, _flag("The time between result rows. Default: 30.", "N")] = None
    start: Annotated[str | None, _flag("Where the run begins. Default: the first release.", "TIME")] = None
    end: Annotated[str | None, _flag("Where the workload and readings are cut off.", "TIME")] = None
    calibration: Annotated[
        Literal["off", "grid", "curve"] | None, _flag("How the model learns from the meter. Default: curve.")
    ] = None
    policy: Annotated[
        str | None,
        _flag(
            "Which host gets a task: Mem (the default), CoreMem, ActiveServers or ProvisionedCores, "
            "or one of these with Inv at its end.",
            "NAME",
        ),
    ] = None
    queueing: Annotated[
        Literal["fifo", "backfill"] | None, _flag("Whether tasks wait behind the queue's head or pass it.")
    ] = None
    cpu_overcommit: Annotated[float | None, _flag("Cores reserved to cores present. Default: 1.", "X")] = None
    memory_overcommit: Annotated[float | None, _flag("The same for memory. Default: 1.5.", "X")] = None
    sharing: Annotated[
        Literal["cores", "per-job"] | None, _flag("With per-job, a host's tasks divide its speed.")
    ] = None
    contention: Annotated[
        Literal["drop", "stretch"] | None, _flag("What becomes of demand that a host cannot serve.")
    ] = None
    scenarios: Annotated[str | None, _flag("What-if scenarios, as YAML.", "FILE")] = None
    hosts_table: Annotated[
        bool | None, _flag("Also write a row for each host and sample.", None, "--hosts-table")
    ] = None
    archive_every: Annotated[int | None, _flag("Write an OpenDC archive of every k-th window.", "K")] = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command a flag for each field of each parameter whose type is a dataclass."""
    signature = inspect.signature(command)
    groups: dict[str, Any] = {
        name: each.annotation for name, each in signature.parameters.items() if is_dataclass(each.annotation)
    }
    own = [each for name, each in signature.parameters.items() if name not in groups]
    flags = [flag for group in groups.values() for flag in inspect.signature(group).parameters.values()]

    @wraps(command)
    def with_flags(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in (*own, *flags)]
    vars(with_flags)["__signature__"] = signature.replace(parameters=parameters)
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags


def settings_from(*groups: Any, **options: Any) -> "Settings":
    """The settings that a command's groups of flags, and any further options, ask for."""
    from ..jobs.options import resolve_settings

    for group in groups:
        options = asdict(group) | options
    return resolve_settings(**options)
