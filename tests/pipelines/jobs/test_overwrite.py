"""`--overwrite` removes only what a run wrote, and only for a run that has succeeded."""

import shutil

import pytest

from shadowatt.formats import Run
from shadowatt.formats.run.contents import own_files
from shadowatt.formats.run.holding import holding
from shadowatt.formats.storage import LOCAL
from shadowatt.models import InputError
from shadowatt.pipelines import archive, backfill, prepare_run
from shadowatt.pipelines.jobs import archive as archive_job
from shadowatt.transforms._runtime.storage import BeamStorage
from support.bucket import OBJECTS, upload
from support.cli import shadowatt
from support.faults import content_of, disk_full_after
from support.format_1 import STORED

MINE = [
    "scenarios/mine.yaml",
    "scenarios/big/topology.json",
    "scenarios/fewer/simulator/plot.png",
    "simulator/notes.txt",
    "simulator/agg_results.parquet/_notes",
    "simulator/opendc/run_10/opendc-output/host.parquet",
    "journal/diary.entries",
    "state/2024/census.csv",
]


def add_users_files(folder, storage=LOCAL):
    for path in MINE:
        storage.write(f"{folder}/{path}", b"mine")


def test_all_that_a_run_writes_is_known_as_its_own(small_site, tmp_path):
    backfill(small_site, tmp_path, scenarios=small_site / "what-if.yaml", hosts_table=True, archive_every=20)

    assert any(path.startswith("simulator/opendc/") for path in content_of(tmp_path))
    assert own_files(str(tmp_path), LOCAL).keys() == content_of(tmp_path).keys()


@pytest.mark.parametrize("old", ["today's", "unfinished", "finished", "interrupted"])
def test_the_users_files_and_the_runs_own_inputs_stay_and_nothing_else(old, small_site, small_run, tmp_path):
    out = shutil.copytree(STORED / old if (STORED / old).exists() else small_run.folder, tmp_path / "run")
    if old == "unfinished":
        (out / "metadata.json").write_text(
            (out / "metadata.json").read_text().replace('"finished": true', '"finished": false')
        )
    site = shutil.copytree(small_site, out / "simulator" / "site")
    add_users_files(out)

    run = backfill(site, out, overwrite=True)

    others = {path for path in content_of(out) if not path.startswith("simulator/site/")} - set(MINE)
    assert others == {
        path for path in content_of(small_run.folder) if not path.startswith(("scenarios", "references"))
    }
    assert (content_of(site), {content_of(out)[path] for path in MINE}) == (content_of(small_site), {b"mine"})
    assert (run.scenario_names, run.samples, (out / "references").exists()) == ([], small_run.samples, False)
    assert "<title>run " in (out / "report.html").read_text()


def test_the_same_on_object_storage(small_site, small_run, monkeypatch):
    monkeypatch.setattr("shadowatt.formats.run.lease.RENEW_SECONDS", 0.2)
    out, site = "bucket://runs/replaced", upload(small_site, "bucket://runs/replaced/simulator/site")
    OBJECTS.update({f"{out}/{path}": data for path, data in content_of(small_run.folder).items()})
    add_users_files(out, BeamStorage())
    before = content_of(out)
    with pytest.raises(InputError, match="NoSuchRunner"):
        backfill(site, out, overwrite=True, beam_options=["--runner=NoSuchRunner"])
    assert content_of(out) == before

    run = backfill(site, out, overwrite=True, sample_seconds=60)

    assert (run.scenario_names, len(run.samples) < len(small_run.samples)) == ([], True)
    assert {content_of(out)[path] for path in MINE} == {b"mine"}


def test_a_scenario_does_not_replace_the_users_topology_of_its_name(small_site, run_copy, tmp_path):
    add_users_files(run_copy)
    (tmp_path / "big.yaml").write_text("scenarios: [{name: big, topology: run/scenarios/big/topology.json}]")
    shutil.copy(small_site / "topology.json", run_copy / "scenarios/big")

    with pytest.raises(InputError, match=r"would replace your .*scenarios/big/topology\.json"):
        backfill(small_site, run_copy, overwrite=True, scenarios=tmp_path / "big.yaml")


def test_a_run_that_is_refused_or_fails_leaves_the_old_one_whole(small_site, run_copy):
    before, flags = content_of(run_copy), ["--out", run_copy, "--overwrite"]

    refused = shadowatt("backfill", small_site, *flags, "--", "--runner=NoSuchRunner")
    with disk_full_after(25):
        failed = shadowatt("backfill", small_site, *flags)
    with disk_full_after(3), pytest.raises(OSError, match="make room"):
        prepare_run(small_site, run_copy, overwrite=True)
    with disk_full_after(8):
        demo = shadowatt("demo", *flags)

    assert (refused.status, failed.status, demo.status) == (2, 1, 1)
    assert failed.err.endswith("No space left on device; make room, and give the same command again\n")
    assert {path: data for path, data in content_of(run_copy).items() if "synthetic" not in path} == before


def test_no_other_writer_comes_into_a_folder_that_is_held(small_site, run_copy, tmp_path):
    before, other = content_of(run_copy), shutil.copytree(small_site, tmp_path / "sites" / "run")
    with holding([str(run_copy)], LOCAL):
        for command in (
            ["backfill", small_site, "--out", run_copy, "--overwrite"],
            ["backfill", small_site, other, "--out", tmp_path, "--overwrite"],
            ["demo", "--out", run_copy, "--overwrite"],
            ["repair", run_copy],
        ):
            result = shadowatt(*command)
            assert (result.status, f"{run_copy} is in use" in result.err) == (2, True), command
        assert content_of(run_copy) == before
        assert shadowatt("archive", run_copy, "--window", 10).status == 0


def test_an_archive_of_a_run_that_was_replaced_meanwhile_is_not_left_in_the_new_one(
    small_site, run_copy, monkeypatch
):
    write = archive_job.write_archive

    def write_late(*arguments):
        backfill(small_site, run_copy, overwrite=True, sample_seconds=60)
        return write(*arguments)

    monkeypatch.setattr(archive_job, "write_archive", write_late)

    with pytest.raises(InputError, match="replaced by another run"):
        archive(run_copy, 10)
    assert not (run_copy / "simulator/opendc").exists()
    assert Run(run_copy).metadata["finished"]


def test_an_archive_goes_on_once_there_is_room(run_copy):
    with disk_full_after(2):
        failed = shadowatt("archive", run_copy, "--window", 10)

    assert (failed.status, "make room" in failed.err) == (1, True)
    assert archive(run_copy, 10).metadata["run_number"] == 10
