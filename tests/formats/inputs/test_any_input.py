"""Whatever a file holds, its reader gives sound tables or an InputError."""

import io
import json
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt.config import Settings
from shadowatt.formats.inputs.carbon import read_carbon
from shadowatt.formats.inputs.controls import read_controls
from shadowatt.formats.inputs.description import describe
from shadowatt.formats.inputs.load import load_inputs
from shadowatt.formats.inputs.settings_file import load_settings
from shadowatt.formats.parsing.times import parse_time
from shadowatt.models import limits
from shadowatt.models.errors import InputError
from shadowatt.models.inputs.tables import CONTROLS, TASKS, fragments_of
from support.readers import Files, sacct, site_json, timed
from support.workloads import host

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
quick = settings(max_examples=40)

ODD_CELLS = [
    *("-1", "0", "-0", "1e12", "1e309", "-1e309", "0.5", "1,5", "1.234", "1e-320", "٣", "²"),
    *("nan", "inf", "null", "true", "None", "Unknown", "total", "time"),
    *("", " ", "9" * 30, "value", "5 kW", "energy (kWh)", "\t", "\n", "\r", "\x00", "\\ud800"),
    *('"', '""', "|", ";", ",", "[]", "{}", "[1]", "*a", "&a", "!!set", "~"),
    *("0001-01-01T00:00:00", "9999-12-31T23:59:59", "2025-10-26 02:30", "2025-03-30 02:30", "03/04/2025"),
    *("2025-03-13T08:00:00+99:00", "45000.5", "1741852800", "99999-00:00:00", "25:61", "2147486648Mn", "1P"),
]
SAMPLE_LOGS = {
    "log.txt": sacct({}, {"JobID": "1.batch"}, {"NNodes": 2, "AllocTRES": "cpu=4,mem=8G"}, {"Start": "None"}),
    "log.swf": "; UnixStartTime: 1741852800\n" + "1 0 5 60 32 30 1024 32 -1 -1 1 1 1 1 1 1 -1 -1\n" * 2,
    "trace.jsonl": '{"type":"job","jobId":"a","submitTimeOffsetSec":2,"work":{"cpuUnits":9},'
    '"podTemplate":{"requests":{"cpu":"500m"},"affinity":{}},"sensitivity":{"cpu":0.5}}\n',
    "jobs.csv": "id,submission_time,duration,cpu_count,cpu_capacity,mem_capacity,job_id,release_time,"
    "affinity\n1,2025-03-13 08:00,60000,2,2000,1000,7,,{}\n2,2025-03-13 08:01,1,1,10,0,7,2025-03-13 08:02,\n",
}
SAMPLE_METERS = [
    timed("time,power (kW)", 1, 2, 3),
    timed("time,a,b,c", "1,2,4", "4,5,6", "7,8,9"),
    timed("time,energy_kwh", 1, 2, 4, 0, 1),
    "Date;Time;node;W\n13.3.2025;8:00;a;1,5\n13.3.2025;8:00;b;2\n13.3.2025;8:05;a;3\n13.3.2025;8:06;b;4\n",
    "timestamp,power_draw,energy_usage\n30000,100,3000\n60000,200,6000\n",
    '{"data":{"result":[{"metric":{"__name__":"p_watts","n":"a"},"values":[[1741852800,"1"],'
    '[1741852830,"2"]]},{"metric":{"__name__":"p_watts","n":"b"},"values":[[1741852800,"3"]]}]}}',
]
SAMPLE_CARBON = {
    "grid.csv": timed(
        "Datetime (UTC),Zone Id,Intensity (direct),Intensity (LCA)", "NL,1,2", "NL,,", "NL,3,4"
    ),
    "grid.json": '{"history":[{"datetime":"2025-03-13T08:00:00Z","carbonIntensity":300,"zone":"NL"}]}',
}
CONTROL = (
    '{"timestamp":"2025-03-13T08:00:00Z","node":"H","action":"rapl.set_power_cap_watts","capWatts":150}\n'
)
THROTTLE = '{"timestamp":1741852800000,"action":"dvfs.set_throttle_pct","throttlePct":30}\n'
SAMPLE_DOCUMENTS = {
    "topology": site_json(
        host(count=2, frequencyControl={"capWatts": "0.2 kW"}, memory="8 GiB"),
        host(model={"modelType": "interpolated", "points": [[0, 10], [1, 20]]}),
        powerSource={"carbonTracePath": "none.csv", "overheadWatts": 5},
    ),
    "scenarios": "scenarios:\n- name: a\n  hosts: H\n  scale: {count: 0.5}\n  set: {cpu.coreSpeed: 900}\n"
    f"- name: b\n  carbon: 50\n  policy: Mem\n  topology: site.json\n  controls: [{CONTROL.strip()}]\n",
    "node_classes": "classes:\n- name: a\n  matchLabels: {}\n  model:\n    pMaxW: 99\n    dvfsRampMs: 5\n",
    "controls": CONTROL + THROTTLE,
}
SAMPLE_CONFIG = (
    "global: {speed_factor: 1}\ninputs:\n  timezone: UTC\n  power: a.csv\n  partition: [a]\n"
    "services:\n  simulator:\n    start: 2025-03-13T08:00:00\n    sample_seconds: 30\n"
    "kafka:\n  topics:\n    power: {name: p, config: {a: b}}\n  security: {ssl_cafile: a}\nsites: [name: a]\n"
)
METER_OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "power_kind": st.sampled_from(["interval", "counter"]),
        "power_missing": st.sampled_from(["drop", "fill", "exclude-columns"]),
        "power_columns": st.just("*"),
        "timezone": st.just("Europe/Amsterdam"),
    },
)


