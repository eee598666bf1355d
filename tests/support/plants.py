"""A site whose building follows a known plant."""

import numpy as np
import pyarrow as pa

from shadowatt.models.inputs.tables import FACILITY, table_of

from .workloads import T0, host, task, tasks, topology


def synthetic_plant(days, averaged=False):
    """The topology, its tasks and the FACILITY table: losses that are quadratic, and chillers above 12 °C."""
    random, steps = np.random.default_rng(5), int(days * 288)
    loads = np.clip(0.5 + 0.3 * np.sin(np.arange(steps) / 31) + random.normal(0, 0.05, steps), 0.01, 1)
    it_w = 100 + 200 * loads
    outside_c = (12 + 9 * np.sin(np.arange(steps // 12 + 1) * np.pi / 12)).repeat(12)[: steps + 1]
    # A mean is of the weather before its time, and a level of the weather at it.
    chilling = 0.02 * np.maximum((outside_c[:-1] if averaged else outside_c[1:]) - 12, 0)
    facility_w = (20 + it_w * (1.05 + chilling) + 2e-4 * it_w**2) * random.normal(1, 0.005, steps)
    times_ms = T0 + 300_000 * np.arange(steps + 1)
    meter = table_of(FACILITY, time_ms=times_ms, facility_w=np.append(np.nan, facility_w), averaged=averaged)
    weather = table_of(FACILITY, time_ms=times_ms[::12], outside_c=outside_c[::12])
    work = tasks(task(0, [(300, 4000 * load) for load in loads], 4))
    return topology(host()), work, pa.concat_tables([meter, weather]).sort_by("time_ms")
