from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt import pipelines
from shadowatt.config.settings import Settings
from shadowatt.formats.opendc import moments, schedule, write_archive
from shadowatt.models import Arrivals, Site, SiteChange
from shadowatt.models.inputs.tables import CONTROLS, table_of
from support.archives import archive_of, document
from support.cli import shadowatt
from support.workloads import T0, host, ms, readings, task, tasks, topology, write_folder

SPEC = Settings().with_options(calibration="off").twin_spec()
THREE_WINDOWS = tasks(task(0, [(100, 1000), (50, 2000)]), task(300, [(60, 4000)], cores=4), task(650))
MSE = {"modelType": "mse", "idlePower": 100, "maxPower": 300, "calibrationFactor": 3}


@pytest.fixture
def workload(tmp_path):
    return write_folder(tmp_path / "in", topology(), THREE_WINDOWS)


def archived(folder, site, task_table, window=1, spec=SPEC, later_sites=(), **more):
    """Straight from a journal's entry, which can hold what no workload folder does."""
    sites = [SiteChange(Site(site)), *later_sites]
    entry = Arrivals(0, tasks=task_table, sites=sites, first_ms=T0, final=True, **more)
    return Path(write_archive(str(folder), next(moments([entry], spec, [window])), spec).folder)


def column(archive, path, name):
    return pq.read_table(archive / path)[name].to_pylist()


def test_the_command_writes_opendts_layout_with_all_tasks_so_far(workload, tmp_path):
    pipelines.backfill(workload, tmp_path / "run")
    result = shadowatt("archive", tmp_path / "run", "--window", 2)

    archive = tmp_path / "run/simulator/opendc/run_2"
    assert result.status == 0 and str(archive) in result.out
    assert {str(path.relative_to(archive)) for path in archive.rglob("*.*")} == {
        *(
            f"input/{name}"
            for name in ("experiment.json", "topology.json", "tasks.parquet", "fragments.parquet")
        ),
        *(f"output/{name}.parquet" for name in ("powerSource", "host", "task", "service")),
        "metadata.json",
    }
    assert column(archive, "input/tasks.parquet", "submission_time") == [ms(0), ms(300)]
    assert column(archive, "input/fragments.parquet", "id") == [1, 1, 2]
    for name in ("tasks", "fragments"):
        schema = pq.read_schema(archive / f"input/{name}.parquet")
        assert schema.field("id").type == pa.int32() and not any(field.nullable for field in schema)
    metadata = document(archive)
    assert (metadata["run_number"], metadata["task_count"], metadata["cached"]) == (2, 2, False)
    assert metadata["simulated_time"] == "2025-03-03T00:10:00+00:00"
    assert metadata["last_task_time"] == "2025-03-03T00:05:00+00:00"


@pytest.mark.parametrize("window", [0, -1, 4])
def test_a_window_that_the_run_lacks_is_refused(window, workload, tmp_path):
    pipelines.backfill(workload, tmp_path / "run")
    result = shadowatt("archive", tmp_path / "run", "--window", window)
    assert result.status == 2 and "has windows 1 to 3" in result.err


def test_a_setting_archives_every_kth_window_as_the_command_would(tmp_path):
    workload = write_folder(tmp_path / "in", topology(), tasks(*(task(300 * n) for n in range(7))))
    run = pipelines.backfill(workload, tmp_path / "run", archive_every=3)

    archives = tmp_path / "run/simulator/opendc"
    assert sorted(path.name for path in archives.iterdir()) == ["run_3", "run_6"]
    files = {path: path.read_bytes() for path in (archives / "run_6").glob("*/*")}
    pipelines.archive(run.folder, 6)
    assert len(files) == 8 and all(path.read_bytes() == content for path, content in files.items())


def test_a_window_before_any_task_is_named_and_the_run_goes_on(workload, tmp_path, caplog):
    run = pipelines.backfill(workload, tmp_path / "run", archive_every=1, start="2025-03-02T23:55:00Z")
    assert "window 1 is not archived: no task with fragments" in caplog.text
    assert run.storage.names(f"{run.folder}/simulator/opendc") == ["run_2", "run_3", "run_4"]


@pytest.mark.parametrize(
    ("options", "kind", "factor"),
    [({"calibration": "curve"}, "configured", 3), ({"calibration": "grid"}, "calibrated", 9)],
)
def test_the_calibrated_model_is_used_where_opendc_can_express_it(options, kind, factor, tmp_path):
    meter = readings(range(30, 3600, 30), [338] * 119)
    workload = write_folder(tmp_path / "in", topology(host(model=MSE)), tasks(task(0, [(3600, 2400)])), meter)
    archive = archive_of(workload, tmp_path / "run", 10, **options)

    model = document(archive, "input/topology.json")["clusters"][0]["hosts"][0]["cpuPowerModel"]
    assert model == MSE | {"calibrationFactor": factor}
    assert document(archive)["power_model"] == kind
    assert any("cannot express" in note for note in document(archive)["notes"]) == (kind == "configured")
    assert column(archive, "output/powerSource.parquet", "power_draw")[0] == pytest.approx(
        100 + 200 * (1.2 - 0.6**factor)
    )


