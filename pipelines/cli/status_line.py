"""A stream's status: lines that renew themselves on a terminal, and now and then a line in a log."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from ..jobs.stream_monitor import OnPulse, Pulse

_LOG_SECONDS = 10.0
_MOST_LINES = 20


@contextmanager
def status_line() -> Iterator[OnPulse]:
    console = Console(stderr=True, soft_wrap=True)
    logged, next_log = "", 0.0

    def log(pulses: Mapping[str, Pulse]) -> None:
        nonlocal logged, next_log
        text = describe(pulses)
        if text != logged and (time.monotonic() >= next_log or "starting" in logged or _have_ended(pulses)):
            console.print(Text(text))
            logged, next_log = text, time.monotonic() + _LOG_SECONDS

    if not console.is_terminal:
        yield log
        return
    with Live(console=console, auto_refresh=False, redirect_stdout=False) as live:
        yield lambda pulses: live.update(Text(describe(pulses)), refresh=True)


def describe(pulses: Mapping[str, Pulse]) -> str:
    """A line a site. Of many, those that are furthest behind."""
    if len(pulses) == 1:
        return _line(*pulses.values())
    shown = sorted(sorted(pulses, key=lambda name: -pulses[name].status.lag_messages)[:_MOST_LINES])
    lines = [f"{name.ljust(max(map(len, shown)))}  {_line(pulses[name])}" for name in shown]
    more = len(pulses) - len(shown)
    return "\n".join([*lines, *([f"and {more:,} more sites"] if more else [])])


def _have_ended(pulses: Mapping[str, Pulse]) -> bool:
    return all(pulse.status.stopped for pulse in pulses.values())


def _line(pulse: Pulse) -> str:
    status = pulse.status
    time_text = f"{status.event_time:%Y-%m-%d %H:%M:%S}Z" if status.event_time else "-"
    power = "-" if pulse.power_w is None else f"{pulse.power_w / 1000:,.2f} kW"
    mape = "-" if pulse.mape is None else f"{pulse.mape:.2f} %"
    lag = f"{status.lag_seconds:,.0f} s"
    lag = f"{status.lag_messages:,} messages ({lag})" if pulse.has_broker else lag
    return (
        f"{status.state.replace('_', ' ')}  event time {time_text}  "
        f"lag {lag}  power {power}  MAPE {mape}"
        + ("" if pulse.mape_model in (None, pulse.mape) else f" (model alone {pulse.mape_model:.2f} %)")
        + (f"  set aside {pulse.rejected:,}" if pulse.rejected else "")
    )
