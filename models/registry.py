"""The classes that the codec may store, by their stored names. Importing this loads no NumPy or Arrow."""

from collections.abc import Callable
from typing import Any, TypeVar

CLASSES: dict[str, Any] = {}  # By stored name.
STORED_NAMES: dict[type, str] = {}

Class = TypeVar("Class", bound=type)


def stored_as(name: str) -> Callable[[Class], Class]:
    """Lets `encode` take a dataclass or a Pydantic model. `name` becomes part of the format."""

    def register(cls: Class) -> Class:
        CLASSES[name], STORED_NAMES[cls] = cls, name
        return cls

    return register


def stored(cls: Class) -> Class:
    """`stored_as` its present name. A class that is renamed changes to `stored_as` with the old one."""
    return stored_as(cls.__name__)(cls)
