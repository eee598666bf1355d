"""Fixtures: finished runs for the tests of the API and of the page."""

import json

import numpy as np
import pandas as pd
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


def write_cluster(folder, groups, jobs, times, watts):
    """A Slurm site's files, and the options that read them. A job is (user, account, node, start, hours)."""
    folder.mkdir(exist_ok=True)
    (folder / "site.json").write_text(json.dumps(topology(*groups).as_written()))
    lines = [
        f"{number}|{user}|{account}|{start:%FT%T}|{start:%FT%T}|{3600 * hours}|4|{node}|{4 * hours}:00:00"
        for number, (user, account, node, start, hours) in enumerate(jobs, 1)
    ]
    header = "JobID|User|Account|Submit|Start|ElapsedRaw|NCPUS|NodeList|TotalCPU"
    (folder / "sacct.txt").write_text("\n".join([header, *lines, ""]))
    meter = pd.DataFrame(watts, pd.Index([f"{time.isoformat()}" for time in times], name="time"))
    meter.to_csv(folder / "power.csv")
    return {"topology": folder / "site.json", "power": folder / "power.csv"}


@pytest.fixture(scope="session")
def cluster_run(tmp_path_factory):
    """Two days of eight metered nodes in Amsterdam, across a change of the clocks and the end of a month.

    c3 draws too much to the end, and c6 is silent for five hours. The log has a line that cannot be read.
    """
    folder, random = tmp_path_factory.mktemp("cluster"), np.random.default_rng(0)
    times = pd.date_range("2024-03-30 12:00", periods=48 * 12 + 1, freq="5min", tz="Europe/Amsterdam")
    owners = [("alice", "physics"), ("bob", "bob"), ("carol", "=1+1"), ("alice", "physics")]
    jobs, watts = [], {f"c{n}": np.full(len(times), 110.0) for n in range(1, 9)}
    for n, (node, own) in enumerate(watts.items()):
        for hour in range(3 * (n % 2), 48, 6):
            jobs.append((*owners[n % 4], node, times[12 * hour], 3))
            own[12 * hour + 1 : 12 * (hour + 3) + 1] = 320
        own += random.normal(0, 1, len(times))
    watts["c3"][12 * 20 :] *= 1.5
    watts["c6"][12 * 30 + 1 : 12 * 35 + 1] = np.nan
    options = write_cluster(folder, [host("thin", names="c[1-8]")], jobs, times, watts)
    with (folder / "sacct.txt").open("a") as log:
        log.write("999|mallory|physics|2024-03-30T13:00:00\n")
    scenarios = [
        {"name": "slow", "set": {"frequencyControl.capWatts": 200}},
        {"name": "starved", "set": {"frequencyControl.capWatts": 125}},
        {"name": "clean", "carbon": 10},
        {"name": "fewer", "sweep": {"scale.count": [0.375, 0.5, 0.75]}},
    ]
    return pipelines.backfill(
        folder / "sacct.txt",
        folder / "run",
        **options,
        timezone="Europe/Amsterdam",
        carbon=300,
        price=0.25,
        pue=1.4,
        forecast_hours=24,
        contracted_peak_watts=1500,
        scenarios=scenarios,
    )


@pytest.fixture(scope="session")
def client(run):
    return client_of(run.folder)
