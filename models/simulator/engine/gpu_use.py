"""Learning how busy an allocated GPU is, from those whose load is measured or recorded."""

from ...jit import step
from ...units import DAY_MS, MINUTE_MS
from ..hardware.gpu import gpu_demand_of
from ..layout import ASSUME_GPU_LOAD, MILLICORES, NONE, Engine

LOOK_MS = 10 * MINUTE_MS
_KEPT = 0.5 ** (LOOK_MS / (7 * DAY_MS))
_LEAST_LOOKS = 6  # One GPU for an hour.
_LEAST_LOAD = 1e-3  # An estimate of 0 stands for none.


@step
def look_at_gpus(engine: Engine) -> None:
    clock, tally = engine.clocks[0], engine.tallies[0]
    gpus = busy = 0.0
    for host in engine.hosts:
        slot = host.first_task if host.gpus and host.reserved_gpus else NONE
        while slot != NONE:
            task = engine.tasks[slot]
            if host.gpu_measured and task.pinned:
                gpus += task.gpus
                busy += task.gpus * min(host.gpu_measured_load * host.gpus / host.reserved_gpus, 1.0)
            elif not task.gpu_assumed:
                gpus += task.gpus
                busy += gpu_demand_of(task)
            slot = task.next
    if gpus:
        tally.gpus_seen = _KEPT * tally.gpus_seen + gpus
        tally.gpu_load_seen = _KEPT * tally.gpu_load_seen + busy
    if gpus and tally.gpus_seen >= _LEAST_LOOKS * MILLICORES:
        tally.gpu_load = max(round(tally.gpu_load_seen / tally.gpus_seen * 1e6) / 1e6, _LEAST_LOAD)
        estimate = engine.gpu_estimates[clock.gpu_looks]
        estimate.time_ms, estimate.host = clock.now_ms, NONE
        estimate.kind, estimate.value = ASSUME_GPU_LOAD, tally.gpu_load
        clock.gpu_looks += 1
    clock.gpu_look_ms += LOOK_MS
