"""Site power as a linear function of the hosts' piecewise-linear curves."""

from typing import NamedTuple

import numpy as np

from ...jit import Array, Record, hot_step, kernel, record_type
from ...metering.block import Block
from ...metering.node_readings import NodeReadings
from ...simulator.hardware.curves import demand_of, dynamic_power, load_of, segment_of
from ...simulator.hardware.node import evaluate_node, power_share
from ...simulator.power.by_host import ON_CURVE
from ...simulator.power.integration import marks_of
from ...simulator.power.playback import (
    HOST_FIELDS,
    TASK_FIELDS,
    Accumulator,
    apply_event,
    copy_fields,
    in_parts,
    new_channels,
    raise_level,
    read_channels,
)
from ...simulator.trace import Trace
from ..curve_model.knots import KNOTS, SEGMENTS

_HOST = record_type(**HOST_FIELDS, first_knot="i8", knot="i8", lower="i8", upper="i8", known="i8")
_TASK = record_type(**TASK_FIELDS)
_PINNED_W = 1e-6


class _Weighing(NamedTuple):
    hosts: Array
    tasks: Array
    events: Array
    governors: Array
    curves: Array
    channels: Array  # The weight on each knot of each learned type, and last the known watts.
    marks_ms: Array
    levels: Array
    areas: Array


def channel_count(learned_types: int) -> int:
    return learned_types * len(KNOTS) + 1


def features_of(
    trace: Trace, block: Block, curves: Array, learned: Array, meter: Accumulator
) -> tuple[Array, Array]:
    """For each meter row: the factor of each unknown, and the known watts.

    `curves` are those in force, by type. They give the watts of types that are not among the `learned`,
    and of hosts that a cap holds.
    """
    first_knots = np.full(len(curves), -1)
    first_knots[learned] = np.arange(len(learned)) * len(KNOTS)
    hosts = copy_fields(trace.hosts, _HOST)
    hosts["first_knot"] = first_knots[hosts["type"]]
    marks_ms, count = marks_of(trace, block.times_ms), channel_count(len(learned))
    levels, areas = np.empty((2, len(marks_ms), count))
    tasks, channels = copy_fields(trace.tasks, _TASK), new_channels(count, trace)
    weighing = _Weighing(
        hosts, tasks, trace.events, trace.governors, curves, channels, marks_ms, levels, areas
    )
    _weigh_events(weighing, trace.begin_ms)

    values = meter.as_metered(marks_ms, levels, areas, block.times_ms, block.averaged)
    weights = values[:, :-1].reshape(len(values), len(learned), len(KNOTS))
    # A segment's rise counts for every knot at or beyond its upper end.
    beyond = np.cumsum(weights[:, :, :0:-1], axis=2)[:, :, ::-1].reshape(len(values), len(learned) * SEGMENTS)
    in_service = np.isin(learned, trace.fleet.host_types[~trace.fleet.retired])
    factors = np.hstack([np.ones((len(values), 1)), beyond, np.tile(in_service, (len(values), 1))])
    return np.ascontiguousarray(factors), values[:, -1].copy()


def unreported(nodes: NodeReadings, kinds: Array, counts: Array) -> tuple[Array, Array]:
    """The factors of hosts that are on their curves but have no reading, and the watts estimated for them.

    Without both, a row is about the nodes that report. `kinds` is each host's learned type, or -1.
    """
    missing = ~nodes.reporting & (nodes.configured.certainty == ON_CURVE) & (kinds >= 0)
    (rows, hosts), shape = np.nonzero(missing), (len(missing), len(counts), len(KNOTS))
    loads = nodes.configured.load[rows, hosts]
    segments = np.searchsorted(KNOTS[1:], loads)
    along = (loads - KNOTS[segments]) / np.diff(KNOTS)[segments]
    cells = np.ravel_multi_index((rows, kinds[hosts], segments), shape)
    weights = np.bincount(np.append(cells, cells + 1), np.append(1 - along, along), np.prod(shape)).reshape(
        shape
    )
    beyond = np.cumsum(weights[:, :, ::-1], axis=2)[:, :, ::-1]
    rises = beyond[:, :, 1:].reshape(len(missing), len(counts) * SEGMENTS)
    features = np.hstack([np.zeros((len(missing), 1)), rises, beyond[:, :, 0] / np.maximum(counts, 1)])
    return features, nodes.estimates_w.sum(1, where=missing)


@kernel
def _weigh_events(weighing: _Weighing, begin_ms: int) -> None:
    for host in weighing.hosts:
        _weigh_host(weighing, host, begin_ms)
    events, index = weighing.events, 0
    for mark in range(len(weighing.marks_ms)):
        while index < len(events) and events[index].time_ms < weighing.marks_ms[mark]:
            event = events[index]
            apply_event(event, weighing.hosts[event.host], weighing.tasks)
            _weigh_host(weighing, weighing.hosts[event.host], event.time_ms)
            index += 1
        read_channels(weighing.channels, weighing.marks_ms[mark], weighing.levels[mark], weighing.areas[mark])


@hot_step
def _weigh_host(weighing: _Weighing, host: Record, now_ms: int) -> None:
    channels = weighing.channels
    load = load_of(weighing.curves[host.type], demand_of(host))
    weight, known_w = _weight_and_known(weighing, host, load)
    if host.first_knot >= 0:
        raise_level(channels[host.knot], now_ms, -host.lower)
        raise_level(channels[host.knot + 1], now_ms, -host.upper)
        segment = segment_of(KNOTS, load)
        along = (load - KNOTS[segment]) / (KNOTS[segment + 1] - KNOTS[segment])
        host.knot, host.lower, host.upper = (
            host.first_knot + segment,
            in_parts(weight * (1 - along)),
            in_parts(weight * along),
        )
        raise_level(channels[host.knot], now_ms, host.lower)
        raise_level(channels[host.knot + 1], now_ms, host.upper)
    known = in_parts(known_w)
    if known != host.known:
        raise_level(channels[len(channels) - 1], now_ms, known - host.known)
        host.known = known


@hot_step
def _weight_and_known(weighing: _Weighing, host: Record, load: float) -> tuple[float, float]:
    """How much of its curve's rise a host draws, and its watts that neither that nor the constant covers."""
    curve, learned = weighing.curves[host.type], host.first_knot >= 0
    if host.retired and not host.running:
        return 0.0, 0.0
    in_constant_w = curve.idle_w if learned and not host.retired else 0.0
    if learned and not host.controlled:
        return 1.0, curve.idle_w - in_constant_w
    if not host.controlled:
        return 0.0, curve.idle_w + dynamic_power(curve, load)
    governor = weighing.governors[host.group]
    power_w = evaluate_node(curve, governor, load, host.frequency, host.cap_w).power_w
    weight = power_share(governor, host.frequency)
    free_w = curve.idle_w + dynamic_power(curve, load) * weight
    if not learned or abs(power_w - host.cap_w) < _PINNED_W or abs(power_w - free_w) > _PINNED_W:
        return 0.0, power_w - in_constant_w  # The cap, the clip or the floor sets its power, not the curve.
    return weight, curve.idle_w - in_constant_w
