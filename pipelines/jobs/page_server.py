"""The page of a followed run, served beside its twin. Other users reach loopback too, so it has a token."""

import os
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from ...dashboard.app import create_app
from ...dashboard.guard import TOKEN_VARIABLE, Access
from ...dashboard.server import listen, server_for, url_of
from .api_token import TOKEN_FILE, kept_token


class PageServer:
    """It takes its port at once, so that a port in use is refused before a run is begun."""

    def __init__(self, host: str, port: int, anonymous_read: bool) -> None:
        self._given = os.environ.get(TOKEN_VARIABLE, "").strip()
        self._anonymous_read, self._ending = anonymous_read, ExitStack()
        self._listener = self._ending.enter_context(listen(host, port, Access(self._given or "made-later")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.close()

    def serve(self, folder: str) -> tuple[str, str]:
        """Gives the URL, and the variable or the file that has the token."""
        path = Path(folder, TOKEN_FILE)
        server = server_for(
            create_app(folder, Access(self._given or kept_token(folder), self._anonymous_read))
        )
        thread = threading.Thread(target=server.run, args=[[self._listener]], daemon=True)
        url = url_of(self._listener)
        thread.start()
        self._ending.callback(thread.join)
        self._ending.callback(setattr, server, "should_exit", True)
        return url, f"${TOKEN_VARIABLE}" if self._given else str(path)
