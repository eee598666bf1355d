"""The flags that name input files and say how to read them: one for each key of `inputs`."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import typer


def _flag(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Inputs", case_sensitive=False)


@dataclass(frozen=True)
class InputOptions:
    topology: Annotated[str | None, _flag("The site's hardware, as JSON.", "FILE")] = None
    power: Annotated[str | None, _flag("Meter readings: CSV, Parquet or Prometheus JSON.", "FILE")] = None
    carbon: Annotated[str | None, _flag("Grid carbon: a file, or one constant in gCO2/kWh.", "FILE")] = None
    controls: Annotated[str | None, _flag("Caps and throttles, one JSON object a line.", "FILE")] = None
    node_classes: Annotated[str | None, _flag("Joulie's node classes, matched to labels.", "FILE")] = None

    timezone: Annotated[str | None, _flag("The zone of times that name none. Default: UTC.", "ZONE")] = None
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, _flag("How to read 03/04/2025.")] = None
    decimal: Annotated[Literal["point", "comma"] | None, _flag("The decimal mark in tables.")] = None

    sacct_fields: Annotated[str | None, _flag("The fields of a Slurm log without a header.", "A,B")] = None
    partition: Annotated[str | None, _flag("Keep only the jobs of these partitions.", "A,B")] = None
    assumed_utilisation: Annotated[
        float | None, _flag("How busy a job's cores are where that is unknown. Default: 1.", "SHARE")
    ] = None
    threads_per_core: Annotated[int | None, _flag("A log's CPUs to one core. Default: 1.", "N")] = None
    schedule_from: Annotated[
        Literal["start", "submission"] | None, _flag("When a log's jobs join the queue. Default: start.")
    ] = None
    base_speed_per_core: Annotated[
        float | None, _flag("Work units a core-second, in a Joulie trace. Default: 1.", "UNITS")
    ] = None

    power_unit: Annotated[
        str | None, _flag("W, kW, MW, J, kJ, MJ, Wh, kWh or MWh. Default: the header's, else W.", "UNIT")
    ] = None
    power_kind: Annotated[
        Literal["power", "interval", "counter"] | None,
        _flag("Power at an instant, energy since the previous row, or an energy counter."),
    ] = None
    power_missing: Annotated[
        Literal["drop", "fill", "exclude-columns"] | None, _flag("What to do where a node has no value.")
    ] = None
    power_columns: Annotated[str | None, _flag("The columns to sum; * stands for any text.", "A,B")] = None
    power_time_column: Annotated[str | None, _flag("The meter's time column.", "NAME")] = None
    power_node_column: Annotated[
        str | None, _flag("The node's column, where each node has rows of its own.", "NAME")
    ] = None
    power_time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None, _flag("The unit of meter times that are plain numbers.")
    ] = None
    power_timezone: Annotated[str | None, _flag("The meter's zone, if not --timezone.", "ZONE")] = None
    consumption_offset_ms: Annotated[int | None, _flag("Added to relative meter times.", "MS")] = None

    carbon_basis: Annotated[
        str | None, _flag("Electricity Maps' lifecycle (the default) or direct intensity.", "BASIS")
    ] = None
    carbon_column: Annotated[str | None, _flag("The intensity column, if there are several.", "NAME")] = None