def test_all_that_opendc_lacks_is_left_out_and_named(tmp_path):
    exponent = {"modelType": "exponent", "idlePower": 80, "maxPower": 420, "alphaUtil": 2.1}
    wide, roomy = host(cores=8, memory=100, model=exponent, frequencyControl={}), host(memory=9000)
    site = topology(wide, roomy, powerSource={"overheadWatts": 70})
    rows = tasks(task(task_id="a", cores=0.5, job_id="j"), task(task_id="b", cores=8, memory_mib=9000))
    spec = replace(
        SPEC, rules=replace(SPEC.rules, policy="ProvisionedCoresInv", cpu_overcommit=2, sharing="per-job")
    )
    archive = archived(
        tmp_path, site, rows, spec=spec, controls=table_of(CONTROLS, time_ms=[T0], cap_w=[150])
    )

    notes = " | ".join(document(archive)["notes"])
    for part in (
        "70 W",
        "frequencyControl",
        "nearest is used: square",
        "1 controls",
        "whole cores",
        "no jobs",
    ):
        assert part in notes
    for part in ("1 tasks that fit no single host", "int32 ids", "sharing is", "cpu_overcommit is"):
        assert part in notes
    inputs = pq.read_table(archive / "input/tasks.parquet", columns=["id", "name", "cpu_count"])
    assert inputs.to_pylist() == [{"id": 0, "name": "a", "cpu_count": 1}]
    assert "overheadWatts" not in (archive / "input/topology.json").read_text()


@pytest.mark.parametrize(("window", "count"), [(1, 1), (2, 5)])
def test_a_window_has_the_topology_that_was_in_force_in_it(window, count, tmp_path):
    larger = SiteChange(Site(topology(host(count=5))), ms(300), "sim.topology")
    archive = archived(tmp_path, topology(), THREE_WINDOWS, window, later_sites=[larger])
    assert document(archive, "input/topology.json")["clusters"][0]["hosts"][0]["count"] == count
    assert bool(document(archive)["notes"]) == (count == 5)


def test_rows_are_spaced_out_to_keep_a_long_archive_small(tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "MAX_ROWS", 100)
    archive = archived(tmp_path, topology(), tasks(task(0, [(6000, 1000)])))
    assert document(archive)["export_interval_seconds"] == 120
    assert "rows are 120 s apart" in document(archive)["notes"][0]
    assert sum(column(archive, "output/powerSource.parquet", "energy_usage")) == 150 * 6000


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.integers(0, 299), st.integers(0, 400), st.integers(0, 6000), st.integers(1, 5)),
        min_size=1,
        max_size=8,
    )
)
def test_the_four_tables_add_up(tmp_path_factory, rows):
    rows = tasks(*(task(at, [(length, mhz)], cores) for at, length, mhz, cores in rows))
    archive = archived(tmp_path_factory.mktemp("run"), topology(host(count=2)), rows)
    source, hosts, service, task_rows = (
        pq.read_table(archive / f"output/{name}.parquet").to_pandas().groupby("timestamp")
        for name in ("powerSource", "host", "service", "task")
    )
    np.testing.assert_allclose(hosts["energy_usage"].sum(), source["energy_usage"].sum(), 1e-6)
    used_mhz = task_rows["cpu_usage"].sum().reindex(hosts.size().index, fill_value=0)
    np.testing.assert_allclose(used_mhz[:-1], hosts["cpu_usage"].sum()[:-1], 1e-6)
    assert hosts["tasks_running"].sum().tolist() == service["tasks_active"].sum().tolist()
    last = service.last().iloc[-1]
    assert last["tasks_completed"] + last["tasks_terminated"] == last["tasks_total"] == len(rows)


def test_names_partitions_and_recorded_nodes_are_left_out_with_a_note(tmp_path):
    site = topology(host(count=2, names="c[1-2]", partitions=["batch"]))
    archive = archived(tmp_path, site, tasks(*[task(cores=4, node="c2", partition="batch")] * 2))
    [group] = document(archive, "input/topology.json")["clusters"][0]["hosts"]
    assert (set(group), group["count"]) == ({"name", "count", "cpu", "memory", "cpuPowerModel"}, 2)
    assert not {"node", "partition"} & set(pq.read_schema(archive / "input/tasks.parquet").names)
    assert set(column(archive, "output/task.parquet", "host_name")) - {None} == {"H", "H-0"}
    notes = " ".join(document(archive)["notes"])
    assert "own names" in notes and "places 2 tasks itself" in notes and "no partitions" in notes
