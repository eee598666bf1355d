"""The page's HTML. The live page and the report differ only in where their scripts and data come from."""

import html
import secrets
from base64 import b64encode
from pathlib import Path
from string import Template
from typing import Any

from pydantic_core import to_json

from .plotly_script import plotly_script, plotly_url

_STATIC = Path(__file__).parent / "static"
# Nothing may be loaded from, or sent to, any other place.
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'; form-action 'none'"
)


def live_page() -> str:
    """Holds nothing of the run, so that it can be shown to someone who has yet to give the token."""
    nonce = secrets.token_hex(16)
    return _page(
        "Shadowatt",
        f"script-src 'self' 'nonce-{nonce}'; connect-src 'self'",
        f'<script type="importmap" nonce="{nonce}">{_import_map().decode()}</script>\n'
        f'<script type="module" nonce="{nonce}">import "shadowatt/live.js";</script>\n'
        f'<script defer src="{plotly_url()}"></script>',
    )


def report_page(name: str, data: Any) -> bytes:
    head, _, tail = _page(f"{name} · Shadowatt", "script-src 'unsafe-inline' data:", "<scripts>").partition(
        "<scripts>"
    )
    # Megabytes, which are joined as bytes so that they are never decoded.
    return b"".join(
        [
            head.encode(),
            b'<script type="application/json" id="run">%b</script>\n' % _script_json(data),
            b'<script type="importmap">%b</script>\n' % _import_map(),
            b"<script>%b</script>\n" % plotly_script(),
            b'<script type="module">import "shadowatt/report.js";</script>',
            tail.encode(),
        ]
    )


def _page(title: str, policy: str, scripts: str) -> str:
    template = (_STATIC / "page.html").read_text("utf-8")
    style = "".join(path.read_text("utf-8") for path in sorted(_STATIC.glob("*.css")))
    return Template(template).substitute(
        title=html.escape(title), policy=f"{_POLICY}; {policy}", style=style, scripts=scripts
    )


def _import_map() -> bytes:
    """Holds the modules themselves, so that they need neither a bundler nor requests of their own."""
    modules = {
        f"shadowatt/{path.name}": f"data:text/javascript;base64,{b64encode(path.read_bytes()).decode()}"
        for path in sorted(_STATIC.glob("*.js"))
    }
    return _script_json({"imports": modules})


def _script_json(data: Any) -> bytes:
    """Without a `<`, no text in it can end its script element."""
    return to_json(data, inf_nan_mode="null").replace(b"<", rb"\u003c")
