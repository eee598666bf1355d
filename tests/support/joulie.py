"""Joulie's default node, controls for it, and a slow simulation of it that shares no code with the engine."""

from shadowatt.models.inputs.records import Control
from shadowatt.models.inputs.tables import controls_from_records
from support.workloads import host, ms, topology

CURVE = {"modelType": "exponent", "idlePower": 80, "maxPower": 420, "alphaUtil": 1.15}
CAPACITY_MHZ = 16_000
MIN_FREQUENCY = 0.375


def node(count=1, model=CURVE, **control):
    """16 cores of 1,000 MHz that draw 80 to 420 W. Keywords are keys of `frequencyControl`."""
    return topology(host(count=count, cores=16, model=model, frequencyControl=control))


def watts(load, frequency=1.0):
    return 80 + 340 * load**1.15 * frequency**1.35


def solved(cap_w, load=1.0):
    return ((cap_w - 80) / (340 * load**1.15)) ** (1 / 1.35)


def cap(at, cap_w, node=None):
    return {"timestamp": ms(at), "node": node, "action": "rapl.set_power_cap_watts", "capWatts": cap_w}


def throttle(at, pct, node=None):
    return {"timestamp": ms(at), "node": node, "action": "dvfs.set_throttle_pct", "throttlePct": pct}


def controls(*records):
    return controls_from_records([Control.model_validate(record) for record in records]).sort_by("time_ms")


def step_by_step(rows, records, end_s, ramp_ms=500, tick_ms=1000, per_job=False):
    """One node, evaluated in every millisecond. Tasks must fit at once, and controls must fall on ticks.

    Gives each task's finish in seconds, and for each second its joules and the frequency at its end.
    """
    left = [[[1000 * seconds, mhz] for seconds, mhz in row["fragments"]] for row in rows]
    finishes, joules, frequencies = [None] * len(rows), [0.0] * end_s, [1.0] * end_s
    frequency, load, cap_w, target = 1.0, 0.0, 5000, 1.0

    def held_to_cap():
        if load == 0 or watts(load, frequency) <= cap_w:
            return frequency
        return max(MIN_FREQUENCY, solved(cap_w, load))

    for now in range(1000 * end_s):
        if now % tick_ms == 0:
            frequency += (target - frequency) * min(1, tick_ms / max(50, ramp_ms))
            frequency = max(frequency, MIN_FREQUENCY)
            frequency = held_to_cap()
            for record in (record for record in records if record["timestamp"] == ms(now / 1000)):
                cap_w = max(record.get("capWatts", cap_w), 80)
                target = 1 - record["throttlePct"] / 100 if "throttlePct" in record else target
        running = [n for n, row in enumerate(rows) if left[n] and now >= 1000 * row["at"]]
        load = min(sum(left[n][0][1] for n in running) / CAPACITY_MHZ, 1)
        frequency = held_to_cap()
        frequencies[now // 1000] = frequency
        joules[now // 1000] += min(watts(load, frequency), cap_w + 5) / 1000
        for n in running:
            speed = 1 - (1 - frequency) * rows[n].get("cpu_sensitivity", 1)
            left[n][0][0] -= speed / (len(running) if per_job else 1)
            if left[n][0][0] <= 1e-7:
                left[n].pop(0)
                finishes[n] = (now + 1) / 1000
    return finishes, joules, frequencies
