"""A kill, a cut file or a full disk at a random moment. `benchmarks.faults` is the long form."""

import random
import shutil

import pytest

from shadowatt.formats import Run
from support.cli import shadowatt
from support.faults import assert_same_run, content_of, cut, disk_full_after, killed_after


@pytest.fixture
def command(small_site, tmp_path):
    return ["backfill", small_site, "--out", tmp_path / "run", "--scenarios", small_site / "what-if.yaml"]


@pytest.mark.parametrize("seed", range(9))
def test_a_fault_ends_in_the_undisturbed_tables_or_names_the_file(seed, command, small_run, tmp_path):
    chance, out = random.Random(seed), tmp_path / "run"
    files = len(content_of(small_run.folder))
    if replaces := chance.random() < 0.5:
        shutil.copytree(small_run.folder, out)
        command.append("--overwrite")
    fault, damaged = ("kill", "full disk", "cut")[seed % 3], None
    if fault == "full disk":
        with disk_full_after(chance.randrange(files)):
            failed = shadowatt(*command)
        assert (failed.status, f"cannot write {out}/" in failed.err, "make room" in failed.err) == (
            1,
            True,
            True,
        )
    else:
        with killed_after(chance.randrange(5, (4 if replaces else 1) * files)):
            shadowatt(*command)
        if fault == "cut":
            damaged = cut(out / chance.choice(sorted(content_of(out))), chance.random())

    again = shadowatt(*command)

    if again.status and damaged:
        assert str(damaged) in again.err
    else:
        assert again.status == 0, again.err
        assert_same_run(Run(out), small_run)


def test_a_run_whose_report_found_no_room_is_not_finished(command, small_run, tmp_path):
    with disk_full_after(1000) as synced:
        shadowatt(*command)
    shutil.rmtree(tmp_path / "run")

    with disk_full_after(len(synced) - 3):  # The metadata and its spare come last.
        assert "report.html: No space" in shadowatt(*command).err

    assert shadowatt(*command).status == 0
    assert '"finished":true' in (tmp_path / "run/report.html").read_text()
