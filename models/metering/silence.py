"""Nodes that stop reporting while others go on, and the time that each node's readings cover."""

import math

import numpy as np

from ..jit import Array, Record, kernel, record_type, step
from ..scoring.alerts import SILENT_INTERVALS, SILENT_MS, Alert
from ..units import HOUR_MS, MINUTE_MS

# `missed_ms` counts only while other nodes report, so an outage of them all blames none.
HEARD = record_type(last_ms="i8", interval_ms="f8", missed_ms="f8", since_ms="i8", silent="?")
_FINDING = record_type(node="i8", since_ms="i8", time_ms="i8", power_w="f8")


def listen(
    heard: Array, names: Array, from_ms: int, times_ms: Array, power_w: Array
) -> tuple[Array, list[Alert]]:
    """By reading and node the milliseconds that it stands for, and the alerts.

    `heard` has HEARD records, and `from_ms` is the time of the previous row.
    """
    covered_ms = np.zeros(power_w.shape)
    findings = np.empty(len(heard) * (len(times_ms) // SILENT_INTERVALS + 1), _FINDING)
    count = _listen(heard, np.diff(times_ms, prepend=from_ms), times_ms, power_w, covered_ms, findings)
    return covered_ms, [
        Alert(
            since_ms,
            time_ms,
            "node_silent",
            f"{names[node]} has {'sent nothing' if math.isnan(last_w) else f'read {last_w:g} W'} for "
            f"{(time_ms - since_ms) / MINUTE_MS:,.0f} minutes",
            names[node],
        )
        for node, since_ms, time_ms, last_w in findings[:count].tolist()
    ]


@kernel
def _listen(
    heard: Array, gaps_ms: Array, times_ms: Array, power_w: Array, covered_ms: Array, findings: Array
) -> int:
    count = 0
    for row in range(len(times_ms)):
        reporting = False
        for number in range(len(heard)):
            if power_w[row, number] > 0:
                covered_ms[row, number] = _hear(heard[number], times_ms[row], gaps_ms[row])
                reporting = True
        for number in range(len(heard) if reporting else 0):
            node, watts = heard[number], power_w[row, number]
            if watts <= 0 and not node.since_ms:
                node.since_ms = times_ms[row] - min(gaps_ms[row], SILENT_MS)
            if not watts > 0 and node.since_ms and not node.silent and _falls_silent(node, gaps_ms[row]):
                finding = findings[count]
                finding.node, finding.power_w = number, watts
                finding.since_ms, finding.time_ms = node.since_ms, times_ms[row]
                count += 1
    return count


@step
def _hear(node: Record, time_ms: int, gap_ms: int) -> float:
    elapsed_ms = float(time_ms - node.last_ms if node.last_ms else min(gap_ms, HOUR_MS))
    if node.last_ms:
        usual_ms = node.interval_ms or elapsed_ms
        elapsed_ms = min(elapsed_ms, 2 * usual_ms)
        node.interval_ms = usual_ms + (elapsed_ms - usual_ms) / 10
    node.last_ms, node.since_ms, node.missed_ms, node.silent = time_ms, time_ms, 0.0, False
    return elapsed_ms


@step
def _falls_silent(node: Record, gap_ms: int) -> bool:
    interval_ms = node.interval_ms or float(min(gap_ms, HOUR_MS))
    node.missed_ms += min(gap_ms, interval_ms)
    node.silent = node.missed_ms >= max(SILENT_MS, SILENT_INTERVALS * interval_ms)
    return node.silent
