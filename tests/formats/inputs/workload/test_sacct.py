import csv
import gzip
import io
from datetime import datetime, time, timedelta

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.readers import EIGHT_O_CLOCK_MS, JOB, Files, column, mentions, refused, sacct

HOUR_MS = 3_600_000
VARIED = sacct(
    {"JobName": "sort | uniq, twice; fast", "AllocTRES": "cpu=4,mem=8G,node=1"},
    {"JobID": "1.batch", "Partition": ""},
    {"NNodes": 2, "NCPUS": 32, "TotalCPU": "1-00:00:00"},
    {"Start": "Unknown", "End": "Unknown", "Elapsed": "00:00:00", "State": "PENDING"},
)
VARIED_ROWS = [line.replace(" | ", " \0 ").split("|") for line in VARIED.splitlines()]
VARIED_ROWS = [[cell.replace("\0", "|") for cell in row] for row in VARIED_ROWS]


def from_a_spreadsheet(separator, **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(VARIED_ROWS)
    return "\ufeff" + text.getvalue()


def test_a_job_runs_from_its_recorded_start_at_its_measured_load(files):
    [task] = files.load(sacct()).tasks.to_pylist()
    assert (task["submission_ms"], task["release_ms"]) == (EIGHT_O_CLOCK_MS - HOUR_MS, EIGHT_O_CLOCK_MS)
    assert (task["cpu_count"], task["memory_mib"]) == (4, 4096)
    assert (task["durations_ms"], task["usages_mhz"]) == ([HOUR_MS], [2000])


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(VARIED.replace("\n", "|\n"), id="parsable"),
        pytest.param("\ufeff" + VARIED.replace("\n", "\r\n"), id="windows"),
        pytest.param("$ sacct -P --format=JobID,Start\n\n" + VARIED.replace("\n", "\n\n"), id="pasted"),
        pytest.param(VARIED.replace("JobID|JobName", " job id |JOBNAME"), id="header spelling"),
        pytest.param(VARIED + VARIED.splitlines()[0], id="header again"),
        pytest.param(VARIED.replace("2025-03-13T", "13.03.2025 "), id="other dates"),
        pytest.param(VARIED.replace("sort | ", "sort\n"), id="line break in a name"),
        pytest.param(VARIED.replace("uniq", "ünïq").encode("latin-1"), id="name in another encoding"),
        *(pytest.param(VARIED.replace("|", mark), id=f"delimiter {mark}") for mark in (";", "\t", ",", "^^")),
        *(pytest.param(from_a_spreadsheet(mark), id=f"spreadsheet {mark}") for mark in ",;\t"),
        pytest.param(from_a_spreadsheet(",", quoting=csv.QUOTE_ALL), id="all quoted"),
    ],
)
def test_other_ways_to_save_a_log_give_the_same_tasks(files, text):
    loaded = files.load(text)
    assert loaded.tasks == files.load(VARIED).tasks
    assert column(loaded, "task_id") == ["1", "3/1", "3/2", "4"]
    assert not len(loaded.rejected)


@settings(max_examples=25)
@given(st.permutations(list(JOB)), st.text("ab |,;'1", max_size=8))
def test_column_order_and_job_names_change_nothing(tmp_path_factory, fields, name):
    files = Files(tmp_path_factory.mktemp("log"))
    assert files.load(sacct({"JobName": f"a{name}z"}, fields=fields)).tasks == files.load(sacct()).tasks


@pytest.mark.parametrize("ending", ["\n", "|\n"])
def test_a_log_without_a_header_takes_its_fields_from_the_option(files, ending):
    header, body = VARIED.split("\n", 1)
    fields = header.replace("|", ",").replace("JobName", "jobname%40")
    assert files.load(body.replace("\n", ending), sacct_fields=fields).tasks == files.load(VARIED).tasks


@pytest.mark.parametrize("cpus", ["1280", "1.25K", "1,280", "1.280", "1 280", "1.28E+03", "1280.0"])
def test_a_count_in_every_spelling(files, cpus):
    assert files.load(sacct({"NCPUS": cpus, "NNodes": 80})).facts["core_hours"] == 1280


def test_seconds_may_have_their_thousands_grouped(files):
    log = sacct({"ElapsedRaw": "3.600"}, {"ElapsedRaw": "60.000"})
    assert column(files.load(log), "durations_ms") == [[HOUR_MS], [60_000_000]]


