"""A topology or a list of scenarios where a setting takes the path of a file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ValidationInfo, WrapValidator

from .flags import FILE
from .given_table import AS_GIVEN, GivenTable, Source


def document_source(value: Any) -> Source:
    return value if isinstance(value, GivenTable) else Path(value)


def _validated(value: Any, as_text: Callable[[Any], str], info: ValidationInfo) -> Any:
    if isinstance(value, Mapping | list | tuple | BaseModel):
        return GivenTable(value, info.field_name or "document")
    return value if isinstance(value, GivenTable) else as_text(value)


DocumentFile = Annotated[str, FILE, WrapValidator(_validated), AS_GIVEN]
