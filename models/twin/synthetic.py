"""A seeded synthetic datacenter: a daily rhythm of jobs, a grid, and a noisy meter on curves of its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..inputs.arrivals import Arrivals
from ..inputs.tables import READINGS, table_of, tasks_table, with_column
from ..outputs import results
from ..rules import TwinSpec
from ..site.carbon import CarbonTrace
from ..site.site import Site, SiteChange
from ..site.topology import Topology
from ..units import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from ..windowing.windows import WindowCloser
from .twin import Twin

START_MS = 1_740_960_000_000  # Monday 3 March 2025, 00:00 UTC.

_CORE_MHZ = 2400
_FRAGMENT_MS = 2 * MINUTE_MS
_JOBS_AN_HOUR = 42
_LOADS = [0, 0.1, 0.25, 0.5, 0.75, 1]
# Name, count, cores, the curve that the data collector gives, and the watts that the hosts really draw.
_HOST_TYPES = [
    ("thin", 40, 32, (90, 330), [104, 168, 222, 282, 326, 352]),
    ("fat", 16, 64, (150, 560), [165, 212, 282, 384, 470, 540]),
    ("gpu", 4, 32, (140, 400), [152, 216, 270, 330, 374, 400]),
]
# The last type is there only `with_gpus`. Each of its hosts has so many, with this rating and these watts.
_GPUS, _GPU_RATING, _GPU_WATTS = 4, (30, 400), [33, 78, 136, 222, 294, 342]
_GPU_JOB_SHARE = 0.12
_ACCOUNTS = ("astronomy", "biology", "chemistry", "climate", "physics")


@dataclass(frozen=True)
class Recording:
    """All that a workload folder holds."""

    topology: Topology
    tasks: pa.Table  # TASKS
    readings: pa.Table | None = None  # READINGS
    carbon: CarbonTrace | None = None


def generate(days: float = 7, seed: int = 0, scale: int = 1, with_gpus: bool = False) -> Recording:
    """`scale` multiplies both the hosts and the jobs."""
    random = np.random.default_rng(seed)
    span_ms = round(days * DAY_MS)
    tasks = _tasks(random, span_ms, scale)
    tasks = _with_owners(np.random.default_rng([seed, 1]), tasks, with_gpus)
    readings = _metered(random, true_topology(scale, with_gpus), tasks)
    ratings = [*(rating for *_, rating, _ in _HOST_TYPES), _GPU_RATING]
    configured = [{"modelType": "linear", "idlePower": low, "maxPower": high} for low, high in ratings]
    return Recording(_topology(configured, scale, with_gpus), tasks, readings, _carbon(random, span_ms))


def true_topology(scale: int = 1, with_gpus: bool = False) -> Topology:
    """The hardware behind the meter, which calibration has to find."""
    curves = [
        list(zip(_LOADS, watts, strict=True)) for watts in [*(each[-1] for each in _HOST_TYPES), _GPU_WATTS]
    ]
    return _topology([{"modelType": "interpolated", "points": points} for points in curves], scale, with_gpus)


def _topology(models: list[dict[str, Any]], scale: int, with_gpus: bool) -> Topology:
    """`models` are by host type, and last the GPUs'."""
    hosts = [
        {
            "name": name,
            "count": count * scale,
            "cpu": {"coreCount": cores, "coreSpeed": _CORE_MHZ},
            "memory": {"memorySize": 4096 * cores},
            "cpuPowerModel": model,
        }
        for (name, count, cores, *_), model in zip(_HOST_TYPES, models, strict=False)
    ]
    hosts[-1] |= {"gpu": {"count": _GPUS}, "gpuPowerModel": models[-1]}
    hosts = hosts if with_gpus else hosts[:-1]
    return Topology.model_validate({"clusters": [{"name": "demo", "hosts": hosts}]})


