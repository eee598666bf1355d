"""plotly.js, as the page and the report hold it."""

import re
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

# The bundle sets up some fifty kinds of trace, maps and 3D among them, which takes three quarters of its
# start. The page draws only `scatter`, which is part of its core.
_OTHER_TRACES = re.compile(rb"\.register\(\[(?:[\w$]+\(\),){40,}[\w$]+\(\)\]\)")


@cache
def plotly_script() -> bytes:
    """Found without importing Plotly, of which only this file is used."""
    spec = find_spec("plotly")
    assert spec and spec.origin, "Plotly is a dependency"
    script = (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()
    return _OTHER_TRACES.sub(b".register([])", script)


@cache
def plotly_url() -> str:
    """It names the version, so a browser may keep the script, and the code that it compiled from it."""
    return f"static/plotly.min.js?v={version('plotly')}"
