import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt.formats.run import journal as journal_module
from shadowatt.formats.run.journal import Journal
from shadowatt.formats.storage import LocalStorage
from shadowatt.models import Arrivals, InputError
from shadowatt.models.inputs.tables import READINGS, table_of


def entry(sequence):
    readings = table_of(READINGS, time_ms=[sequence], power_w=[100.0 + sequence], averaged=False)
    return Arrivals(sequence, readings=readings, heartbeat_ms=sequence, cursor={"offsets": [sequence]})


def fill(folder, count):
    journal = Journal(str(folder))
    for sequence in range(count):
        journal.append(entry(sequence))
    return journal


class Crash(Exception):
    pass


class CrashingStorage(LocalStorage):
    """Dies before its n-th change to the disk."""

    def __init__(self, changes):
        self.changes = changes

    def write(self, path, data):
        self._count()
        super().write(path, data)

    def delete(self, path):
        self._count()
        super().delete(path)

    def _count(self):
        self.changes -= 1
        if self.changes < 0:
            raise Crash


def test_entries_come_back_from_any_sequence_and_few_files_remain(tmp_path):
    journal = fill(tmp_path, 515)

    assert len(journal) == 515
    assert len(list((tmp_path / "journal").iterdir())) == 2 + 3
    for first in (0, 255, 256, 513, 515):
        assert list(journal.read(first)) == [entry(sequence) for sequence in range(first, 515)]


def test_an_entry_appended_again_stays_as_first_written(tmp_path):
    fill(tmp_path, 2)

    Journal(str(tmp_path)).append(Arrivals(1, final=True))

    assert list(Journal(str(tmp_path)).read()) == [entry(0), entry(1)]


def test_a_gap_is_refused_when_writing_and_named_when_reading(tmp_path):
    journal = fill(tmp_path, 3)
    with pytest.raises(ValueError, match="needs entry 3"):
        journal.append(entry(4))

    sorted((tmp_path / "journal").iterdir())[1].unlink()
    with pytest.raises(InputError, match="entry 1 is missing"):
        list(journal.read())


def test_a_reader_goes_on_when_its_files_are_joined_meanwhile(tmp_path):
    journal = fill(tmp_path, 255)
    reader = Journal(str(tmp_path)).read()
    seen = [next(reader).sequence]

    journal.append(entry(255))

    assert seen + [arrivals.sequence for arrivals in reader] == list(range(256))


@settings(max_examples=30)
@given(lives=st.lists(st.integers(0, 12), max_size=6))
def test_crashes_at_any_write_lose_and_repeat_nothing(tmp_path_factory, lives):
    folder = str(tmp_path_factory.mktemp("run"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(journal_module, "ROLL_ENTRIES", 4)
        for changes in [*lives, 1000]:
            journal = Journal(folder, CrashingStorage(changes))
            try:
                for sequence in range(len(journal), 14):
                    journal.append(entry(sequence))
            except Crash:
                continue

    assert list(Journal(folder).read()) == [entry(sequence) for sequence in range(14)]


@pytest.mark.parametrize("crash_after", [0, 1, 2, None])
def test_old_entries_are_dropped_behind_a_snapshot_and_the_rest_stay_whole(
    crash_after, tmp_path, monkeypatch
):
    monkeypatch.setattr(journal_module, "ROLL_ENTRIES", 4)
    journal = Journal(str(tmp_path))
    for sequence in range(18):
        journal.append(Arrivals(sequence, cursor={"closed_ms": 10 * sequence}))

    journal.drop(before=3, closed_before_ms=1000)
    journal.drop(before=100, closed_before_ms=30)
    journal.require()
    if crash_after is not None:
        with pytest.raises(Crash):
            Journal(str(tmp_path), CrashingStorage(crash_after)).drop(before=13, closed_before_ms=1000)
        assert [each.sequence for each in journal.read(12)] == [*range(12, 18)]
    journal.drop(before=100, closed_before_ms=1000)
    Journal(str(tmp_path)).append(Arrivals(18))

    assert [each.sequence for each in journal.read(16)] == [16, 17, 18]
    assert (len(journal), journal.gaps(), len(list(tmp_path.glob("journal/*")))) == (19, [], 4)
    journal.require(16)
    with pytest.raises(InputError, match="--keep-days has dropped entries 0 to 15"):
        next(journal.read(15))
