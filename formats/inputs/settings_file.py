"""The configuration file."""

import os
from pathlib import Path
from typing import Any

from ...config.flags import FILE, RUN
from ...config.inputs import InputSettings
from ...config.settings import Settings
from ...models.errors import InputError, parts_of, validated
from ..parsing.documents import read_yaml
from ..parsing.times import parse_time
from . import carbon, price

_IS_CONSTANT = {"carbon": carbon.is_constant, "price": price.is_constant}
_PATH_KEYS = [
    key
    for key, field in InputSettings.model_fields.items()
    if any(kind in parts_of(field) for kind in (FILE, RUN))
]


def load_settings(path: str | Path | None, timezone: str | None = None) -> Settings:
    """The file's settings, or the defaults. The files that it names are relative to it.

    A start or end without a zone is in `timezone` (the flag), and otherwise in the file's own.
    """
    if path is None:
        return Settings()
    path = Path(path)
    document = read_yaml(path)
    if not isinstance(document, dict | None):
        raise InputError(f"{path}: a configuration holds sections such as `services:` and `inputs:`")
    inputs, simulator = _section(document, "inputs"), _section(_section(document, "services"), "simulator")
    for key in _PATH_KEYS:
        if (
            isinstance(value := inputs.get(key), str)
            and value
            and "://" not in value
            and not (key in _IS_CONSTANT and _IS_CONSTANT[key](value))
        ):
            inputs[key] = os.path.abspath(path.parent / os.path.expanduser(value))
    for key in ("start", "end"):
        if isinstance(simulator.get(key), str):
            try:
                simulator[key] = parse_time(simulator[key], timezone or str(inputs.get("timezone", "UTC")))
            except InputError as error:
                raise InputError(f"{path}: services.simulator.{key}: {error}") from None
    return validated(Settings, document or {}, str(path))


def _section(parent: Any, key: str) -> dict[str, Any]:
    child = parent.get(key) if isinstance(parent, dict) else None
    return child if isinstance(child, dict) else {}
