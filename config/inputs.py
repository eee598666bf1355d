"""The `inputs` section: the files of a workload, and how to read them."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from ..models import limits
from ..models.errors import Schema
from .flags import File, Metavar, Names, RunFolder, Zone
from .given_document import DocumentFile
from .given_table import TableFile

DateOrder = Literal["dmy", "mdy", "ymd"]
PowerUnit = Literal["uW", "mW", "W", "kW", "MW", "uJ", "J", "kJ", "MJ", "Wh", "kWh", "MWh"]
PowerKind = Literal["power", "interval", "counter"]


class InputSettings(Schema):
    topology: DocumentFile | None = None
    """A topology file, in place of the workload folder's."""
    power: TableFile | None = None
    """Meter readings, in place of the workload folder's."""
    load: TableFile | None = None
    """Measured CPU load, in a table like the meter's: a column for each host, or one for all."""
    gpu_load: TableFile | None = None
    """The measured load of each host's GPUs, in a table like the meter's."""
    gpu_power: TableFile | None = None
    """The measured watts of each host's GPUs, in a table like the meter's."""
    facility_power: TableFile | None = None
    """The whole building's meter, from which cooling and losses are learned."""
    weather: TableFile | None = None
    """The outside temperature, for `facility_power`."""
    pue: float | None = Field(default=None, ge=1, le=10)
    """The building's power as a multiple of the hosts', where no meter tells it."""
    price: TableFile | None = None
    """Electricity prices: a day-ahead export, a time-of-use table, or one number per kWh."""
    price_column: str | None = None
    """The price column, in a table with several."""
    carbon: TableFile | None = None
    """Carbon intensity for all clusters: a file, or one constant in gCO2/kWh."""
    controls: File | None = None
    """Power caps and throttles, one JSON object a line."""
    scenarios: DocumentFile | None = None
    """A file of what-if scenarios."""
    node_classes: File | None = None
    """Joulie's node-class file, matched against each host's labels."""
    learned_from: RunFolder | None = None
    """A run whose curves this one starts from. With calibration off they stay as they are."""

    timezone: Zone = "UTC"
    """The zone of times that name none: a name such as Europe/Amsterdam, or an offset such as +01:00."""
    date_order: DateOrder | None = None
    """How to read 03/04/2025, where no other row tells."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where no other row tells whether 1,234 is about one or about a thousand."""

    sacct_fields: Names | None = None
    """The `--format` list of a Slurm log that has no header."""
    partition: Names | None = None
    """The partitions to keep, separated by commas; all by default."""
    assumed_utilisation: float = Field(default=1.0, gt=0, le=1)
    """How busy a job keeps its cores where the workload does not say."""
    threads_per_core: int = Field(default=1, ge=1, le=8)
    """How many of a log's CPUs make one core of the topology."""
    schedule_from: Literal["start", "submission"] = "start"
    """Whether a log's jobs join the queue at their recorded start or at their submission."""
    base_speed_per_core: float = Field(default=1.0, gt=0)
    """Work units that one core does in a second, for Joulie's traces."""

    power_unit: Annotated[PowerUnit, Metavar("UNIT")] | None = None
    """The unit of the meter's values; by default the one in the header, and otherwise W."""
    power_kind: PowerKind | None = None
    """Whether a value is power at an instant, energy since the previous row, or an energy counter."""
    power_missing: Literal["drop", "fill", "exclude-columns"] | None = None
    """What to do where some of the summed columns have no value."""
    power_columns: Names | None = None
    """The columns or series to sum, separated by commas; `*` stands for any text."""
    power_time_column: str | None = None
    """The meter's time column."""
    power_node_column: str | None = None
    """The column that names the node, in a file with a row for each node and time."""
    power_time_unit: Literal["s", "ms", "us", "ns"] | None = None
    """The unit of meter times that are plain numbers."""
    power_timezone: Zone | None = None
    """The meter's zone, where it differs from `timezone`."""
    consumption_offset_ms: int | None = Field(default=None, ge=-limits.MAX_SPAN_MS, le=limits.MAX_SPAN_MS)
    """Added to relative meter times, in place of the value in `workload.yaml`."""

    load_unit: Literal["fraction", "percent", "cores"] | None = None
    """Whether full load is 1, 100 or a host's number of cores, where neither header nor values tell."""
    load_columns: Names | None = None
    """The columns or series that hold the load, separated by commas; `*` stands for any text."""
    load_timezone: Zone | None = None
    """The load table's zone, where it differs from `timezone`."""

    gpu_load_unit: Literal["fraction", "percent"] | None = None
    """Whether a GPU's full load is 1 or 100, where neither header nor values tell."""
    gpu_load_columns: Names | None = None
    """The columns or series that hold the GPUs' load, separated by commas; `*` stands for any text."""
    gpu_power_columns: Names | None = None
    """The same for the GPUs' watts."""
    carbon_basis: Annotated[Literal["lifecycle", "direct"], Metavar("BASIS")] = "lifecycle"
    """Which intensity of an Electricity Maps export to use."""
    carbon_column: str | None = None
    """The intensity column, in a table with several."""
    carbon_unit: (
        Annotated[Literal["g/kWh", "kg/kWh", "kg/MWh", "t/MWh", "lb/MWh"], Metavar("UNIT")] | None
    ) = None
    """The unit of a carbon table's values; by default the one that it states, and otherwise g/kWh."""

    @field_validator(
        "sacct_fields",
        "partition",
        "power_columns",
        "load_columns",
        "gpu_load_columns",
        "gpu_power_columns",
        mode="before",
    )
    @classmethod
    def _join_lists(cls, value: Any) -> Any:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value

    @field_validator("carbon_basis", mode="before")
    @classmethod
    def _accept_the_portals_words(cls, value: Any) -> Any:
        return "lifecycle" if str(value).lower() in ("life-cycle", "life cycle", "lca") else value
