"""Fixtures: finished runs for the tests of the API and of the page."""

import json

import numpy as np
import pytest

from shadowatt import pipelines
from shadowatt.models.site.carbon import CarbonTrace
from support.serving import client_of
from support.workloads import T0, host, ms, readings, task, tasks, topology, write_folder

HOURS = 24


@pytest.fixture(scope="session")
def markup():
    """A name that would act, were it read as HTML or as one of Plotly's labels."""
    return '</script><img src=x onerror="document.title=1"><b>&amp;</b>'


@pytest.fixture(scope="session")
def run(tmp_path_factory, markup):
    """A day with some of everything: a meter with a spike and a gap, carbon, a cap, classes and scenarios."""
    folder = tmp_path_factory.mktemp("day")
    site = topology(host(count=3), host(markup, cores=2))
    rows = [task(600 * n, [(900, 1000 + 300 * (n % 9))], 4) for n in range(6 * HOURS - 2)]
    rows += [task(5, [], task_id="empty"), task(7, cores=99)]
    times = [time for time in range(60, HOURS * 3600 + 1, 60) if not 30_000 < time < 36_000]
    watts = [9000 if time == 50_040 else 650 + 40 * np.sin(time / 5000) for time in times]
    grid = CarbonTrace(np.array([T0, ms(12 * 3600)]), np.array([200.0, 100.0]))
    workload = write_folder(folder / "in", site, tasks(*rows), readings(times, watts), grid)
    cap = {"timestamp": ms(80_000), "node": "H-0", "action": "rapl.set_power_cap_watts", "capWatts": 220}
    (folder / "controls.jsonl").write_text(json.dumps(cap))
    scenarios = [{"name": "half", "hosts": "H", "set": {"count": 2}}, {"name": "clean", "carbon": 10}]
    (folder / "scenarios.yaml").write_text(json.dumps({"scenarios": scenarios}))
    return pipelines.backfill(
        workload, folder / "run", controls=folder / "controls.jsonl", scenarios=folder / "scenarios.yaml"
    )


@pytest.fixture(scope="session")
def bare_run(tmp_path_factory):
    """Two Joulie jobs, without a meter or a carbon trace."""
    folder = tmp_path_factory.mktemp("bare")
    eco = {"key": "joulie.io/power-profile", "operator": "In", "values": ["eco"]}
    terms = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [eco]}]}
    }
    jobs = [{"jobId": "a", "podTemplate": {"affinity": {"nodeAffinity": terms}}}, {"jobId": "b"}]
    (folder / "trace.jsonl").write_text("\n".join(json.dumps({"type": "job", **job}) for job in jobs))
    (folder / "site.json").write_text(json.dumps(topology().as_written()))
    return pipelines.backfill(folder / "trace.jsonl", folder / "run", topology=folder / "site.json")


@pytest.fixture(scope="session")
def client(run):
    return client_of(run.folder)
