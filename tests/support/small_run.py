"""A finished run of two hours with one scenario, for tests that damage or replace copies of it."""

import shutil

import pytest

from shadowatt.pipelines import backfill

from .live import synthetic_site, write_config


@pytest.fixture(scope="session")
def small_site(tmp_path_factory):
    site = synthetic_site(tmp_path_factory.mktemp("small-site"), days=2 / 24)
    write_config(site / "what-if.yaml", scenarios=[{"name": "fewer", "scale": {"count": 0.5}}])
    return site


@pytest.fixture(scope="session")
def small_run(small_site, tmp_path_factory):
    return backfill(small_site, tmp_path_factory.mktemp("small-run"), scenarios=small_site / "what-if.yaml")


@pytest.fixture
def run_copy(small_run, tmp_path):
    return shutil.copytree(small_run.folder, tmp_path / "run")
