"""GPUs as Slurm writes them: `gres/gpu=2,gres/gpu:a100=2` in a list of TRES, and `gpu:a100:2` as a GRES."""

import re

_GPUS = re.compile(
    r"(?:^|[,|])(?:gres[/:])?gpu(?::(?P<kind>[^=:,(]*[^\d=:,(][^=:,(]*))?(?:[=:](?P<count>\d{1,9}))?(?=$|[,|(])",
    re.IGNORECASE,
)


def gpus_in(text: str) -> int:
    """An entry without a type already counts those with one."""
    entries = [(found["kind"], int(found["count"] or 1)) for found in _GPUS.finditer(text)]
    untyped = sum(count for kind, count in entries if not kind)
    return untyped or sum(count for _, count in entries)
