"""In every reader, a few faulty rows are set aside and many are refused."""

import pytest

from shadowatt.config import Settings
from shadowatt.formats.inputs.load import load_inputs
from support.readers import column, mentions, refused, sacct, site_json
from support.workloads import host

SACCT_HEAD, SACCT = sacct({"JobID": "@", "NCPUS": "#"}).splitlines(keepends=True)
TASKS_HEAD = "id,submission_time,duration,cpu_count,cpu_capacity,mem_capacity\n"
# A header, and a row in which @ is the id and # the cores.
FORMS = {
    "sacct": (SACCT_HEAD, SACCT),
    "swf": ("; UnixStartTime: 1741852800\n", "@ 0 0 60 # -1 -1 -1 -1 -1 1 1 1 1 1 1 -1 -1\n"),
    "tasks": (TASKS_HEAD, "@,2025-03-13T08:00:00,60000,#,1000,0\n"),
    "joulie": ("\n", '{"type": "job", "jobId": "@", "podTemplate": {"requests": {"cpu": "#"}}}\n'),
}


def workload(form, rows, odd):
    head, row = FORMS[form]
    return head + "".join(row.replace("@", str(n)).replace("#", odd.get(n, "1")) for n in range(1, rows + 1))


@pytest.mark.parametrize("form", FORMS)
def test_one_faulty_row_is_set_aside_and_many_are_refused(files, form):
    fault = '"x"' if form == "joulie" else "x"
    loaded = files.load(workload(form, 200, {7: fault}))
    assert column(loaded, "task_id") == [str(n) for n in range(1, 201) if n != 7]
    [row] = loaded.rejected.to_pylist()
    assert row["position"] == "line 8" and "x" in row["reason"] and "x" in row["payload"]
    assert mentions(loaded.warnings, "1 record set aside", "line 8")
    with refused("line 8"):
        files.load(workload(form, 200, dict.fromkeys(range(7, 27), fault)))


@pytest.mark.parametrize("form", ["sacct", "swf"])
def test_many_lines_that_lack_fields_are_refused(files, form):
    with refused("line 202 and 19 others lack"):
        files.load(workload(form, 200, {}) + "201 0\n" * 20)


@pytest.mark.parametrize("form", FORMS)
def test_a_job_of_too_many_cores_is_set_aside(files, form):
    loaded = files.load(workload(form, 3, {2: "99999999"}))
    assert column(loaded, "task_id") == ["1", "3"]
    assert mentions(loaded.warnings, "line 3", "over the limit of 20,000,000 cores")


@pytest.mark.parametrize(
    "job", [{"NCPUS": 9_999_999}, {"NNodes": 99_999_999}, {"NodeList": "c[1-99999][1-99999][1-99999]"}]
)
def test_a_job_on_too_many_hosts_is_set_aside(files, job):
    loaded = files.load(sacct({"NodeList": "c1"}, job), site=site_json(host(cores=16, names="c1")))
    assert column(loaded, "task_id") == ["1"]
    assert mentions(loaded.warnings, "line 3", "over the limit of 10,000 hosts")


def test_faulty_fragments_and_those_of_faulty_tasks_leave_the_others_in_place(files):
    fragments = [f"{n},{ms},{ms}" for n in range(1, 201) for ms in (10, 20)]
    fragments[:4] = ["1,10,x", "1,20,20", "2,x,10", "2,20,20"]
    files.write("in/tasks.csv", workload("tasks", 200, {3: "x"}) + "4,2025-03-13T08:00:00,1,1,1,0\n")
    files.write("in/fragments.csv", "\n".join(["id,duration,cpu_usage", *fragments, "999,1,1"]))
    files.write("in/topology.json", site_json())
    loaded = load_inputs(files.folder / "in", Settings())
    assert column(loaded, "task_id")[:3] == ["1", "2", "5"]
    assert column(loaded, "durations_ms")[:3] == [[10, 20], [20], [10, 20]]
    assert column(loaded, "usages_mhz")[:3] == [[0, 20], [20], [10, 20]]
    assert len(loaded.rejected) == 6


def test_one_faulty_control_is_set_aside(files):
    control = '{"timestamp": "2025-03-13T08:00:00Z", "action": "dvfs.set_throttle_pct", "throttlePct": 5}\n'
    loaded = files.load(sacct(), controls=files.write("controls.jsonl", control * 200 + control[:50]))
    assert (len(loaded.controls), loaded.rejected["position"].to_pylist()) == (200, ["line 201"])
