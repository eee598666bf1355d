"""A limit on the site's power: what the hosts would draw, and how much of it the limit leaves them."""

from ...jit import Record, hot_step, step
from ..hardware.curves import demand_of, dynamic_power, load_of
from ..hardware.gpu import active_gpus, capped, gpu_demand_of, uncapped_gpu_power
from ..hardware.node import frequency_ceiling, power_share, target_frequency
from ..layout import MILLICORES, Engine
from .execution import mark_dirty

LEAST_GPU_SHARE = 0.2  # Of a GPU's power above idle, which its lowest cap leaves it.
# Every host is capped anew at each change, so caps stay this share of the limit below it for each host, up
# to a most, and are raised only at three times that.
_SLACK_A_HOST, _MOST_SLACK = 1e-5, 3e-3


@hot_step
def own_ceiling(engine: Engine, host: Record) -> float:
    """The highest frequency that the host's own cap allows."""
    curves = engine.curves[engine.clocks[0].curve_row]
    curve, cap_w = curves[host.type], host.cap_w
    if host.gpus:
        cap_w -= _gpu_w(curves[host.gpu_type], host, _own_gpu_w(curves[host.gpu_type], host))
    dynamic_w = dynamic_power(curve, load_of(curve, demand_of(host)))
    return frequency_ceiling(engine.governors[host.group], curve.idle_w, dynamic_w, cap_w)


@step
def curbed_frequency(engine: Engine, host: Record, ceiling: float) -> float:
    governor = engine.governors[host.group]
    least = power_share(governor, governor.min_frequency)
    most = power_share(governor, min(ceiling, target_frequency(governor, host.throttle_pct)))
    return max(
        (most - engine.tallies[0].curb * (most - least)) ** (1 / governor.beta), governor.min_frequency
    )


@step
def curbed_gpu_cap(engine: Engine, host: Record) -> float:
    curb, curve = engine.tallies[0].curb, engine.curves[engine.clocks[0].curve_row, host.gpu_type]
    most_w = _own_gpu_w(curve, host)
    flexible_w = most_w - _least_gpu_w(curve, host)
    return most_w - curb * flexible_w if curb > 0 and flexible_w > 0 else host.own_gpu_cap_w


@step
def weigh_host(engine: Engine, number: int) -> None:
    """Brings the site's sums up to date with a host."""
    clock, host, draw = engine.clocks[0], engine.hosts[number], engine.draws[number]
    curves, governor = engine.curves[clock.curve_row], engine.governors[host.group]
    fixed_w, flexible_w, expected_w = host.sleep_w * host.asleep, 0.0, 0.0
    if not host.asleep and (host.running or not host.retired):
        curve, share, least = curves[host.type], 1.0, power_share(governor, governor.min_frequency)
        if host.controlled:
            frequency = min(own_ceiling(engine, host), target_frequency(governor, host.throttle_pct))
            share = power_share(governor, frequency)
        dynamic_w = dynamic_power(curve, load_of(curve, demand_of(host)))
        fixed_w, flexible_w = curve.idle_w + dynamic_w * least, dynamic_w * (share - least)
        if host.gpus:
            gpu = curves[host.gpu_type]
            fixed_w += _gpu_w(gpu, host, _least_gpu_w(gpu, host))
            flexible_w += active_gpus(host) * (_own_gpu_w(gpu, host) - _least_gpu_w(gpu, host))
        if clock.limits_by_queue:
            expected_w = share * (dynamic_power(curve, load_of(curve, host.mean_mhz)) - dynamic_w)
    fixed_mw, flexible_mw = round(fixed_w * 1000), round(flexible_w * 1000)
    expected_mw = round((fixed_w + flexible_w + expected_w) * 1000)
    clock.fixed_mw += fixed_mw - draw.fixed_mw
    clock.flexible_mw += flexible_mw - draw.flexible_mw
    clock.expected_mw += expected_mw - draw.expected_mw
    draw.fixed_mw, draw.flexible_mw, draw.expected_mw = fixed_mw, flexible_mw, expected_mw


@step
def weigh_dirty_hosts(engine: Engine) -> None:
    for index in range(engine.clocks[0].dirty):
        weigh_host(engine, engine.dirty[index])


@step
def curb_site(engine: Engine) -> None:
    """Takes the same part of every host's flexible power, and just enough."""
    clock, tally = engine.clocks[0], engine.tallies[0]
    excess_w = (
        (clock.fixed_mw + clock.flexible_mw) / 1000 + engine.overhead_w[clock.curve_row] - tally.limit_w
    )
    curb = 0.0
    if tally.limit_w > 0 and excess_w > 0 and clock.flexible_mw > 0:
        needed = excess_w * 1000 / clock.flexible_mw
        slack = min(_SLACK_A_HOST * len(engine.hosts), _MOST_SLACK) * tally.limit_w * 1000 / clock.flexible_mw
        curb = tally.curb if needed <= tally.curb <= needed + 3 * slack else min(needed + slack, 1.0)
    if curb != tally.curb:
        tally.curb = curb
        for number in range(len(engine.hosts)):
            mark_dirty(engine, number)


@step
def exceeds_limit(engine: Engine, first: int) -> bool:
    """Whether a job whose hosts are reserved would take the site past its limit, at its mean usage.

    The hosts were weighed before it was placed.
    """
    clock, limit_w = engine.clocks[0], engine.tallies[0].limit_w
    if not (limit_w > 0 and (clock.timers or clock.limit_lifts)):  # On an empty site, no wait would help.
        return False
    site_w = max(clock.fixed_mw + clock.flexible_mw, clock.expected_mw) / 1000
    for slot in range(first, first + engine.tasks[first].job_size):
        site_w += _added_w(engine, engine.tasks[slot])
    return site_w + engine.overhead_w[clock.curve_row] > limit_w + 1e-3


@step
def _added_w(engine: Engine, task: Record) -> float:
    host, curves = engine.hosts[task.host], engine.curves[engine.clocks[0].curve_row]
    curve, before_mhz = curves[host.type], host.mean_mhz - task.mean_mhz
    before_w, after_w = (
        curve.idle_w + dynamic_power(curve, load_of(curve, before_mhz)),
        curve.idle_w + dynamic_power(curve, load_of(curve, before_mhz + task.mean_mhz)),
    )
    cap_w = host.cap_w if host.controlled else 0.0
    added_w = capped(after_w, cap_w) - (host.sleep_w if host.asleep else capped(before_w, cap_w))
    if host.gpus:
        gpu, estimate = curves[host.gpu_type], engine.tallies[0].gpu_load
        load = gpu_demand_of(task) / max(task.gpus, 1) if not task.gpu_assumed else estimate or 1.0
        busy_w = capped(gpu.idle_w + dynamic_power(gpu, load), host.own_gpu_cap_w)
        added_w += (task.gpus * (busy_w - gpu.idle_w) + host.asleep * host.gpus * gpu.idle_w) / MILLICORES
    return added_w


@hot_step
def _own_gpu_w(curve: Record, host: Record) -> float:
    return capped(uncapped_gpu_power(curve, host), host.own_gpu_cap_w)


@hot_step
def _least_gpu_w(curve: Record, host: Record) -> float:
    least_w = curve.idle_w + LEAST_GPU_SHARE * (uncapped_gpu_power(curve, host) - curve.idle_w)
    return capped(least_w, host.own_gpu_cap_w)


@hot_step
def _gpu_w(curve: Record, host: Record, active_w: float) -> float:
    """Of all the host's GPUs, if each active one draws this."""
    return host.gpus / MILLICORES * curve.idle_w + active_gpus(host) * (active_w - curve.idle_w)
