import json
import random

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.metrics.metric import MetricsFilter
from apache_beam.options.pipeline_options import PipelineOptions
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.known_sites import KnownSite
from benchmarks.ranges import KINDS, inputs_of
from shadowatt.config import Settings
from shadowatt.formats.run.learned import read_learned
from shadowatt.live import messages
from shadowatt.models import InputError, WorkloadMessage
from shadowatt.pipelines import backfill, run_pipeline
from shadowatt.transforms import PredictPower
from support.records import Keep, records_of, stamp, stream_of
from support.workloads import (
    assert_same_rows,
    backfill_of,
    host,
    ms,
    play,
    readings,
    seconds,
    task,
    tasks,
    topology,
    write_folder,
)

SITE = topology(host(count=2))
# Twelve tasks tie and must queue. Then the site is idle and unmetered, and a last job outlasts all records.
ROWS = [
    *(task(at=70, fragments=[(40 * n, 3000), (60, 900)], cores=3) for n in range(1, 13)),
    task(at=6000, fragments=[(1510, 2000)], cores=2),
]
TIMES = [*range(90, 2400, 30), *range(5400, 6300, 30)]
WORK, METER = tasks(*ROWS), readings(TIMES, 420 + 40 * np.sin(TIMES))
EVERY_WINDOW = range(361, 8000, 300)


def predicted(source, folder, *arguments, **keywords):
    """The samples, the records set aside, and the counters."""
    samples, rejected = Keep(folder / "samples"), Keep(folder / "rejected")
    runner, streaming = (
        ("FnApiRunner", False) if isinstance(source, list) else ("BundleBasedDirectRunner", True)
    )
    pipeline = beam.Pipeline(runner, PipelineOptions([], streaming=streaming))
    records = pipeline | (
        beam.Create(source) | beam.Map(lambda each: each) if isinstance(source, list) else source
    )
    both = records | PredictPower(*arguments or [SITE], with_rejected=True, **keywords)
    both.samples | "Samples" >> beam.ParDo(samples)
    both.rejected | "Rejected" >> beam.ParDo(rejected)
    result = pipeline.run()
    result.wait_until_finish()
    counters = result.metrics().query(MetricsFilter().with_namespace("shadowatt"))["counters"]
    return samples, rejected, {counter.key.metric.name: counter.result for counter in counters}


@pytest.fixture(scope="module")
def backfilled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backfill")
    return backfill(write_folder(folder / "site", SITE, WORK, METER), folder / "run").samples


@pytest.mark.parametrize("seed", range(3))
def test_a_bounded_source_in_any_order_gives_the_samples_of_a_backfill(seed, backfilled, tmp_path):
    records = records_of(WORK, METER)
    random.Random(seed).shuffle(records)

    samples, rejected, _ = predicted(records, tmp_path)

    assert_same_rows(samples.table(), backfilled)
    assert seconds(backfilled["timestamp"])[-1] == 7530
    assert (backfilled["power_model"] != backfilled["power_uncalibrated"]) and rejected.kept() == []


@pytest.mark.parametrize(
    "watermarks",
    [EVERY_WINDOW, range(60, 6400, 150), [5000, 90_000], []],
    ids=["each window", "at the edges", "leaps", "none"],
)
def test_a_stream_gives_them_however_its_watermark_advances(watermarks, backfilled, tmp_path):
    samples, rejected, _ = predicted(stream_of(records_of(WORK, METER), watermarks), tmp_path)

    assert_same_rows(samples.table(), backfilled)
    assert rejected.kept() == []


def test_each_table_is_one_of_beams_windows_and_is_stamped_with_its_end(tmp_path):
    samples, _, _ = predicted(records_of(WORK, METER), tmp_path)

    for number, (time, window, table) in enumerate(samples.kept(), 1):
        end_ms = ms(60 + 300 * number)
        assert (time, window.start, window.end) == (stamp(end_ms), stamp(end_ms - 299_999), stamp(end_ms + 1))
        assert set(table["run_number"].to_pylist()) == {number}
    assert number == 25


def test_a_late_task_starts_with_the_next_window_and_a_late_reading_is_set_aside(tmp_path, caplog):
    stray = {"fragments": [(200, 1000)], "task_id": "stray"}
    late = records_of(tasks(task(at=400, **stray)), readings([405], [9000]))

    stream = stream_of(records_of(WORK, METER), EVERY_WINDOW, late={961: late})
    samples, rejected, _ = predicted(stream, tmp_path)

    expected = play(SITE, tasks(*ROWS, task(at=960, **stray)), METER, calibration="curve")
    assert_same_rows(samples.table(), expected.samples)
    assert rejected.table()["reason"].to_pylist() == ["it came after its window had closed"]
    assert "start with the next: 1 more" in caplog.text and "set aside: 1 more" in caplog.text