@st.composite
def damaged(draw, sample):
    """The sample with a few cells replaced and lines lost or repeated; now and then, any text or bytes."""
    if draw(st.integers(0, 9)) == 9:
        return draw(st.text(max_size=60) | st.binary(max_size=60))
    parts = re.split(r'([|,;\n\[\]{}]|": ?|: | (?=[-\d]+[ \n]))', sample)
    cells = [index for index in range(0, len(parts), 2) if parts[index].strip()]
    for index in draw(st.lists(st.sampled_from(cells), min_size=1, max_size=3)):
        odd = draw(st.sampled_from(ODD_CELLS) | st.sampled_from(ODD_CELLS) | st.text(max_size=6))
        parts[index] = f'"{odd}"' if parts[index].endswith('"') and draw(st.booleans()) else odd
    lines = "".join(parts).split("\n")
    line = draw(st.integers(0, len(lines) - 1))
    lines[line : line + 1] *= draw(st.sampled_from([1, 1, 0, 2]))
    return "\n".join(lines)


@st.composite
def parquet(draw, columns):
    """A Parquet file with these columns, one of which has other values of any type."""
    name, rows = draw(st.sampled_from(sorted(columns))), len(next(iter(columns.values())))
    kind, cell = draw(
        st.sampled_from(
            [
                (pa.int64(), st.integers(-(2**63), 2**63 - 1)),
                (pa.uint64(), st.integers(0, 2**64 - 1)),
                (pa.float64(), st.floats()),
                (pa.string(), st.sampled_from(ODD_CELLS)),
                (pa.dictionary(pa.int32(), pa.string()), st.sampled_from(ODD_CELLS)),
                (pa.binary(), st.binary(max_size=3)),
                (pa.bool_(), st.booleans()),
                (pa.timestamp("ms"), st.integers(-(2**62), 2**62)),
                (pa.duration("ms"), st.integers(0, 10**6)),
                (pa.list_(pa.int64()), st.just([1])),
                (pa.null(), st.none()),
            ]
        )
    )
    values = pa.array(draw(st.lists(cell | st.none(), min_size=rows, max_size=rows)), kind)
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns | {name: values}), file)
    return file.getvalue()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return Files(tmp_path_factory.mktemp("inputs"))


def assert_sound(inputs):
    tasks = inputs.tasks
    _, durations_ms, usages_mhz = fragments_of(tasks)
    release_ms = tasks["release_ms"].to_numpy()
    assert tasks.schema == TASKS
    assert len(tasks["task_id"].drop_null().unique()) == len(tasks) > 0
    assert (np.diff(release_ms) >= 0).all()
    assert ((tasks["submission_ms"].to_numpy() <= release_ms) & (release_ms >= 0)).all()
    assert ((durations_ms >= 0) & (durations_ms <= limits.MAX_TASK_MS)).all()
    for amounts in (usages_mhz, tasks["cpu_count"].to_numpy(), tasks["memory_mib"].to_numpy()):
        assert (np.isfinite(amounts) & (amounts >= 0)).all()
    json.dumps([inputs.facts, list(describe(inputs)), inputs.notes, inputs.warnings], allow_nan=False)


def assert_sound_readings(readings):
    assert list(readings) == sorted(readings)
    assert all(abs(watts) <= limits.MAX_SITE_POWER_W for watts in readings.values() if watts is not None)


