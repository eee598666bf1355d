from dataclasses import dataclass

import apache_beam as beam
from apache_beam.testing.util import assert_that, equal_to
from hypothesis import given
from hypothesis import strategies as st

from shadowatt.models.codec import stored
from shadowatt.pipelines import run_pipeline
from shadowatt.transforms._runtime.in_order import InOrder, SiteRun


@stored
@dataclass
class Numbered:
    sequence: int
    snapshot: bool = False


class Recall(InOrder):
    """Gives all the sequences that its key has taken so far."""

    def begin(self, run):
        return []

    def take(self, key, run, state, element):
        state.append(element.sequence)
        yield key, tuple(state)


def expect(run, elements, outputs):
    def build(pipeline):
        keyed = pipeline | beam.Create(elements, reshuffle=False).with_output_types(tuple[str, Numbered])
        assert_that(keyed | beam.ParDo(Recall({"a": run, "b": run}, "recall")), equal_to(outputs))

    run_pipeline(build)


def test_each_key_has_its_own_order(tmp_path):
    elements = [("a", Numbered(1)), ("b", Numbered(0)), ("a", Numbered(0)), ("b", Numbered(2))]

    expect(SiteRun(str(tmp_path)), elements, [("a", (0,)), ("a", (0, 1)), ("b", (0,))])


def test_a_step_goes_on_from_its_snapshot(tmp_path):
    elements = [("a", Numbered(0)), ("a", Numbered(1, snapshot=True)), ("a", Numbered(2))]
    expect(SiteRun(str(tmp_path)), elements, [("a", (0,)), ("a", (0, 1)), ("a", (0, 1, 2))])

    expect(SiteRun(str(tmp_path), resume_from=1), elements, [("a", (0, 1, 2))])


@given(st.permutations([*range(6), 0, 2, 2, 5]))
def test_any_order_with_repeats_is_taken_once_and_in_order(sequences):
    step = Recall({"a": SiteRun("unused")}, "recall")
    position = step.first_position("a", Numbered(sequences[0]))

    outputs = [output for sequence in sequences for output in step.advance(position, "a", Numbered(sequence))]

    assert [taken[-1] for _, taken in outputs] == list(range(6))
    assert position.early == []
