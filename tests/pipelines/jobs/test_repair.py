"""`shadowatt repair`."""

import shutil

import pytest

from shadowatt.formats import Run
from shadowatt.pipelines import archive, repair
from support.cli import shadowatt
from support.faults import assert_same_run, content_of, cut, flip
from support.format_1 import STORED

SAMPLES = "simulator/agg_results.parquet/000000000000.parquet"


@pytest.mark.parametrize(
    "path", ["metadata.json", "config.yaml", ".spare/config.yaml", "summary.json", "report.html"]
)
def test_what_is_no_table_comes_back_as_it_was(path, run_copy):
    shadowatt("report", run_copy)  # The page has its folder's name.
    before = content_of(run_copy)
    cut(run_copy / path)

    assert repair(run_copy) == [path]

    assert content_of(run_copy) == before


def test_rows_are_made_anew_with_the_settings_of_the_run(small_run, run_copy):
    archive(run_copy, 10)
    (run_copy / "simulator/notes.txt").write_text("mine")
    paths, config = content_of(run_copy).keys(), run_copy / "config.yaml"
    config.write_text(config.read_text().replace("sample_seconds: 30", "sample_seconds: 60"))
    flip(run_copy / SAMPLES, 500)
    refused = shadowatt("report", run_copy)

    result = shadowatt("repair", run_copy)

    assert (refused.status, f"{SAMPLES} is cut or corrupt; mend" in refused.err) == (2, True)
    assert result.out == f"Mended    {SAMPLES}\n{run_copy} is whole.\n"
    assert_same_run(Run(run_copy), small_run)
    assert (content_of(run_copy).keys(), Run(run_copy).summary) == (paths, small_run.summary)


def test_metadata_that_is_gone_comes_back(small_run, run_copy):
    (run_copy / "metadata.json").unlink()
    assert "shadowatt repair" in shadowatt("report", run_copy).err

    repair(run_copy)

    assert Run(run_copy).metadata == small_run.metadata


@pytest.mark.parametrize("kind", ["finished", "interrupted"])
def test_a_folder_of_format_1_gets_its_rows_anew(kind, tmp_path):
    folder, exact = shutil.copytree(STORED / kind, tmp_path / "run"), ["timestamp", "power_uncalibrated"]
    cut(folder / SAMPLES)

    assert repair(folder) == [SAMPLES]

    run, stored = Run(folder), Run(STORED / kind)
    assert run.samples.select(exact)[: len(stored.samples)] == stored.samples.select(exact)
    assert (run.metadata["finished"], run.scenario_names) == (kind == "finished", ["cap-300"])


def test_a_damaged_journal_is_named_with_the_remedy_and_nothing_is_removed(small_site, run_copy):
    entries = cut(next((run_copy / "journal").iterdir()))
    cut(run_copy / SAMPLES)
    before = content_of(run_copy)

    for command in (["repair"], ["archive", "--window", 3]):
        result = shadowatt(*command, run_copy)
        assert (result.status, f"{entries} is cut or corrupt; restore it" in result.err) == (2, True)

    assert content_of(run_copy) == before


def test_damaged_metadata_without_a_spare_is_named_and_overwrite_replaces_the_run(small_site, tmp_path):
    folder = shutil.copytree(STORED / "finished", tmp_path / "run")
    metadata = cut(folder / "metadata.json")

    for command in (["repair"], ["report"], ["backfill", small_site, "--out"]):
        result = shadowatt(*command, folder)
        assert (result.status, f"{metadata} is cut or corrupt; restore it" in result.err) == (2, True)

    assert shadowatt("backfill", small_site, "--out", folder, "--overwrite").status == 0


def test_a_folder_that_is_no_runs_is_left_alone(tmp_path):
    assert "is not a run folder" in shadowatt("repair", tmp_path).err
    assert list(tmp_path.iterdir()) == []