def assert_sound_trace(trace):
    assert len(trace.times_ms) == len(trace.grams_per_kwh) > 0
    assert (np.diff(trace.times_ms) > 0).all()
    assert ((trace.grams_per_kwh >= 0) & (trace.grams_per_kwh <= limits.MAX_GRAMS_PER_KWH)).all()


def test_the_undamaged_samples_are_read(files):
    for name, text in SAMPLE_LOGS.items():
        assert_sound(files.load(text, name))
    for text in SAMPLE_METERS:
        assert files.meter(text, power_missing="fill", power_kind="interval")
    for name, text in SAMPLE_CARBON.items():
        assert_sound_trace(read_carbon(files.write(name, text)))
    for role, text in SAMPLE_DOCUMENTS.items():
        assert_sound(load_with(files, role, text))
    assert load_settings(files.write("config.yaml", SAMPLE_CONFIG)).sites[0].name == "a"


@pytest.mark.parametrize("name", SAMPLE_LOGS)
@quick
@given(data=st.data(), timezone=st.sampled_from(["UTC", "Europe/Amsterdam"]))
def test_workloads(files, name, data, timezone):
    with suppress(InputError):
        assert_sound(files.load(data.draw(damaged(SAMPLE_LOGS[name])), name, timezone=timezone))


@quick
@given(data=st.data(), fragments_are_odd=st.booleans())
def test_parquet_folders(files, data, fragments_are_odd):
    tasks = {"id": [1, 2], "submission_time": [0, 5], "duration": [9, 9], "cpu_count": [1, 2]}
    tasks |= {"cpu_capacity": [1.0, 2.0], "mem_capacity": [0, 1], "job_id": [1, 1], "affinity": ["", ""]}
    tables = {"tasks": tasks, "fragments": {"id": [2, 1], "duration": [9, 9], "cpu_usage": [1.0, 2.0]}}
    odd, sound = sorted(tables, reverse=not fragments_are_odd)
    folder = files.write(f"week/{odd}.parquet", data.draw(parquet(tables[odd]))).parent
    pyarrow.parquet.write_table(pa.table(tables[sound]), folder / f"{sound}.parquet")
    files.write("week/topology.json", site_json())
    with suppress(InputError):
        assert_sound(load_inputs(folder, Settings()))


@pytest.mark.parametrize("sample", range(len(SAMPLE_METERS)))
@quick
@given(data=st.data(), options=METER_OPTIONS)
def test_meters(files, sample, data, options):
    with suppress(InputError):
        assert_sound_readings(files.meter(data.draw(damaged(SAMPLE_METERS[sample])), **options))


@quick
@given(
    parquet({"timestamp": [30_000, 30_000, 60_000], "node": list("aba"), "power": [1, 2, 3]}), METER_OPTIONS
)
def test_parquet_meters(files, content, options):
    with suppress(InputError):
        assert_sound_readings(files.meter(content, "meter.parquet", **options))


@pytest.mark.parametrize("name", [*SAMPLE_CARBON, "grid.parquet"])
@quick
@given(data=st.data())
def test_carbon(files, name, data):
    table = parquet({"timestamp": [0, 9], "carbon_intensity": [1.0, 2.0], "zone": ["a", "a"]})
    content = data.draw(damaged(SAMPLE_CARBON[name]) if name in SAMPLE_CARBON else table)
    with suppress(InputError):
        assert_sound_trace(read_carbon(files.write(name, content)))


def load_with(files, role, content):
    if role == "topology":
        return files.load(sacct(), site=content or " ")
    return files.load(sacct(), **{role: files.write(role, content)})


@pytest.mark.parametrize("role", SAMPLE_DOCUMENTS)
@quick
@given(data=st.data())
def test_documents(files, role, data):
    with suppress(InputError):
        assert_sound(load_with(files, role, data.draw(damaged(SAMPLE_DOCUMENTS[role]))))


@quick
@given(damaged(CONTROL + THROTTLE))
def test_controls_without_a_topology(files, content):
    with suppress(InputError):
        assert read_controls(files.write("controls", content)).schema == CONTROLS


@quick
@given(damaged(SAMPLE_CONFIG))
def test_configurations(files, content):
    with suppress(InputError):
        loaded = load_settings(files.write("config.yaml", content))
        assert Settings.model_validate(loaded.in_force()).twin_spec() == loaded.twin_spec()


@quick
@given(st.text("0123456789-/.:+ TZMarpm", max_size=25) | st.sampled_from(ODD_CELLS), st.text(max_size=8))
def test_single_times(text, zone):
    for timezone in ("Europe/Amsterdam", zone):
        with suppress(InputError):
            assert 1969 <= parse_time(text, timezone).year <= 2200
