"""A stream whose run folder and inputs are on object storage."""

from shadowatt.formats.run.status import read_status
from shadowatt.pipelines import backfill, replay, stream
from shadowatt.transforms._runtime.storage import BeamStorage
from support.bucket import upload
from support.live import following, synthetic_site
from support.workloads import assert_same_tables


def test_a_stream_reads_writes_and_resumes_there(kafka, topic_prefix, tmp_path):
    site = synthetic_site(tmp_path / "site", days=0.1)
    out, inputs = "bucket://runs/stream", upload(site, "bucket://inputs/streamed")
    options = {
        "topic_prefix": topic_prefix,
        "topology": f"{inputs}/topology.json",
        "carbon": f"{inputs}/carbon.parquet",
    }
    with following(kafka.address, out, **options) as live:
        live.wait_for(lambda: (status := read_status(out, BeamStorage())) and status.sequence == 0)
    replay(inputs, kafka.address, topic_prefix=topic_prefix, speed_factor=-1)

    run = stream(kafka.address, out, exit_at_end=True, **options)

    assert_same_tables(run, backfill(site, tmp_path / "run"))
