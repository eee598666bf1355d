"""GPU power and caps against real measurements: `python -m benchmarks.gpus CORNELL.parquet ZEUS.csv`."""

import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from shadowatt.models import Topology
from shadowatt.models.inputs.arrivals import Arrivals
from shadowatt.models.inputs.tables import tasks_table
from shadowatt.models.outputs import results
from shadowatt.models.rules import TwinSpec
from shadowatt.models.site.power_curves import power_at
from shadowatt.models.site.site import Site, SiteChange
from shadowatt.models.twin.twin import Twin
from shadowatt.models.windowing.windows import WindowCloser
from shadowatt.pipelines import backfill

RATED_W = {"A40": 300, "A100-80GB": 300, "H100": 700}
_WORKLOAD = ["gpu", "dataset", "network", "batch_size", "optimizer"]


class Sweeps(NamedTuple):
    exponent: float
    error_percent: float
    most_of_cap: float  # The highest draw, as a share of its cap.


def _host(name: str, idle_w: float, max_w: float, **more: Any) -> dict[str, Any]:
    return {
        "names": [name],
        "cpu": {"coreCount": 1, "coreSpeed": 1000},
        "memory": {"memorySize": 1024},
        "cpuPowerModel": {"modelType": "constant", "power": 0},
        "gpu": {"count": 1},
        "gpuPowerModel": {"modelType": "linear", "idlePower": idle_w, "maxPower": max_w},
        **more,
    }


def frozen_errors(path: Path, model: str, scratch: Path) -> tuple[float, float]:
    """Learned on a server's first 70 % of hours: the rest's absolute error and its energy's, in percent."""
    hours = pq.read_table(path, filters=[("gpu", "=", model)]).sort_by("timestamp")
    seen, unseen = hours.slice(0, cut := int(0.7 * len(hours))), hours.slice(cut)
    run = backfill(
        None,
        scratch / model,
        topology={"clusters": [{"hosts": [_host("server", 50, RATED_W[model])]}]},
        gpu_load=pa.table({"time": seen["timestamp"], "server (%)": seen["gpu_load_pct"]}),
        gpu_power=pa.table({"time": seen["timestamp"], "server (W)": seen["gpu_power_w"]}),
        window_minutes=1440,
        sample_seconds=86_400,
    )
    (host,) = Topology.model_validate(run.document(results.CALIBRATED_TOPOLOGY)).hosts()
    true_w = unseen["gpu_power_w"].to_numpy()
    errors_w = power_at(host.gpu_model, unseen["gpu_load_pct"].to_numpy() / 100) - true_w
    return 100 * np.abs(errors_w).sum() / true_w.sum(), 100 * errors_w.sum() / true_w.sum()


def held_out_caps(path: Path) -> dict[str, Sweeps]:
    """Each workload is simulated under each of its caps, with the exponent that fits the others."""
    runs = pyarrow.csv.read_csv(path).sort_by("power_limit")
    last = [(name, "last") for name in ("power_limit", "time_per_epoch", "average_power")]
    runs = runs.join(runs.group_by(_WORKLOAD, use_threads=False).aggregate(last), _WORKLOAD)
    runs = runs.filter(pc.field("power_limit") < pc.field("power_limit_last"))
    return {gpu: _held_out(runs.filter(pc.field("gpu") == gpu)) for gpu in runs["gpu"].unique().to_pylist()}


def _held_out(runs: pa.Table) -> Sweeps:
    caps_w, free_w = runs["power_limit"].to_numpy(), runs["average_power_last"].to_numpy()
    slowdowns = runs["time_per_epoch"].to_numpy() / runs["time_per_epoch_last"].to_numpy()
    workloads = np.char.add(*(np.array(runs[name].to_pylist()) for name in ("dataset", "network")))
    excess = np.log(np.maximum(free_w / caps_w, 1))

    def exponent(rows: Any) -> float:
        return float(excess[rows] @ np.log(slowdowns[rows]) / (excess[rows] @ excess[rows]))

    exponents = {name: exponent(workloads != name) for name in set(workloads)}
    hosts = [
        _host(f"g{n}", 0, watts, gpuControl={"capWatts": float(cap_w), "capExponent": exponents[name]})
        for n, (watts, cap_w, name) in enumerate(zip(free_w, caps_w, workloads, strict=True))
    ]
    seconds, joules = _simulated(hosts)
    errors = np.abs(seconds / 1000 / slowdowns - 1)
    return Sweeps(exponent(slice(None)), 100 * float(errors.mean()), float((joules / seconds / caps_w).max()))


def _simulated(hosts: list[dict[str, Any]]) -> tuple[Any, Any]:
    """The seconds and joules of a task of 1,000 s on each host."""
    names, ones = [host["names"][0] for host in hosts], np.ones(len(hosts), np.int64)
    work = {"fragment_counts": ones, "durations_ms": 1_000_000 * ones, "usages_mhz": 0.0 * ones}
    tasks = tasks_table(task_id=names, node=names, submission_ms=0 * ones, cpu_count=1.0, gpus=1.0, **work)
    site, spec = Site(Topology.model_validate({"clusters": [{"hosts": hosts}]})), TwinSpec()
    span = WindowCloser(spec).step(Arrivals(0, tasks, sites=[SiteChange(site)], first_ms=0, final=True))
    ended = Twin(spec).step(span).rows.appended[results.ENDED_TASKS]
    ended = ended.take(pc.index_in(names, ended["task_id"]))
    return ended["finish_time"].cast(pa.int64()).to_numpy() / 1000, ended["energy_usage"].to_numpy()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for server in RATED_W:
            print(
                server,
                "error {:.1f} %, energy {:+.1f} %".format(
                    *frozen_errors(Path(sys.argv[1]), server, Path(folder))
                ),
            )
    for gpu, sweeps in held_out_caps(Path(sys.argv[2])).items():
        print(gpu, f"exponent {sweeps.exponent:.2f}, run time off by {sweeps.error_percent:.1f} %")
