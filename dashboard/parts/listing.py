"""The page's lists are bounded, and say so where a run has more."""

from typing import Any

MAX_ROWS = 200


def listing(rows: list[Any], count: int | None = None) -> dict[str, Any]:
    return {"count": len(rows) if count is None else count, "rows": rows[:MAX_ROWS]}