def _tasks(random: np.random.Generator, span_ms: int, scale: int) -> pa.Table:
    """Busy afternoons, quiet nights and weekends. Each job wanders around a load of its own."""
    times_ms = np.sort(random.integers(0, span_ms, 2 * _JOBS_AN_HOUR * scale * span_ms // HOUR_MS))
    daily = 0.6 + 0.4 * np.cos(2 * np.pi * (times_ms - 14 * HOUR_MS) / DAY_MS)
    weekly = np.where(times_ms // DAY_MS % 7 < 5, 1.0, 0.55)
    times_ms = np.append(0, times_ms[random.random(len(times_ms)) < daily * weekly] // SECOND_MS * SECOND_MS)
    count = len(times_ms)
    cores = random.choice([4, 8, 16, 32], count, p=[0.3, 0.3, 0.25, 0.15])
    wanted_ms = np.minimum(random.lognormal(np.log(45 * MINUTE_MS), 0.9, count), 12 * HOUR_MS)
    fragments = np.maximum(np.minimum(wanted_ms, span_ms - times_ms) // _FRAGMENT_MS, 1).astype(np.int64)
    loads = np.repeat(random.beta(4, 1.3, count), fragments)
    loads = np.clip(loads + random.normal(0, 0.08, len(loads)), 0.02, 1)
    return tasks_table(
        task_id=np.arange(1, count + 1).astype(str),
        submission_ms=START_MS + times_ms,
        cpu_count=cores.astype(float),
        memory_mib=2048 * cores,
        fragment_counts=fragments,
        durations_ms=np.full(len(loads), _FRAGMENT_MS),
        usages_mhz=np.round(loads * np.repeat(cores, fragments) * _CORE_MHZ),
    )


def _with_owners(random: np.random.Generator, tasks: pa.Table, with_gpus: bool) -> pa.Table:
    """Four users in each account. Some of the small jobs have GPUs, which a few leave idle."""
    count, users = len(tasks), random.zipf(1.3, len(tasks)) % (4 * len(_ACCOUNTS))
    has_gpus = with_gpus & (tasks["cpu_count"].to_numpy() <= 8) & (random.random(count) < _GPU_JOB_SHARE)
    loads = np.round(random.beta(4, 1.5, count), 2) * (random.random(count) > 0.08)
    for name, values in {
        "user": np.char.mod("u%02d", users + 1),
        "account": np.array(_ACCOUNTS)[users % len(_ACCOUNTS)],
        "gpus": has_gpus * random.choice([1.0, 1.0, 2.0], count),
        "gpu_load": pa.array(loads, mask=~has_gpus),
    }.items():
        tasks = with_column(tasks, name, values)
    return tasks


def _metered(random: np.random.Generator, topology: Topology, tasks: pa.Table) -> pa.Table:
    """The true power, with 0.4 % of noise and as much slow drift."""
    spec = TwinSpec(calibration="off")
    everything = Arrivals(0, tasks, sites=[SiteChange(Site(topology))], first_ms=START_MS, final=True)
    samples = Twin(spec).step(WindowCloser(spec).step(everything)).rows.appended[results.SAMPLES]
    times_ms = samples["timestamp"].cast(pa.int64()).to_numpy()
    knots_ms = np.arange(times_ms[0], times_ms[-1] + HOUR_MS, HOUR_MS)
    drift = np.interp(times_ms, knots_ms, random.normal(0, 0.004, len(knots_ms)))
    power_w = samples["power_draw"].to_numpy() * (1 + drift + random.normal(0, 0.004, len(times_ms)))
    return table_of(READINGS, time_ms=times_ms, power_w=np.round(power_w), averaged=False)


def _carbon(random: np.random.Generator, span_ms: int) -> CarbonTrace:
    """A grid with solar at noon and wind that comes and goes over days, for two days past the workload."""
    times_ms = np.arange(0, span_ms + 2 * DAY_MS, 15 * MINUTE_MS)
    sun = np.maximum(np.cos(2 * np.pi * (times_ms - 12 * HOUR_MS) / DAY_MS), 0)
    days_ms = np.arange(0, span_ms + 3 * DAY_MS, DAY_MS)
    wind = np.interp(times_ms, days_ms, random.random(len(days_ms)))
    return CarbonTrace(START_MS + times_ms, np.round(420 - 140 * sun - 170 * wind, 1))
