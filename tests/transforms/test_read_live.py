"""A source that is not Kafka gets the same windows, journal and recovery."""

from dataclasses import dataclass
from types import SimpleNamespace

from shadowatt.config import Settings
from shadowatt.formats.run.journal import Journal
from shadowatt.formats.run.status import read_status
from shadowatt.formats.run.writer import create_run
from shadowatt.formats.storage import LOCAL
from shadowatt.live import LiveSite, Unreachable
from shadowatt.live.shard import Shard
from shadowatt.models import Site
from shadowatt.pipelines import run_pipeline
from shadowatt.transforms import ReadLive, RunTwin, SiteRun
from support.live import encoded, end_marker, heartbeat, reading, task_message
from support.workloads import assert_same_tables, ms, play, readings, task, tasks, topology

SETTINGS = Settings()
METER = range(30, 901, 30)
LOGS = {
    "workload": [task_message(1, at=0, seconds=500), *map(heartbeat, range(0, 901, 300)), end_marker(900)],
    "power": [reading(at, 160) for at in METER],
}


@dataclass
class InMemory:
    """Lists of messages by role, of which a poll gives one each."""

    logs: dict
    is_away: bool = False

    def connect(self, intakes):
        (self.intake,) = intakes
        return self

    def survey(self, intakes):
        if self.is_away:
            raise Unreachable("it is away")
        for intake in intakes:
            for role, log in self.logs.items():
                (intake.cursors.get((role, 0)) or intake.add_new_cursor(role, 0, 0)).end = len(log)

    def poll(self):
        for (role, _), cursor in self.intake.cursors.items():
            for message in self.logs[role][cursor.offset :][:1]:
                record = SimpleNamespace(
                    offset=cursor.offset, timestamp=0, value=encoded(message), headers=[]
                )
                self.intake.take(cursor, record)

    def close(self):
        self.intake = None


def site_in(folder):
    return LiveSite("site", str(folder), site=Site(topology()))


def test_a_source_in_memory_goes_on_after_a_stop_and_gives_the_rows_of_a_backfill(tmp_path):
    run = create_run(str(tmp_path), SETTINGS, {})
    first = Shard([site_in(tmp_path)], InMemory(LOGS), SETTINGS, LOCAL)
    for _ in range(4):
        list(first.step())
    list(first.stop())
    assert sum(len(entry.readings) for entry in Journal(run.folder).read()) == 3

    source = ReadLive([site_in(tmp_path)], InMemory(LOGS), SETTINGS, run.folder, exit_at_end=True)
    run_pipeline(lambda pipeline: pipeline | source | RunTwin({"site": SiteRun(run.folder, SETTINGS)}))

    work, meter = tasks(task(fragments=[(500, 1000)], task_id="1")), readings(METER, [160] * len(METER))
    assert_same_tables(run, play(topology(), work, meter, calibration="curve"))


def test_no_window_closes_while_the_source_is_away(tmp_path):
    source = InMemory({"workload": [heartbeat(0), heartbeat(300)]})
    shard = Shard([site_in(tmp_path)], source, Settings(kafka={"reading_grace_seconds": 0}), LOCAL)
    list(shard.step()), list(shard.step())

    source.is_away = True
    assert list(shard.step()) == list(shard.step()) == []

    source.is_away = False
    assert [arrivals.heartbeat_ms for _, arrivals in shard.step()] == [ms(300)]


def test_the_status_says_that_the_source_is_away(tmp_path):
    list(Shard([site_in(tmp_path)], InMemory({}, is_away=True), SETTINGS, LOCAL).step())

    assert read_status(str(tmp_path)).state == "broker_unreachable"
