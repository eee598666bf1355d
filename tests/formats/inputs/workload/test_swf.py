import bz2
import gzip
import lzma

import pytest

from support.readers import EIGHT_O_CLOCK_MS, column, mentions, refused

HEADER = "; Version: 2.2\n; UnixStartTime: 1741852800\n;\n"


def line(job=1, submit=10, wait=5, run=100, cpus=4, cpu_time=50, kib=2048, asked=-1, status=1, partition=-1):
    usage = f"{run} {cpus} {cpu_time} {kib} {asked} -1 1024"
    return f"  {job} {submit} {wait}\t{usage} {status} 1 1 1 1 {partition} -1 -1\n"


def test_times_count_from_the_header_and_cpu_time_and_memory_are_per_processor(files):
    [task] = files.load(HEADER + line(), timezone="Asia/Tokyo").tasks.to_pylist()
    assert (task["submission_ms"], task["release_ms"]) == (
        EIGHT_O_CLOCK_MS + 10_000,
        EIGHT_O_CLOCK_MS + 15_000,
    )
    assert (task["cpu_count"], task["memory_mib"]) == (4, 8)
    assert (task["durations_ms"], task["usages_mhz"]) == ([100_000], [2000])


def test_minus_one_is_unknown(files):
    loaded = files.load(
        HEADER + line(wait=-1, cpus=-1, asked=2, cpu_time=-1, kib=-1) + line(2, run=-1) + line(3, cpus=-1)
    )
    task = loaded.tasks.to_pylist()[0]
    assert task["release_ms"] == task["submission_ms"]
    assert (task["cpu_count"], task["memory_mib"], task["usages_mhz"]) == (2, 2, [2000])
    assert column(loaded, "skip_reason") == [None, "the job has no run time", "the job had no CPUs"]


@pytest.mark.parametrize(("ending", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_log_may_be_compressed(files, ending, codec):
    text = HEADER + line()
    assert files.load(codec.compress(text.encode()), f"log.swf.{ending}").tasks == files.load(text).tasks


def test_a_preempted_job_counts_once(files):
    parts = line(run=40, status=2) + line(wait=90, run=60, status=3)
    with_summary, without = files.load(HEADER + line() + parts), files.load(HEADER + parts)
    assert column(with_summary, "durations_ms") == [[100_000]]
    assert len(with_summary.rejected) == 2
    assert column(without, "durations_ms") == [[40_000], [60_000]]


def test_partitions_are_numbers(files):
    loaded = files.load(HEADER + line(partition=1) + line(2, partition=2), partition="2")
    assert column(loaded, "task_id") == ["2"]


def test_a_log_without_a_start_time_counts_from_1970_with_a_warning(files):
    loaded = files.load(line(submit=0.5, wait=0))
    assert column(loaded, "release_ms") == [500]
    assert mentions(loaded.warnings, "UnixStartTime")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + line(run="long"), "line 4, column 'run time'"),
        (HEADER + "1 2 3\n", "18 fields"),
        ("; UnixStartTime: today\n" + line(), "UnixStartTime"),
    ],
)
def test_a_log_that_cannot_be_read_is_refused_with_the_cause(files, content, message):
    with refused("log.swf", message):
        files.load(content, "log.swf")


def test_a_download_that_broke_off_is_refused(files):
    with refused("log.swf.gz", "cannot be read"):
        files.load(gzip.compress((HEADER + line()).encode())[:-12], "log.swf.gz")