def test_ids_that_became_floats_and_a_row_of_totals_change_nothing(files):
    steps = [{"JobID": f"1.{step}", "Partition": ""} for step in (0, 1)]
    log = sacct({"JobID": "1.0"}, *steps, {"JobID": "2.0"}) + "Total|||||||||8||\n"
    loaded = files.load(log)
    assert loaded.tasks == files.load(sacct({}, {})).tasks
    assert loaded.rejected["position"].to_pylist() == ["line 6"]


def test_a_log_may_be_a_workbook_with_times_and_numbers_in_its_cells(files):
    cells = {name: datetime.fromisoformat(JOB[name]) for name in ("Submit", "Start", "End")}
    cells |= {
        "JobID": 1,
        "NCPUS": 4,
        "Elapsed": time(1),
        "TotalCPU": timedelta(hours=2),
        "NodeList": "c[1,3]",
    }
    book = openpyxl.Workbook()
    for row in (JOB | cells, (JOB | cells).values()):
        book.active.append(list(row))
    book.save(content := io.BytesIO())
    assert files.load(content.getvalue(), "log.xlsx").tasks == files.load(sacct({"NodeList": "c[1,3]"})).tasks


def test_a_log_may_be_compressed(files):
    loaded = files.load(gzip.compress(VARIED.encode()), "march.txt.gz")
    assert (loaded.name, loaded.tasks) == ("march", files.load(VARIED).tasks)


@pytest.mark.parametrize(
    ("job", "mib"),
    [
        ({"ReqMem": "1.50G"}, [768, 768]),
        ({"ReqMem": "1000"}, [500, 500]),
        ({"ReqMem": "2097152K"}, [1024, 1024]),
        ({"ReqMem": "0.25T"}, [131_072, 131_072]),
        ({"ReqMem": "1000Mc"}, [2000, 2000]),
        ({"ReqMem": "3Gn"}, [3072, 3072]),
        ({"ReqMem": f"{2**31 + 500}Mn"}, [1000, 1000]),
        ({"ReqMem": f"{2**63 + 500}Mn"}, [1000, 1000]),
        ({"ReqMem": "0?"}, [0, 0]),
        ({"ReqMem": ""}, [0, 0]),
        ({"ReqMem": "0n", "AllocTRES": "billing=4,cpu=4,mem=10G,node=2"}, [5120, 5120]),
    ],
)
def test_memory_in_every_spelling(files, job, mib):
    assert column(files.load(sacct(job | {"NNodes": 2})), "memory_mib") == mib


@pytest.mark.parametrize(
    ("total_cpu", "state", "share"),
    [
        ("59:59.900", "COMPLETED", 3599.9 / 14_400),
        ("1-00:00:00", "COMPLETED", 1),
        ("02:24", "COMPLETED", 0.01),
        ("02:24", "FAILED", 0.01),
        ("24:00", "TIMEOUT", 0.1),
        ("02:24", "TIMEOUT", None),
        ("02:24", "CANCELLED by 12", None),
        ("00:00:00", "COMPLETED", None),
    ],
)
def test_utilisation_is_measured_unless_slurm_lost_count(files, total_cpu, state, share):
    loaded = files.load(sacct({"TotalCPU": total_cpu, "State": state}), assumed_utilisation=0.7)
    assert column(loaded, "usages_mhz") == [[pytest.approx(4000 * (share or 0.7))]]
    assert loaded.facts["core_hours_assumed_share"] == (share is None)
    assert mentions(loaded.notes, "assumed to be 70%") == (share is None)


def test_jobs_that_never_ran_are_skipped_with_their_reason(files):
    loaded = files.load(sacct({"Start": "None"}, {"Elapsed": "00:00:00"}, {"NCPUS": 0}, {}))
    assert column(loaded, "skip_reason") == [
        "the job never started",
        "the job has no run time",
        "the job had no CPUs",
        None,
    ]
    assert (loaded.facts["jobs_skipped"], loaded.facts["core_hours"]) == (3, 4)


def test_a_job_that_has_not_ended_runs_until_the_log_does(files):
    fields = [name for name in JOB if name != "Elapsed"]
    loaded = files.load(sacct({"End": "Unknown"}, {"End": "2025-03-13T11:00:00"}, fields=fields))
    assert column(loaded, "durations_ms") == [[3 * HOUR_MS], [3 * HOUR_MS]]


