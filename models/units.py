"""Units of time and energy, and OpenDC's unit strings such as "2.1 GHz" and "128 GiB"."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

SECOND_MS = 1_000
MINUTE_MS = 60_000
HOUR_MS = 3_600_000
DAY_MS = 86_400_000
JOULES_PER_KWH = 3.6e6

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([A-Za-z]*)\s*")
_MHZ = {"": 1, "hz": 1e-6, "khz": 1e-3, "mhz": 1, "ghz": 1e3}
_WATTS = {"": 1, "w": 1, "watts": 1, "kw": 1e3, "kwatts": 1e3}
_PREFIXES = {"": 1, **{letter: 1000**n for n, letter in enumerate("kmgtp", 1)}}
_PREFIXES |= {f"{letter}i": 1024**n for n, letter in enumerate("kmgtp", 1)}
_MIB = {"": 1} | {
    prefix + unit: factor * size / 2**20
    for prefix, factor in _PREFIXES.items()
    for unit, size in {"b": 1, "byte": 1, "bytes": 1, "bit": 1 / 8, "bits": 1 / 8}.items()
}


def to_ms(time: datetime) -> int:
    """Milliseconds since the epoch. A time without a zone is UTC."""
    return ((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH) // timedelta(milliseconds=1)


def to_datetime(time_ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=int(time_ms))


def to_iso(time_ms: int) -> str:
    return to_datetime(time_ms).isoformat().replace("+00:00", "Z")


def _converted(value: Any, factors: Mapping[str, float], example: str) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"write a number, or a quantity such as {example!r}, not {value}")
    if not isinstance(value, str):
        return value
    match = _QUANTITY.fullmatch(value)
    if not match or match[2].lower() not in factors:
        raise ValueError(f"write a number, or a quantity such as {example!r}, not {value[:40]!r}")
    return float(match[1]) * factors[match[2].lower()]


def parse_count(value: Any) -> Any:
    """A spreadsheet may write 16 as the text 1.6E+01."""
    match = _QUANTITY.fullmatch(value) if isinstance(value, str) and "e" in value.lower() else None
    return float(match[1]) if match and not match[2] else value


def parse_mhz(value: Any) -> Any:
    return _converted(value, _MHZ, "2.1 GHz")


def parse_watts(value: Any) -> Any:
    return _converted(value, _WATTS, "400 W")


def parse_mib(value: Any) -> Any:
    """Whole MiB. As in OpenDC, a final lower-case b means bits."""
    if isinstance(value, str) and value.rstrip().endswith("b"):
        value = value.rstrip() + "it"
    size = _converted(value, _MIB, "128 GiB")
    return int(size) if isinstance(size, float) and abs(size) < 2**63 else size
