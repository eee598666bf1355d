"""Asking Prometheus, or whatever has its HTTP API."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
import numpy as np
import requests
from numpy.typing import NDArray

from ...config.collecting import PASSWORD_VARIABLE, TOKEN_VARIABLE, USERNAME_VARIABLE
from ...models.errors import InputError
from ..source import Away

_TIMEOUTS = (5, 130)  # To connect and to read, in seconds. Prometheus itself gives up after 120.


class TooLarge(Away):
    """The same question about a shorter range may be answered."""


class Series(NamedTuple):
    labels: dict[str, str]
    times_s: NDArray[np.float64]
    values: NDArray[np.float64]


class _Series(msgspec.Struct, gc=False):
    metric: dict[str, str] = {}
    values: list[tuple[float, str]] = []


class _Data(msgspec.Struct):
    result: list[_Series] | None = None


class _Answer(msgspec.Struct, rename="camel"):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] | None = None
    is_partial: bool = False


class Prometheus:
    """Raises InputError for what no waiting would mend, and otherwise Away."""

    def __init__(self, url: str, warn: Callable[[str], None]) -> None:
        self._url, self._warn = url, warn
        self._has_answered = False
        self._session = requests.Session()
        if token := os.environ.get(TOKEN_VARIABLE, "").strip():
            if not all("!" <= character <= "~" for character in token):
                raise InputError(
                    f"{TOKEN_VARIABLE} goes in an HTTP header, so it must be ASCII without spaces"
                )
            self._session.headers["Authorization"] = f"Bearer {token}"
        elif user := os.environ.get(USERNAME_VARIABLE):
            self._session.auth = user.encode(), os.environ.get(PASSWORD_VARIABLE, "").encode()  # pyright: ignore[reportAttributeAccessIssue]

    def at_steps(self, query: str, first_s: int, last_s: int, step_s: int) -> list[Series]:
        return self._ask("query_range", query=query, start=first_s, end=last_s, step=step_s)

    def samples(self, selector: str, begin_s: int, end_s: int) -> list[Series]:
        """As they were scraped. A range query would repeat them at its own times."""
        return self._ask("query", query=f"{selector}[{end_s - begin_s}s]", time=end_s)

    def _ask(self, route: str, **parameters: Any) -> list[Series]:
        try:
            response = self._session.get(f"{self._url}/api/v1/{route}", params=parameters, timeout=_TIMEOUTS)
        except requests.exceptions.SSLError as error:
            raise self._refusal(
                f"TLS failed ({_cause(error)}); REQUESTS_CA_BUNDLE names its authority"
            ) from None
        except requests.RequestException as error:
            raise Away(f"Prometheus at {self._url} does not answer: {_cause(error)}") from None
        answer = self._understood(response, parameters["query"])
        self._has_answered = True
        for warning in answer.warnings or ():
            self._warn(f"Prometheus warned: {warning[:300]}")
        found = (answer.data and answer.data.result) or []
        return [Series(each.metric, *np.array(each.values, np.float64).T) for each in found if each.values]

    def _understood(self, response: requests.Response, query: str) -> _Answer:
        status = response.status_code
        if status in (401, 403):
            raise self._refusal(
                f"it refuses the login (HTTP {status}); set {TOKEN_VARIABLE}, or {USERNAME_VARIABLE} and "
                f"{PASSWORD_VARIABLE}"
            )
        try:
            answer = msgspec.json.decode(response.content, type=_Answer)
        except msgspec.DecodeError:
            if status >= 500 or status == 429:
                raise Away(f"Prometheus at {self._url} is not ready (HTTP {status})") from None
            raise self._refusal(f"this is not Prometheus' API (HTTP {status}); check the URL") from None
        if answer.status != "success":
            problem = f"Prometheus at {self._url} refuses the query {query[:200]!r}: {answer.error[:300]}"
            if any(words in answer.error for words in ("too many", "exceed", "timed out")):
                raise TooLarge(problem)
            raise InputError(problem) if status == 400 else Away(problem)
        if answer.is_partial:
            raise Away(f"Prometheus at {self._url} gives a partial answer")
        return answer

    def _refusal(self, problem: str) -> InputError:
        """Once it has answered, this is more likely a proxy's bad moment than a mistake in the settings."""
        return (Away if self._has_answered else InputError)(f"Prometheus at {self._url}: {problem}")


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error)[:200] or type(error).__name__