def test_each_run_of_a_requeued_job_counts_but_a_run_listed_twice_counts_once(files):
    again = {"JobID": 1, "Start": "2025-03-13T10:00:00"}
    loaded = files.load(sacct({}, again | {"Elapsed": "00:10:00"}, again))
    assert column(loaded, "task_id") == ["1", "1#2"]
    assert column(loaded, "durations_ms") == [[HOUR_MS], [HOUR_MS]]
    assert loaded.rejected["position"].to_pylist() == ["line 3"]


def test_a_start_in_the_hour_that_clocks_repeat_is_told_by_the_end(files):
    night = {"Submit": "2025-10-26T01:00:00", "Start": "2025-10-26T02:30:00", "End": "2025-10-26T03:30:00"}
    log = sacct(night | {"Elapsed": "02:00:00"}, night)
    first_ms, second_ms = column(files.load(log, timezone="Europe/Amsterdam"), "release_ms")
    assert (first_ms, second_ms - first_ms) == (1_761_438_600_000, HOUR_MS)


def test_times_may_be_seconds_since_1970(files):
    log = sacct({"Submit": 1_741_849_200, "Start": 1_741_852_800, "End": 1_741_856_400})
    assert files.load(log, timezone="Asia/Tokyo").tasks == files.load(sacct()).tasks


@pytest.mark.parametrize(("absent", "early_ms"), [({"Start"}, 0), ({"Start", "End"}, HOUR_MS)])
def test_a_log_without_starts_is_read_with_a_warning(files, absent, early_ms):
    loaded = files.load(sacct(fields=[name for name in JOB if name not in absent]))
    assert column(loaded, "release_ms") == [EIGHT_O_CLOCK_MS - early_ms]
    assert mentions(loaded.warnings, "lacks the field Start")


def test_a_line_that_was_cut_short_is_set_aside(files):
    loaded = files.load(sacct({}, {}, {})[:-30])
    assert column(loaded, "task_id") == ["1", "2"]
    assert loaded.rejected["position"].to_pylist() == ["line 4"]
    assert mentions(loaded.warnings, "1 record set aside", "line 4")


@pytest.mark.parametrize(
    ("job", "warning"),
    [
        ({"AllocTRES": "cpu=4,gres/gpu:a100=2"}, "GPUs are not simulated"),
        ({"NCPUS": 32}, "--threads-per-core 2"),
        ({"TotalCPU": "00:00:00"}, "without -X"),
        ({"ReqMem": "1T"}, "no host fits 1 task"),
        ({"NNodes": 5, "NCPUS": 5}, "too few hosts for 1 job"),
    ],
)
def test_what_would_spoil_a_run_is_warned_of(files, job, warning):
    assert mentions(files.load(sacct(job)).warnings, warning)
    assert not files.load(sacct({"AllocTRES": "cpu=4,gres/gpu=0"})).warnings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (sacct({"NCPUS": "many"}), "line 2, column 'NCPUS': 'many' is not a number"),
        (sacct({"NCPUS": "2.5"}), "'2.5' is not a count"),
        (sacct({"JobID": "1.2E+07"}, {"JobID": "1.2E+07"}), "lost digits in a spreadsheet"),
        (sacct({"ReqMem": "lots"}), "line 2, column 'ReqMem'"),
        (sacct({"Start": "soon"}), "line 2, column 'Start'"),
        (sacct({"Elapsed": "1 hour"}), "line 2, column 'Elapsed'"),
        (sacct().replace("2025-03-13T", "03/04/2025 "), "--date-order"),
        (sacct(fields=["JobID", "Start", "Elapsed"]), "NCPUS"),
        (sacct({"JobID": "1.batch"}), "only steps"),
        (sacct().split("\n")[1], "--sacct-fields"),
        ("JobID    State\n------ -------\n1      FAILED\n", "padded layout"),
        ('{\n "meta": {},\n "jobs": []\n}', "JSON is not read"),
        (sacct().split("\n")[0], "no tasks"),
    ],
)
def test_a_log_that_cannot_be_read_is_refused_with_the_cause(files, text, message):
    with refused("log.txt", message):
        files.load(text)
