import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowatt.models import Arrivals, InputError, Site, SiteChange, codec
from shadowatt.models.rules import TwinSpec
from shadowatt.models.windowing.windows import WindowCloser
from support.workloads import T0, host, ms, readings, task, tasks, topology

DAY = 86_400


class Closer:
    """Takes heartbeats in seconds, and keeps its state encoded between steps as a runner does."""

    def __init__(self):
        self._state, self._sequence = codec.encode(WindowCloser(TwinSpec())), 0
        self.step(sites=[SiteChange(Site(topology()))], first_ms=ms(10))

    def step(self, heartbeat=None, **arrived):
        closer = codec.decode(self._state)
        span = closer.step(Arrivals(self._sequence, heartbeat_ms=heartbeat and ms(heartbeat), **arrived))
        self._state, self._sequence = codec.encode(closer), self._sequence + 1
        return span


def times(table, column):
    return [(time_ms - T0) / 1000 for time_ms in table[column].to_pylist()]


def test_a_window_holds_the_tasks_before_its_end_and_the_readings_up_to_it():
    closer = Closer()

    assert (
        closer.step(
            299, tasks=tasks(task(0), task(299), task(300)), readings=readings([300, 301], [1, 1])
        ).time_grid
        is None
    )
    span = closer.step(359)

    assert (span.begin_ms, span.end_ms) == (ms(0), ms(300))
    assert (times(span.tasks, "release_ms"), times(span.readings, "time_ms")) == ([0, 299], [300])


def test_one_heartbeat_closes_every_window_that_it_passes():
    span = Closer().step(1510)

    assert (span.begin_ms, span.end_ms, len(span.tasks)) == (ms(0), ms(1500), 0)


def test_a_late_task_joins_the_next_window_with_all_its_work_and_a_late_reading_is_set_aside():
    closer = Closer()
    closer.step(300)

    span = closer.step(600, tasks=tasks(task(100)), readings=readings([200], [1]))

    assert (times(span.tasks, "release_ms"), span.tasks["durations_ms"].to_pylist()) == ([300], [[60_000]])
    assert (span.counts["tasks_late"], span.counts["readings_late"], len(span.readings)) == (1, 1, 0)
    assert span.rejected["reason"].to_pylist() == ["it came after its window had closed"]


def test_many_late_tasks_bring_a_warning_and_another_when_they_have_doubled():
    closer = Closer()
    closer.step(300)

    notices = [closer.step(tasks=tasks(task(5, task_id=str(n)))).notices for n in range(1, 25)]

    assert [n for n, found in enumerate(notices, 1) if found] == [10, 20]


def test_a_repeat_counts_once_within_the_horizon_and_is_set_aside_beyond_it():
    closer, twice = Closer(), tasks(task(10))

    spans = [closer.step(heartbeat, tasks=twice) for heartbeat in (300, DAY, 2 * DAY, 3 * DAY)]

    assert [len(span.tasks) for span in spans] == [1, 0, 0, 0]
    reasons = [reason for span in spans for reason in span.rejected["reason"].to_pylist()]
    assert ["already arrived" in reason for reason in reasons] == [True, True, False]
    assert "older than the horizon" in reasons[2]


def test_a_topology_applies_from_the_next_edge_or_the_one_it_names_and_a_repeat_is_dropped():
    closer = Closer()
    closer.step(300)
    two, three = (Site(topology(host(count=count))) for count in (2, 3))
    changes = [SiteChange(two, None, "a"), SiteChange(two, None, "a"), SiteChange(three, ms(601), "b")]

    spans = closer.step(900, sites=changes), closer.step(1200)

    assert [[(change.from_ms, change.site) for change in span.sites] for span in spans] == [
        [(ms(300), two)],
        [(ms(900), three)],
    ]


def test_input_that_ends_without_a_topology_is_an_error():
    with pytest.raises(InputError, match="without a topology"):
        WindowCloser(TwinSpec()).step(Arrivals(0, first_ms=T0, final=True))


@given(
    st.lists(st.tuples(st.integers(0, 4 * 24), st.sampled_from("abc")), min_size=1, max_size=12),
    st.sets(st.integers(1, 4 * 24), max_size=5),
)
def test_how_timely_input_is_cut_into_arrivals_changes_nothing(sent, cuts):
    """Ids come again after hours or days, so some are repeats and some new tasks."""
    rows = [task(3600 * hour, task_id=name, sequence=n) for n, (hour, name) in enumerate(sorted(sent))]

    def closed(heartbeats):
        closer, spans, begin = Closer(), [], 0
        for end in [*heartbeats, 5 * DAY]:
            part = [row for row in rows if begin <= row["at"] < end]
            spans.append(closer.step(end, **({"tasks": tasks(*part)} if part else {})))
            begin = end
        return pa.concat_tables([span.tasks for span in spans]), sum(len(span.rejected) for span in spans)

    kept, set_aside = closed(sorted(3600 * hour for hour in cuts))

    assert (kept, set_aside) == closed([])
    assert len(kept) + set_aside == len(sent)
