"""The package: only what needs a heavy library pays for it, and Beam can build it."""

import importlib
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.stager import Stager

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ["config", "dashboard", "formats", "live", "models", "pipelines", "transforms"]
RELEASED = {
    "config": "Settings",
    "dashboard": "Access create_app write_report",
    "formats": "Inputs Run load_inputs load_settings",
    "models": "Arrivals CarbonTrace Cluster Consumption Control Cpu Fragment FrequencyControl Host "
    "InputError Memory PowerModel PowerSource Scenario ScenarioSpec Site SiteChange Task "
    "Topology TopologyMessage WorkloadMessage",
    "pipelines": "archive backfill backfill_sites complete_run demo prepare_run replay run_pipeline "
    "stream stream_sites",
    "transforms": "CloseWindows CompareMape PublishKafka ReadFiles ReadKafka RunTwin Simulate "
    "SimulateScenarios SiteRun WriteParquet",
    "formats.run": "Run",
    "formats.live.broker": "Broker",
    "formats.live.live_site": "LiveSite",
    "formats.live.status": "StopRequest",
}


@pytest.mark.parametrize("module", RELEASED)
def test_every_name_of_the_first_release_can_be_imported(module):
    package = importlib.import_module(f"shadowatt.{module}")
    assert all(callable(getattr(package, name)) for name in RELEASED[module].split())


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_public_name_exists(folder):
    package = importlib.import_module(f"shadowatt.{folder}")
    assert all(callable(getattr(package, name)) for name in package.__all__)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from shadowatt.pipelines.cli import create_app; create_app()", "apache_beam numba numpy pyarrow"),
        ("import shadowatt.dashboard.app, shadowatt.dashboard.report", "apache_beam numba"),
        ("import shadowatt.formats.inputs.load", "apache_beam numba"),
    ],
)
def test_light_commands_stay_light(code, unwanted):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not set(unwanted.split()) & set(loaded.split())


def test_no_folder_is_importable_by_its_plain_name(tmp_path):
    script = f"from importlib.util import find_spec; print([n for n in {FOLDERS} if find_spec(n)])"
    found = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert found.stdout == "[]\n"


def test_beam_builds_every_file_of_the_product_from_setup_py(tmp_path):
    source = tmp_path / "source"  # The build writes beside setup.py.
    for package in FOLDERS:
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    product = {file.relative_to(source).as_posix() for file in source.rglob("*") if file.is_file()}
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)

    options = PipelineOptions([f"--setup_file={source}/setup.py", "--sdk_location=container"])
    Stager.create_job_resources(options, str(tmp_path), log_submission_env_dependencies=False)

    (staged,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(staged) as archive:
        assert product - {name.partition("/")[2] for name in archive.getnames()} == set()
