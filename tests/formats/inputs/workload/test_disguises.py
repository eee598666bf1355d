"""Any mix of the ways in which a real log differs from a clean one gives the clean log's work."""

import io
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt.formats.inputs.extent import Extent
from support.readers import Files, mentions, sacct
from support.slurm_logs import DAY, HOUR, clock, job, length

# A start, a length and a load in sixteenths. The first job spans the others.
RUNS = st.lists(
    st.tuples(st.integers(1, 9 * HOUR), st.integers(60, 2 * HOUR), st.integers(1, 16)), min_size=2, max_size=5
)
NEVER = {"Start": "Unknown", "End": "Unknown", "Elapsed": "00:00:00", "State": "PENDING"}


def resized(rows, runs):
    start = runs[1][0]
    first = job(start, 30, load=0, JobID=2, State="RESIZING")
    return [rows[0], first, rows[1] | {"Submit": clock(start + 30)}, *rows[2:]]


def suspended(rows, runs):
    start, seconds, _ = runs[2]
    return [row | {"End": clock(start + seconds + 600)} if row["JobID"] == 3 else row for row in rows]


ROW_DISGUISES = [
    resized,
    suspended,
    lambda rows, _: [*rows, job(-40 * DAY, 0, JobID=90) | NEVER, job(40 * DAY, 0, JobID=91) | NEVER],
    lambda rows, _: [*rows, job(-900 * DAY, 901 * DAY, JobID=92, End="Unknown", State="RUNNING")],
    lambda rows, _: [*rows, job(0, HOUR, 99_999_999, 0, JobID=93)],
    lambda rows, _: [*rows, job(0, HOUR, JobID="1.batch", Partition=""), job(0, HOUR, JobID=1, Partition="")],
    lambda rows, _: [row | {"NCPUS": "1.6E+01"} if row["NCPUS"] == 16 else row for row in rows],
    lambda rows, _: [row | {"JobName": "größe | 2", "Timelimit": length(DAY)} for row in rows],
    lambda rows, _: rows + rows[:2],
    lambda rows, _: rows[::-1],
]
TEXT_DISGUISES = [
    lambda text: text.replace("|", ";"),
    lambda text: text.replace("2025-03-13T", "13.03.2025 "),
    lambda text: "$ sacct -P\n" + text + "Exported on 20.03.2025 08:00\n",
    lambda text: text.replace("\n", "\r\n"),
]


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("log.txt", content)
    return packed.getvalue()


def some_of(disguises):
    return st.tuples(*[st.booleans()] * len(disguises)).map(
        lambda chosen: [each for each, used in zip(disguises, chosen, strict=True) if used]
    )


@settings(max_examples=60)
@given(
    RUNS,
    some_of(ROW_DISGUISES),
    some_of(TEXT_DISGUISES),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
    st.booleans(),
)
def test_a_disguised_log_has_the_same_work_in_the_same_span(
    tmp_path_factory, runs, of_rows, of_text, encoding, packs
):
    files, runs = Files(tmp_path_factory.mktemp("log")), [(0, 12 * HOUR, 8), *runs]
    rows = [job(start, seconds, load=load / 16, JobID=n) for n, (start, seconds, load) in enumerate(runs, 1)]
    for disguise in of_rows:
        rows = disguise(rows, runs)
    text = sacct(*rows)
    for disguise in of_text:
        text = disguise(text)
    content = text.encode(encoding)
    loaded = files.load(zipped(content), "log.zip") if packs else files.load(content)

    extent = Extent.of(loaded.tasks)
    work = extent.mean_mhz @ (extent.end_ms - extent.begin_ms) / 1000
    assert work == pytest.approx(sum(1000 * load * seconds for _, seconds, load in runs))
    assert extent.reach_ms[1] - extent.reach_ms[0] == 12_000 * HOUR
    assert mentions(loaded.warnings, "suspended") == (suspended in of_rows)
    assert mentions(loaded.warnings, "set aside") == bool(len(loaded.rejected))
