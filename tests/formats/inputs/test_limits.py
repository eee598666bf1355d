"""Input past a stated limit is refused before anything of that size is made."""

import pytest

from shadowatt.formats.parsing.documents import read_json, read_yaml
from shadowatt.models import limits
from support.readers import refused, sacct, site_json, timed
from support.workloads import host

TASKS = "id,submission_time,duration,cpu_count,cpu_capacity,mem_capacity\n"
SWF = "1 0 0 {} {} -1 -1 -1 -1 -1 1 1 1 1 1 1 -1 -1\n"


@pytest.mark.parametrize(
    "hosts", [[host(count=1e12)], [host(count=600_000)] * 2, [host(cores=10**9)], [host()] * 10_001]
)
def test_sites(files, hosts):
    with refused("site.json", "over the limit"):
        files.load(sacct(), site=site_json(*hosts))


@pytest.mark.parametrize(
    "workload",
    [
        sacct({"Elapsed": "3650000-00:00:00"}),
        SWF.format(10_000 * 365 * 86_400, 1),
        TASKS + f"1,0,{10_000 * 365 * 86_400_000},1,1,1\n",
        '{"type": "job", "jobId": "a", "work": {"cpuUnits": 3e11}}',
    ],
)
def test_a_task_of_ten_thousand_years(files, workload):
    with refused("line", "over the limit of 5 years"):
        files.load(workload)


@pytest.mark.parametrize("workload", [sacct({"NCPUS": 10**12}), SWF.format(1, 10**8) * 9])
def test_the_width_of_jobs(files, workload):
    with refused("over the limit"):
        files.load(workload)


def test_the_span_unless_it_is_trimmed(files):
    workload = TASKS + "1,1971-01-01,1,1,1,1\n2,2025-01-01,1,1,1,1\n"
    with refused("over the limit of 20 years", "--start"):
        files.load(workload)
    assert len(files.load(workload, start="2025-01-01T00:00:00Z").tasks) == 2


def test_samples(files):
    with refused("over the limit of 25,000,000", "--sample-seconds"):
        files.load(sacct({"Elapsed": "365-00:00:00"}), sample_seconds=1)


def test_the_hosts_table(files):
    with refused("over the limit of 1,000,000,000", "--hosts-table"):
        files.load(sacct(), site=site_json(host(count=10**6)), sample_seconds=1, hosts_table=True)


@pytest.mark.parametrize("read", [read_json, read_yaml])
@pytest.mark.parametrize("depth", [40, 100_000])
def test_nesting(files, read, depth):
    with refused("deeper than the limit of 32"):
        read(files.write("deep", "[" * depth + "]" * depth))


def test_yaml_aliases_count_as_what_they_stand_for(files):
    levels = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    with refused("over the limit of 1,000,000 values"):
        read_yaml(files.write("laughs", "\n".join(["a0: &a0 [1]", *levels])))


def test_the_size_of_a_document(files):
    with refused("over the limit of 10 MiB"):
        read_json(files.write("large", " " * limits.MAX_MESSAGE_BYTES + "{}"))


@pytest.mark.parametrize("limit", ["MAX_METER_CHANNELS", "MAX_METER_VALUES"])
def test_the_size_of_a_meters_table(files, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with refused("meter.csv", "over the limit of 2"):
        files.meter(timed("time,a,b,c", "1,1,1"))
