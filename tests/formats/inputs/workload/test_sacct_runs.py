import pytest

from shadowatt.formats.inputs.extent import Extent
from support.readers import EIGHT_O_CLOCK_MS, column, mentions, sacct
from support.slurm_logs import DAY, HOUR, clock, job, length

HOUR_MS = 3_600_000
RUNNING = {"End": "Unknown", "State": "RUNNING"}
PENDING = {"Start": "Unknown", "End": "Unknown", "Elapsed": "00:00:00", "State": "PENDING"}


def test_jobs_that_never_ran_do_not_stretch_the_run(files):
    loaded = files.load(sacct(job(-30 * DAY, 0) | PENDING, job(0, HOUR), job(30 * DAY, 0) | PENDING))
    assert Extent.of(loaded.tasks).reach_ms == (EIGHT_O_CLOCK_MS, EIGHT_O_CLOCK_MS + HOUR_MS)
    assert column(loaded, "submission_ms")[0] == EIGHT_O_CLOCK_MS - 30 * 24 * HOUR_MS
    assert loaded.facts["jobs_skipped"] == 2


@pytest.mark.parametrize(
    ("days", "limit", "runaway"),
    [
        (40, "", True),
        (2200, "UNLIMITED", True),
        (5, "2-00:00:00", True),
        (5, "", False),
        (40, "60-00:00:00", False),
    ],
)
def test_a_job_whose_end_was_never_recorded_is_set_aside(files, days, limit, runaway):
    loaded = files.load(sacct(job(0, HOUR), job(-days * DAY, days * DAY, Timelimit=limit) | RUNNING))
    assert column(loaded, "task_id") == (["1"] if runaway else ["2", "1"])
    assert mentions(loaded.warnings, "line 3", "runawayjobs") == runaway


@pytest.mark.parametrize(("counted", "load"), [(0.1, 0.7), (0.9, 0.9)])
def test_the_cpu_time_of_a_running_job_is_only_the_least_that_it_used(files, counted, load):
    loaded = files.load(sacct(job(0, 10 * HOUR, load=counted) | RUNNING), assumed_utilisation=0.7)
    assert column(loaded, "usages_mhz") == [[pytest.approx(16_000 * load)]]
    assert (column(loaded, "still_running"), loaded.facts["core_hours_assumed_share"]) == ([True], 1)


def test_a_suspended_job_pauses_for_the_job_that_took_its_place(files):
    loaded = files.load(sacct(job(0, 3 * HOUR, End=clock(4 * HOUR)), job(HOUR, HOUR)))
    assert column(loaded, "durations_ms")[0] == [HOUR_MS, HOUR_MS, 2 * HOUR_MS]
    assert column(loaded, "usages_mhz") == [[16_000, 0, 16_000], [16_000]]
    assert loaded.facts["core_hours"] == 64
    assert mentions(loaded.warnings, "1 suspended job", "job 1")


@pytest.mark.parametrize("fields", [{"End": clock(4 * HOUR)}, RUNNING | {"Suspended": length(HOUR)}])
def test_a_suspension_at_an_unknown_time_is_spread_over_the_job(files, fields):
    loaded = files.load(sacct(job(0, 3 * HOUR) | fields))
    assert (column(loaded, "durations_ms"), column(loaded, "usages_mhz")) == ([[4 * HOUR_MS]], [[12_000]])


def test_the_hour_that_clocks_skip_is_no_suspension(files):
    night = {"Submit": "2025-03-29T23:00:00", "Start": "2025-03-29T23:00:00", "End": "2025-03-30T05:00:00"}
    log = sacct(night | {"Elapsed": "05:00:00"})
    in_utc, local = files.load(log), files.load(log, timezone="Europe/Amsterdam")
    assert column(in_utc, "durations_ms") == column(local, "durations_ms") == [[5 * HOUR_MS]]
    assert mentions(in_utc.warnings, "--timezone") and not local.warnings


def test_a_resized_job_has_each_size_in_turn_and_shares_its_cpu_time(files):
    rows = [
        job(0, 20, 8, 0, State="RESIZING"),
        job(0, 50, 4, 0, State="RESIZING", Submit=clock(20)),
        job(0, 60, 2, Submit=clock(50), TotalCPU="02:30"),
    ]
    loaded = files.load(sacct(*(row | {"JobID": 7} for row in rows)))
    assert [ms - EIGHT_O_CLOCK_MS for ms in column(loaded, "release_ms")] == [0, 20_000, 50_000]
    assert column(loaded, "durations_ms") == [[20_000], [30_000], [10_000]]
    assert column(loaded, "usages_mhz") == [[4000], [2000], [1000]]
    assert not loaded.warnings
