"""Debian's Firefox, driven by its own protocol Marionette. Playwright needs commands that it lacks."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager
from itertools import takewhile

from . import unavailable
from .serving import eventually


class Marionette:
    def __init__(self, connection):
        self._connection = connection
        self._receive()  # Its greeting.
        self.ask("WebDriver:NewSession")

    def ask(self, command, **parameters):
        message = json.dumps([0, 0, command, parameters]).encode()
        self._connection.write(b"%d:%b" % (len(message), message))
        self._connection.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result

    def evaluate(self, expression):
        return self.ask("WebDriver:ExecuteScript", script=f"return {expression}", args=[])["value"]

    def _receive(self):
        digits = takewhile(bytes.isdigit, iter(lambda: self._connection.read(1), b""))
        return json.loads(self._connection.read(int(b"".join(digits))))


@contextmanager
def firefox(profile):
    if not (program := shutil.which("firefox-esr")):
        unavailable("the test in Firefox needs `firefox-esr` on the PATH")
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    chosen = profile / "MarionetteActivePort"
    with subprocess.Popen(
        [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    ) as process:
        try:
            port = eventually(lambda: chosen.exists() and chosen.read_text())
            with socket.create_connection(("127.0.0.1", int(port)), 120) as connection:
                yield Marionette(connection.makefile("rwb"))
        finally:
            process.terminate()
