import json

import pytest

from shadowatt.formats.inputs.workload.joulie import START_MS
from support.readers import column, mentions, refused


def trace(*jobs):
    return "".join(
        json.dumps({"type": "job", "jobId": f"j{n}"} | job) + "\n" for n, job in enumerate(jobs, 1)
    )


def asking(cpu, units):
    return {"podTemplate": {"requests": {"cpu": cpu}}, "work": {"cpuUnits": units}}


def test_a_job_lasts_as_long_as_its_cores_need_for_its_work(files):
    loaded = files.load(trace(asking("4", 1200), asking("100m", 300)), base_speed_per_core=2)
    assert column(loaded, "cpu_count") == [4, 0.1]
    assert column(loaded, "durations_ms") == [[150_000], [1_500_000]]
    assert column(loaded, "usages_mhz") == [[4000], [100]]


def test_offsets_order_the_jobs_and_sensitivity_is_clamped(files):
    late = {"submitTimeOffsetSec": 2.5, "sensitivity": {"cpu": 0.8}}
    loaded = files.load(trace(late, {"submitTimeOffsetSec": -9, "sensitivity": {"cpu": 7}}))
    assert column(loaded, "task_id") == ["j2", "j1"]
    assert column(loaded, "release_ms") == [START_MS, START_MS + 2500]
    assert column(loaded, "cpu_sensitivity") == [1, 0.8]


def test_the_class_comes_from_the_affinity(files):
    rule = {"key": "joulie.io/power-profile", "operator": "NotIn", "values": ["performance"]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    loaded = files.load(trace({"podTemplate": {"affinity": affinity}}, {}))
    assert column(loaded, "scheduling_class") == ["eco", "general"]


@pytest.mark.parametrize(("job", "doubt"), [(asking(4, 1000), "1 core"), (asking("1", 0), "cpuUnits")])
def test_values_that_joulie_replaces_are_replaced_with_a_warning(files, job, doubt):
    loaded = files.load(trace(job))
    assert (column(loaded, "cpu_count"), column(loaded, "durations_ms")) == ([1], [[1_000_000]])
    assert mentions(loaded.warnings, "line 1", doubt)


def test_a_line_that_is_no_job_is_set_aside(files):
    loaded = files.load(trace({}, {"type": "note"}))
    assert (column(loaded, "task_id"), loaded.rejected["position"].to_pylist()) == (["j1"], ["line 2"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (trace({}, {"jobId": "j1"}), "line 2: jobId 'j1' is already used in line 1"),
        (trace({}) + '{"type": "job",\n', "line 2"),
        (trace(asking("1", "much")), "line 1: work.cpuUnits"),
        (trace({"type": "note"}), "no line is a Joulie job"),
    ],
)
def test_a_trace_that_cannot_be_read_is_refused_with_the_line(files, text, message):
    with refused("trace.jsonl", message):
        files.load(text, "trace.jsonl")
