import pytest

from shadowatt.models.units import to_iso
from support.readers import EIGHT_O_CLOCK_MS, column, mentions, sacct
from support.slurm_logs import DAY, HOUR, busy_weeks, exported, job, meter_of

RUNS = busy_weeks()
RANGE = exported(RUNS, 7 * DAY, 13 * DAY)  # Its long jobs reach from day 4 to day 16.


def log_of(runs):
    return sacct(*(job(*run) for run in runs))


def span_days(loaded):
    spec = loaded.settings.twin_spec()
    return [(ms - EIGHT_O_CLOCK_MS) / 1000 / DAY for ms in (spec.start_ms, spec.end_ms)]


def test_a_run_keeps_to_the_range_of_the_export_where_the_meter_shows_more_work(files):
    loaded = files.load(log_of(RANGE), power=files.write("pdu.csv", meter_of(RUNS)))
    start, end = span_days(loaded)
    assert 7 <= start < 7.2 and 12.8 < end <= 13
    assert mentions(loaded.warnings, "complete only from", "leaves out 2025-03-17T08:00:00Z to", "--start")
    assert mentions(loaded.notes, "share", to_iso(loaded.settings.twin_spec().end_ms))


def test_a_meter_that_follows_the_log_also_shows_a_short_edge(files):
    begin = 8 * DAY + 5 * HOUR  # Its long job began five hours earlier.
    log = log_of(exported(RUNS, begin, 21 * DAY))
    assert span_days(files.load(log, power=files.write("pdu.csv", meter_of(RUNS))))[0] >= begin / DAY


def test_edges_stay_where_the_meter_shows_that_the_site_was_that_empty(files):
    loaded = files.load(log_of(RANGE), power=files.write("pdu.csv", meter_of(RANGE)))
    assert span_days(loaded) == [4, 16]
    assert not loaded.warnings


def test_a_given_start_is_kept_with_a_warning(files):
    power = files.write("pdu.csv", meter_of(RUNS))
    loaded = files.load(log_of(RANGE), power=power, start=EIGHT_O_CLOCK_MS + 5000 * DAY)
    assert span_days(loaded)[0] == 5
    assert mentions(loaded.warnings, "goes beyond", "--start 2025-03-20T")


def test_without_a_meter_the_flags_are_named_until_they_are_given(files):
    assert mentions(files.load(log_of(RANGE)).warnings, "--start 2025-03-20T", "--end 2025-03-26T")
    start, end = (EIGHT_O_CLOCK_MS + 1000 * day * DAY for day in (7, 13))
    assert not files.load(log_of(RANGE), start=start, end=end).warnings


@pytest.mark.parametrize("seed", range(5))
def test_a_whole_log_raises_no_doubt(files, seed):
    runs = busy_weeks(seed)
    assert not files.load(log_of(runs)).warnings
    assert not files.load(log_of(runs), power=files.write("pdu.csv", meter_of(runs))).warnings


def test_low_cpu_time_of_a_job_across_the_edge_is_not_taken_as_measured(files):
    def log(runs):
        return sacct(*(job(start, seconds, load=0.25 if seconds > DAY else 1) for start, seconds in runs))

    cut = files.load(log(RANGE))
    lengths_ms, usages_mhz = column(cut, "durations_ms"), column(cut, "usages_mhz")
    long_ones = [mhz for [ms], [mhz] in zip(lengths_ms, usages_mhz, strict=True) if ms > 1000 * DAY]
    assert long_ones == [16_000, 4000, 16_000]
    assert cut.facts["core_hours_assumed_share"] == 2 * 16 * 4 * DAY / HOUR / cut.facts["core_hours"]
    assert files.load(log(RUNS)).facts["core_hours_assumed_share"] == 0
