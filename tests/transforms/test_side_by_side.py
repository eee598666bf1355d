import threading
from dataclasses import replace

import apache_beam as beam
from apache_beam.runners.worker import bundle_processor
from apache_beam.testing.util import assert_that, equal_to

from shadowatt.models.inputs.tables import REJECTED
from shadowatt.models.windowing.windows import Span
from shadowatt.pipelines import run_pipeline
from shadowatt.transforms._runtime import side_by_side
from shadowatt.transforms._runtime.in_order import InOrder, SiteRun

SHORT = Span(0, False, REJECTED.empty_table(), {})
LONG = replace(SHORT, final=True)
RUNS = dict.fromkeys("ab", SiteRun("unused"))


class Count(InOrder):
    def begin(self, run):
        return []

    def take(self, key, run, state, element):
        state.append(element.sequence)
        yield key, len(state)


class Meet(Count):
    def take(self, key, run, state, element):
        from shadowatt.transforms._runtime.side_by_side import both

        both.wait(60)
        yield from super().take(key, run, state, element)


def expect(step, keyed, outputs):
    """Each element is stamped with its place in `keyed`."""

    def build(pipeline):
        stamped = beam.MapTuple(lambda place, element: beam.window.TimestampedValue(element, place))
        counts = (
            pipeline
            | beam.Create(enumerate(keyed), reshuffle=False)
            | stamped.with_output_types(tuple[str, Span])
            | side_by_side.SideBySide(step, lambda span: span, tuple[str, int])
            | beam.Map(lambda counted, time=beam.DoFn.TimestampParam: (*counted, int(time)))
        )
        assert_that(counts, equal_to(outputs))

    run_pipeline(build)


def test_long_spans_of_two_keys_are_under_way_at_once(monkeypatch):
    monkeypatch.setattr(side_by_side, "THREADS", 2)
    monkeypatch.setattr(side_by_side, "both", threading.Barrier(2), raising=False)

    expect(Meet(RUNS, "meet"), [("a", LONG), ("b", LONG)], [("a", 1, 0), ("b", 1, 1)])


def test_each_key_keeps_its_state_and_timestamps_and_only_the_current_keys_state_is_written(monkeypatch):
    context, cell = bundle_processor.FnApiUserStateContext, bundle_processor.ReadModifyWriteRuntimeState
    get_state, write, handed, own = context.get_state, cell.write, [], []
    monkeypatch.setattr(context, "get_state", lambda *given: handed.append(get_state(*given)) or handed[-1])
    monkeypatch.setattr(
        cell, "write", lambda self, value: own.append(self is handed[-1]) or write(self, value)
    )
    keyed = [("a", LONG), ("b", LONG), ("a", replace(LONG, sequence=1)), ("b", replace(SHORT, sequence=1))]

    expect(Count(RUNS, "count"), keyed, [("a", 1, 0), ("b", 1, 1), ("a", 2, 2), ("b", 2, 3)])

    assert own == [True, True]
