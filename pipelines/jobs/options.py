"""From a configuration and the options that beat it to the settings in force."""

import os
from typing import Any

from ...config.settings import Settings
from ...formats.inputs.settings_file import load_settings
from ...formats.parsing.times import parse_time
from ...models.errors import InputError

Config = Settings | str | os.PathLike[str] | None


def resolve_settings(config: Config = None, **options: Any) -> Settings:
    """Options have the names of the flags: `window_minutes=60`. One that is None is not given."""
    if not isinstance(config, Settings):
        config = load_settings(None if config is None else os.fspath(config), options.get("timezone"))
    bounds = {key: options.pop(key) for key in ("start", "end") if isinstance(options.get(key), str)}
    settings = config.with_options(**options)
    for key, text in bounds.items():
        try:
            bounds[key] = parse_time(text, settings.inputs.timezone, settings.inputs.date_order)
        except InputError as error:
            raise InputError(f"--{key}: {error}") from None
    if settings.calibration == "custom" and settings.twin_spec().calibrator is None:
        raise InputError("calibration is custom, which needs a calibrator: pass `calibrator=` from Python")
    return settings.with_options(**bounds)
