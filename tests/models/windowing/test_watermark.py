from hypothesis import given
from hypothesis import strategies as st

from shadowatt.models.rules import TwinSpec
from shadowatt.models.units import HOUR_MS
from shadowatt.models.windowing.watermark import SIBLING_SECONDS, Patience, Progress, Watermark
from support.workloads import ms

SILENCE, GRACE = 10, 20


def watermark(heartbeats, readings):
    """Each partition's latest time, or None for one never written."""
    mark = Watermark(TwinSpec(), Patience(SILENCE, GRACE, HOUR_MS))
    mark.saw_workload(ms(0))
    for parts, times in ((mark.workload, heartbeats), (mark.meter, readings)):
        for number, time in enumerate(times):
            parts[number] = Progress()
            if time is not None:
                parts[number].saw(ms(time), promise=True)
    return mark


def test_it_is_the_least_over_partitions_and_the_meter():
    assert watermark([700, 650], [900]).closing_value(now=0) == ms(650)
    assert watermark([700, 650], [310]).closing_value(now=0) == ms(310)


def test_nothing_is_due_before_a_heartbeat_reaches_the_windows_end():
    mark = watermark([299], [900])

    assert (mark.is_due(), mark.closing_value(now=0), mark.closing_value(now=1e6)) == (False, None, None)


def test_a_silent_partition_is_waited_for_once():
    mark = watermark([300, None], [900])
    assert [mark.closing_value(now) for now in (0, SILENCE - 1, SILENCE)] == [None, None, ms(300)]

    mark.closed_ms = ms(300)
    mark.workload[0].saw(ms(600), promise=True)
    assert mark.closing_value(SILENCE) == ms(600)


def test_a_dead_meter_costs_one_grace_and_earns_another_when_it_is_back():
    mark = watermark([300], [None])
    assert [mark.closing_value(now) for now in (0, GRACE - 1, GRACE)] == [None, None, ms(300)]

    mark.closed_ms = ms(300)
    mark.meter[0].saw(ms(330), promise=True)
    mark.workload[0].saw(ms(600), promise=True)
    assert [mark.closing_value(now) for now in (100, 100 + GRACE)] == [None, ms(600)]


def test_an_unused_partition_of_the_meter_is_hardly_waited_for():
    mark = watermark([300], [300, None])

    assert [mark.closing_value(now) for now in (0, SIBLING_SECONDS)] == [None, ms(300)]


def test_the_brokers_absence_counts_against_no_sender():
    mark = watermark([300], [None])
    mark.closing_value(now=0)
    mark.wait_afresh()

    assert [mark.closing_value(now) for now in (1000, 1000 + GRACE)] == [None, ms(300)]


def test_the_input_ends_when_each_partition_has_ended_or_stays_silent():
    mark = watermark([300, 300], [300])
    assert not mark.has_ended(now=0)

    mark.workload[0].ended, mark.workload[1].behind = True, True
    assert [mark.has_ended(now) for now in (0, SILENCE)] == [False, False]
    mark.workload[1].behind = False
    assert mark.has_ended(SILENCE)


@given(
    st.lists(st.integers(0, 3000), min_size=1, max_size=3),
    st.lists(st.integers(0, 3000), min_size=1, max_size=3),
)
def test_it_never_passes_a_partition_that_has_messages_unread(heartbeats, readings):
    mark = watermark(heartbeats, readings)
    for part in (*mark.workload.values(), *mark.meter.values()):
        part.behind = True
    least = min(heartbeats + readings)

    assert {mark.closing_value(now) for now in (0, 1e6)} == {ms(least) if least >= 300 else None}
