"""Series that take over from one another, as after the restart of an exporter under a new label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ....models.units import MINUTE_MS
from ...parsing.source_table import Floats
from .by_name import Uses
from .channels import Channel
from .gaps import usual_step_ms

_LOOKBACK_MS = 5 * MINUTE_MS  # For so long Prometheus repeats the last sample of a series that has ended.

Span = tuple[int, int]


def joined(channels: Sequence[Channel], counter: bool, uses: Uses) -> list[Channel]:
    """Each channel with those that go on where it ends."""
    spans = {channel: span for channel in channels if len(channels) > 1 and (span := _span(channel))}
    if not spans:
        return list(channels)
    step_ms = usual_step_ms(max((channel.times_ms for channel in channels), key=len))
    first_ms, last_ms = min(span[0] for span in spans.values()), max(span[1] for span in spans.values())
    late = sorted((c for c in spans if spans[c][0] >= first_ms + step_ms > first_ms), key=lambda c: spans[c])
    ending = [channel for channel in spans if spans[channel][1] <= last_ms - step_ms]
    uses_of_label = Counter(label for channel in channels for label in channel.header.labels.items())
    chains = {channel: [channel] for channel in channels}  # By their last channel.
    for channel in late:
        kinship = {
            earlier: sum(1 / uses_of_label[label] for label in shared if uses_of_label[label] < len(channels))
            for earlier in ending
            if _may_follow(earlier, channel, spans, step_ms)
            for shared in [earlier.header.labels.items() & channel.header.labels.items()]
        }
        if kinship:
            ending.remove(earlier := max(kinship, key=lambda each: (kinship[each], spans[each][1])))
            chains[channel] = [*chains.pop(earlier), channel]
            uses[channel.name] = f"read as the continuation of {chains[channel][0].name!r}"
    by_first = {chain[0]: chain for chain in chains.values()}
    return [_as_one(by_first[channel], spans, counter) for channel in channels if channel in by_first]


def _span(channel: Channel) -> Span | None:
    known_ms = channel.times_ms[~np.isnan(channel.read())]
    return (int(known_ms[0]), int(known_ms[-1])) if len(known_ms) else None


def _may_follow(earlier: Channel, later: Channel, spans: dict[Channel, Span], step_ms: int) -> bool:
    """Series that differ in some labels and share another may have any pause between them."""
    (begin_ms, end_ms), (next_ms, last_ms) = spans[earlier], spans[later]
    own, other = earlier.header, later.header
    if (
        own.host != other.host
        or own.unit != other.unit
        or not (own.host or "{" in own.name or len(own.labels) > 2)
    ):
        return False
    overlap_ms = min(_LOOKBACK_MS, (end_ms - begin_ms) / 4, (last_ms - next_ms) / 4)
    is_same = own.host or len(own.labels.items() - other.labels.items()) < len(own.labels) - 1
    return (
        next_ms > begin_ms
        and -overlap_ms <= next_ms - end_ms
        and bool(is_same or next_ms - end_ms <= _LOOKBACK_MS + 2 * step_ms)
    )


def _as_one(chain: list[Channel], spans: dict[Channel, Span], counter: bool) -> Channel:
    if len(chain) == 1:
        return chain[0]
    cuts_ms = [-np.inf, *(spans[channel][0] for channel in chain[1:]), np.inf]
    own = [(c.times_ms >= cuts_ms[n]) & (c.times_ms < cuts_ms[n + 1]) for n, c in enumerate(chain)]

    @cache
    def read() -> Floats:
        parts = [channel.read()[rows] for channel, rows in zip(chain, own, strict=True)]
        for number in reversed(range(len(parts) - 1)) if counter else ():
            # The new counter may start anywhere, so the change is made to look like a reset.
            parts[number] = parts[number] + np.nanmax(parts[number + 1]) + 1
        return np.concatenate(parts)

    times_ms = np.concatenate([channel.times_ms[rows] for channel, rows in zip(chain, own, strict=True)])
    return replace(chain[0], times_ms=times_ms, read=read)