def test_a_record_that_comes_twice_counts_once_and_shows_in_beams_metrics(backfilled, tmp_path):
    again = records_of(WORK[:1], METER[:1])

    samples, rejected, counters = predicted(records_of(WORK, METER) + again, tmp_path)

    assert_same_rows(samples.table(), backfilled)
    assert (len(rejected.table()), counters["records_rejected"], counters["tasks_repeated"]) == (2, 2, 1)


@settings(max_examples=12)
@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(1, 8)), min_size=1, max_size=3),
    st.sets(st.integers(1, 24), max_size=3),
    st.sets(st.integers(0, 30), max_size=4),
    st.sampled_from(
        [{}, {"sample_seconds": 70}, {"sample_seconds": 420}, {"start": ms(-45), "end": ms(1000)}]
    ),
)
def test_any_small_stream_ends_where_a_backfill_does(tmp_path_factory, jobs, times, watermarks, options):
    work = tasks(*(task(at=75 * at, fragments=[(75 * length, 4000)], cores=4) for at, length in jobs))
    meter = readings([75 * time for time in sorted(times)], [250] * len(times))
    stream = stream_of(records_of(work, meter), [75 * each + 1 for each in sorted(watermarks)])

    samples, _, _ = predicted(
        stream, tmp_path_factory.mktemp("any"), SITE, Settings().with_options(**options)
    )

    assert_same_rows(samples.table(), play(SITE, work, meter, calibration="curve", **options).samples)


def test_workload_messages_break_ties_by_their_sequence(tmp_path):
    work = tasks(*(row | {"task_id": str(99 - n)} for n, row in enumerate(ROWS)))
    sent = [messages.heartbeat_message(ms(0)), *(value for *_, value in messages.task_messages(work, 1000.0))]

    samples, _, _ = predicted([WorkloadMessage.model_validate_json(each) for each in sent[::-1]], tmp_path)

    assert_same_rows(samples.table(), play(SITE, work, calibration="curve").samples)


@pytest.mark.parametrize("form", ["object", "document", "file"])
def test_the_topology_and_the_settings_may_be_files(form, tmp_path):
    (tmp_path / "site.json").write_text(json.dumps(SITE.as_written()))
    (tmp_path / "twin.yaml").write_text("inputs: {carbon: 200}\nservices: {simulator: {sample_seconds: 60}}")
    site = {"object": SITE, "document": SITE.as_written(), "file": tmp_path / "site.json"}[form]

    samples, _, _ = predicted(
        records_of(tasks(task(fragments=[(120, 1000)]))), tmp_path, site, tmp_path / "twin.yaml"
    )

    rows = samples.table().select(["power_draw", "carbon_intensity"]).to_pylist()
    assert rows == [{"power_draw": 250, "carbon_intensity": 200}] * 2


@pytest.mark.parametrize(
    ("records", "problem"),
    [
        ([{"power_draw": 1}], "not dict"),
        (records_of(WORK[:0], METER), "without any workload"),
        (records_of(WORK, readings([30 * 366 * 86_400], [400])), "limited to 20 years"),
    ],
    ids=["no record", "no workload", "a stray year"],
)
def test_what_cannot_be_played_is_refused(records, problem):
    with pytest.raises(InputError, match=problem):
        run_pipeline(
            lambda pipeline: (
                pipeline | beam.Create(records) | beam.Map(lambda each: each) | PredictPower(SITE)
            )
        )


@pytest.mark.parametrize("streamed", [False, True])
def test_node_meters_loads_and_learned_curves_give_the_samples_of_a_backfill(streamed, tmp_path):
    site = KnownSite.drawn(0, nodes=6, days=0.08)
    inputs = inputs_of(site, KINDS[0])
    settings = Settings().with_options(learned_from=backfill_of(inputs, tmp_path / "first").folder)
    changes = {"settings": settings, "learned": read_learned(settings), "loads": site.loads()}
    expected = backfill_of(inputs, tmp_path / "run", **changes).samples

    records = records_of(site.tasks, site.node_meters(), site.loads())
    source = stream_of(records, range(301, 7000, 600)) if streamed else records
    samples, _, _ = predicted(source, tmp_path, site.topology(), settings)

    assert_same_rows(samples.table(), expected, tolerance=1e-6)
    assert expected["power_model"][0] != expected["power_uncalibrated"][0]
