import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["support.shown_runs", "support.small_run"]

settings.register_profile(
    "shadowatt", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("shadowatt")


def pytest_collection_modifyitems(items):
    """Slurm's tests mostly wait and Flink's take the longest, so both begin while a worker does the rest."""
    on_slurm, on_flink = (
        {item.path for item in items if name in item.fixturenames} for name in ("slurm", "flink")
    )
    items.sort(key=lambda item: (item.path not in on_slurm, item.path not in on_flink))


@pytest.fixture(scope="session")
def shared():
    """Reference data that is not part of the repository: the SURF week, OpenDC's outputs and more."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data is not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A real broker at `kafka.address`. Tests share it, so each names its topics with `topic_prefix`."""
    from support.kafka import running_broker

    with running_broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def topic_prefix():
    return f"{uuid.uuid4().hex[:8]}."


@pytest.fixture(scope="module")
def flink(tmp_path_factory):
    """A real JobManager, and a TaskManager with two slots. `flink.options` run a pipeline on them."""
    from support.flink import running_cluster

    with running_cluster(tmp_path_factory.mktemp("flink")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """A real Slurm with accounting, which this process and its children then talk to."""
    from support.cluster import running_slurm

    with running_slurm(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster
