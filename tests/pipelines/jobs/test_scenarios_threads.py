import apache_beam as beam
import pytest
from apache_beam.io.restriction_trackers import OffsetRange, OffsetRestrictionTracker

from shadowatt.config.settings import Settings
from shadowatt.formats.run.writer import create_run
from shadowatt.models import Arrivals, Site, SiteChange, codec
from shadowatt.models.inputs.scenario import Scenario, ScenarioSpec
from shadowatt.models.inputs.tables import rows_between
from shadowatt.models.outputs import results
from shadowatt.pipelines.runners.runner import run_pipeline
from shadowatt.transforms._runtime import side_by_side
from shadowatt.transforms.twin import RunTwin, SiteRun
from support.joulie import node
from support.workloads import T0, assert_same_tables, ms, play, task, tasks

SPANS = 6


class Spans(beam.RestrictionProvider):
    def initial_restriction(self, element):
        return OffsetRange(0, SPANS)

    def create_tracker(self, restriction):
        return OffsetRestrictionTracker(restriction)

    def restriction_size(self, element, restriction):
        return restriction.size()


TRACKER = beam.DoFn.RestrictionParam(Spans())


class TwoABundle(beam.DoFn):
    def process(self, encoded, tracker=TRACKER):
        first = tracker.current_restriction().start
        for sequence in (first, first + 1):
            if not tracker.try_claim(sequence):
                return
            yield "site", codec.decode(encoded)[sequence]
        if first + 2 < SPANS:
            tracker.defer_remainder()


class TwoABundleForEver(TwoABundle):
    @beam.DoFn.unbounded_per_element()
    def process(self, encoded, tracker=TRACKER):
        yield from super().process(encoded, tracker)


@pytest.mark.parametrize("source", [TwoABundle, TwoABundleForEver])
def test_scenarios_in_threads_keep_their_state_from_bundle_to_bundle(source, tmp_path, monkeypatch):
    monkeypatch.setattr(side_by_side, "_LONG_SPAN_BYTES", 0)
    site = node(count=2)
    work = tasks(*(task(at=70 * n, fragments=[(400, 7000), (90, 2000)], cores=8) for n in range(25)))
    asked = [
        Scenario(ScenarioSpec(name=f"c{w}", set={"frequencyControl.capWatts": w})) for w in (200, 250, 300)
    ]
    spans = [
        Arrivals(
            n,
            rows_between(work, "release_ms", ms(300 * n), ms(300 * n + 300)),
            heartbeat_ms=ms(300 * n + 300),
            final=n == SPANS - 1,
            **({} if n else {"sites": [SiteChange(Site(site))], "scenarios": asked, "first_ms": T0}),
        )
        for n in range(SPANS)
    ]
    settings = Settings().with_options(calibration="off")
    run = create_run(str(tmp_path), settings, {})

    run_pipeline(
        lambda pipeline: (
            pipeline
            | beam.Create([codec.encode(spans)])
            | beam.ParDo(source()).with_output_types(tuple[str, Arrivals])
            | RunTwin({"site": SiteRun(run.folder, settings)})
        )
    )

    expected = play(site, work, scenarios=asked).branches
    assert len(expected) == 4
    for folder, played in expected.items():
        assert_same_tables(run.branch(folder), played, results.SCENARIO_TABLES)
