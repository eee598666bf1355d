"""A stream that version 0.1.0 left unfinished resumes. See `tests/test_format_1.py`."""

import gzip
import json
import shutil
import subprocess
import sys
from unittest import mock

import pyarrow.parquet as pq
import pytest
from kafka import KafkaProducer

from shadowatt.config import Settings
from shadowatt.config.kafka import ROLES
from shadowatt.formats import Run
from shadowatt.formats.run.journal import Journal
from shadowatt.live.kafka.broker import Broker, find_topics
from shadowatt.models import Arrivals
from shadowatt.models.migrations import FORMAT_VERSION
from shadowatt.models.outputs import results
from support.cli import COMMAND
from support.format_1 import STORED, assert_holds
from support.kafka import running_broker
from support.manual import ROOT
from support.workloads import assert_same_rows

# Edits to the source: a task gains a column, and a stored class gets another name.
LATER_VERSION = [
    ("inputs/tables.py", '("task_id", pa.string()),', '("task_id", pa.string()), ("colour", pa.string()),'),
    ("calibration/prediction/correction.py", "import stored", "import stored_as"),
    (
        "calibration/prediction/correction.py",
        "@stored\n@dataclass\nclass Corrector",
        '@stored_as("Corrector")\n@dataclass\nclass Trim',
    ),
    ("calibration/prediction/predictor.py", "Corrector", "Trim"),
    ("migrations.py", f"FORMAT_VERSION = {FORMAT_VERSION}", f"FORMAT_VERSION = {FORMAT_VERSION + 1}"),
]
# These would have every kernel compiled anew: a record gains a field, and an array a row.
LATER_KERNELS = [
    ("simulator/layout.py", "\nTASK = record_type(", '\nTASK = record_type(colour="i8",'),
    ("calibration/prediction/interval.py", "np.arange(10)", "np.arange(11)"),
    (
        "migrations.py",
        "Migration]] = {",
        f"Migration]] = {{ {FORMAT_VERSION}: {{'IntervalEstimator': "
        "lambda old: old | {'counts': np.insert(old['counts'], -1, 0, axis=0)}},",
    ),
]


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STORED, tmp_path / "copy")


def move_to(address, folder):
    """Restores the topics, and tells the run their new ids, since it refuses a topic that was made anew."""
    broker, topics = Broker(address), {role: Settings().kafka.topic(role) for role in ROLES}
    broker.create_topics(topics.values())
    producer = KafkaProducer(bootstrap_servers=address)
    for role, messages in json.loads(gzip.decompress((STORED / "topics.json.gz").read_bytes())).items():
        for value, headers in messages:
            producer.send(topics[role].name, value.encode(), b"key", [(k, v.encode()) for k, v in headers])
    producer.close()
    admin = broker.admin()
    found = find_topics(admin, [topic.name for topic in topics.values()])
    admin.close()
    journal = Journal(str(folder))
    (last,) = journal.read(len(journal) - 1)
    lanes = [lane | {"topic_id": found[topics[lane["role"]].name].topic_id} for lane in last.cursor["lanes"]]
    journal.append(Arrivals(last.sequence + 1, cursor=last.cursor | {"lanes": lanes}))


def edited(edits, code):
    return [sys.executable, "-P", ROOT / "tests/support/edited.py", json.dumps(edits), code]


def resume(copy, tmp_path, command=COMMAND):
    out, flags = copy / "interrupted", ["--scenarios", copy / "scenarios.yaml", "--carbon", "300"]
    for early in sorted((out / "journal").glob("*.entries"))[:4]:  # Only the snapshot now knows these.
        early.unlink()
    with running_broker(tmp_path) as broker:
        move_to(broker.address, out)
        flags += ["--bootstrap-servers", broker.address, "--out", out, "--exit-at-end"]
        done = subprocess.run([*command, "stream", *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return out


def test_the_stream_goes_on_to_the_rows_of_the_finished_run(copy, tmp_path):
    out = resume(copy, tmp_path)

    assert_like_the_finished_run(out)
    assert Run(out).metadata["format_version"] == FORMAT_VERSION
    # A plain Parquet reader takes the columns from the first segment, which format 1 wrote.
    assert pq.read_schema(min((out / results.COMPARED_READINGS).glob("*.parquet"))).names[-1] == "stuck"


def test_so_it_does_in_a_later_version_with_a_new_column_and_another_name(copy, tmp_path):
    out = resume(copy, tmp_path, edited(LATER_VERSION, "from shadowatt.pipelines.__main__ import run; run()"))

    metadata = json.loads((out / "metadata.json").read_text())
    assert metadata["format_version"] == FORMAT_VERSION + 1
    with mock.patch("shadowatt.formats.run.reader.FORMAT_VERSION", FORMAT_VERSION + 1):
        assert_like_the_finished_run(out)


def test_its_snapshot_loads_in_a_later_version_with_a_new_field_and_a_longer_array():
    code = f"""
import gc
from shadowatt.formats.run.snapshots import Snapshots
from shadowatt.models.calibration.prediction.interval import IntervalEstimator
from shadowatt.transforms import RunTwin
twin = Snapshots("{STORED}/interrupted").load(7, "twin")
parts = [getattr(each, "__dict__", {{}}) for each in gc.get_objects() if "simulator" in str(type(each))]
arrays = [value for part in parts for value in part.values() if hasattr(value, "dtype")]
print(any("colour" in (array.dtype.names or ()) for array in arrays))
print(*{{len(each.counts) for each in gc.get_objects() if type(each) is IntervalEstimator}})
"""
    done = subprocess.run(edited([*LATER_VERSION, *LATER_KERNELS], code), capture_output=True, text=True)

    assert done.stdout.split() == ["True", "13"], done.stderr


def assert_like_the_finished_run(out):
    run, finished = Run(out), Run(STORED / "finished")
    assert_holds(run, "interrupted")
    exact = ["timestamp", "run_number", "power_uncalibrated"]
    assert_same_rows(run.samples.select(exact), finished.samples.select(exact))
    assert_same_rows(run.tasks, finished.tasks, ignore=["energy_usage"])
    # A later version may calibrate better. One that lost what was learned would be over 10 % off.
    for resumed, whole in [(run, finished), (run.scenario("cap-300"), finished.scenario("cap-300"))]:
        watts, expected = (each.samples["power_draw"].to_numpy()[:360] for each in (resumed, whole))
        assert watts == pytest.approx(expected, rel=0.01)
