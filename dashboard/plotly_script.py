"""plotly.js, as the page and the report hold it."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def plotly_script() -> bytes:
    """Found without importing Plotly, of which only this file is used."""
    spec = find_spec("plotly")
    assert spec and spec.origin, "Plotly is a dependency"
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()
