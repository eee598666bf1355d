"""A DataFrame or Arrow table where a setting takes the path of a file."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import PlainSerializer, SerializationInfo, ValidationInfo, WrapValidator

from .flags import FILE


class GivenTable(str):
    """As text it describes its table, which is what messages and a run's metadata show of it."""

    table: Any

    def __new__(cls, table: Any, role: str) -> Self:
        shape = " x ".join(f"{size:,}" for size in getattr(table, "shape", ()))
        given = super().__new__(cls, f"<{role}: {type(table).__name__} {shape}".strip() + ">")
        given.table = table
        return given

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """Settings travel to workers, and the table must not."""
        return str, (str(self),)

    def __deepcopy__(self, memo: Any) -> Self:
        return self


Source = Path | GivenTable


def is_table(value: Any) -> bool:
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "iloc")


def source_of(value: Any, role: str = "table") -> Source:
    """What the readers take, from a path or a table."""
    if isinstance(value, GivenTable):
        return value
    return GivenTable(value, role) if is_table(value) else Path(value)


def _validated(value: Any, as_text: Callable[[Any], str], info: ValidationInfo) -> Any:
    given = isinstance(value, GivenTable) or is_table(value)
    return source_of(value, info.field_name or "table") if given else as_text(value)


def _dumped(value: str, info: SerializationInfo) -> Any:
    return str(value) if info.mode_is_json() else value


AS_GIVEN = PlainSerializer(_dumped)
TableFile = Annotated[str, FILE, WrapValidator(_validated), AS_GIVEN]
