import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt.config import Settings
from shadowatt.formats.inputs.load import load_inputs
from shadowatt.formats.inputs.workload.writer import write_workload
from shadowatt.models.twin.synthetic import Recording
from support.readers import EIGHT_O_CLOCK_MS, Files, column, mentions, sacct, site_json
from support.workloads import host, task, tasks, topology

THIN = host("thin", 4, cores=16, memory=65_536, names="c[01-04]", partitions=["batch"])
FAT = host("fat", 1, cores=48, mhz=2000, memory=262_144, names="f1", partitions=["batch", "big"])
SITE = site_json(THIN, FAT)


def test_a_job_becomes_a_task_on_each_recorded_node_from_its_start(files):
    loaded = files.load(sacct({"NNodes": 2, "NCPUS": 8, "NodeList": "c[02,04]"}), site=SITE)
    assert column(loaded, "node") == ["c02", "c04"]
    assert column(loaded, "partition") == ["batch", "batch"]
    assert column(loaded, "cpu_count") == [4, 4]
    assert column(loaded, "release_ms") == [EIGHT_O_CLOCK_MS] * 2
    assert not loaded.warnings


def test_unlike_nodes_share_a_job_by_their_size_and_work_at_their_own_speed(files):
    job = {"NNodes": 2, "NCPUS": 64, "NodeList": "c01,f1", "ReqMem": "64G", "TotalCPU": "32:00:00"}
    loaded = files.load(sacct(job), site=SITE)
    assert column(loaded, "cpu_count") == [16, 48]
    assert column(loaded, "memory_mib") == [16_384, 49_152]
    assert column(loaded, "usages_mhz") == [[8_000], [48_000]]


@settings(max_examples=30)
@given(st.lists(st.integers(1, 64), min_size=1, max_size=5), st.data())
def test_every_node_gets_whole_cores_that_fit_it_and_add_up(tmp_path_factory, sizes, data):
    cpus = data.draw(st.integers(len(sizes), sum(sizes)))
    site = site_json(*(host(cores=size, names=f"n{number}") for number, size in enumerate(sizes)))
    log = sacct({"NCPUS": cpus, "NNodes": len(sizes), "NodeList": f"n[0-{len(sizes) - 1}]"})
    cores = column(Files(tmp_path_factory.mktemp("log")).load(log, site=site), "cpu_count")
    assert sum(cores) == cpus
    assert all(1 <= share <= size and share % 1 == 0 for share, size in zip(cores, sizes, strict=True))


def test_a_nameless_pool_gets_the_same_tasks_as_without_node_lists_and_a_note(files):
    job = {"NNodes": 3, "NCPUS": 10}
    loaded = files.load(sacct(job | {"NodeList": "c[01-03]"}))
    assert loaded.tasks.drop("node_list") == files.load(sacct(job)).tasks.drop("node_list")
    assert mentions(loaded.notes, "`names`", "truer answers")
    assert not loaded.warnings


def test_unknown_nodes_and_partitions_are_reported_and_left_to_the_twin(files):
    log = sacct({"NNodes": 3, "NodeList": "c[04-06]"}, {"Partition": "gpu", "NodeList": "None assigned"})
    loaded = files.load(log, site=SITE)
    assert column(loaded, "node") == ["c04", None, None, None]
    assert column(loaded, "partition") == ["batch", "batch", "batch", None]
    assert mentions(loaded.warnings, "lacks 2 recorded nodes (c[05-06])", "`names`")
    assert mentions(loaded.warnings, "partition 'gpu'", "50.0% of the core-hours", "`partitions`")


@pytest.mark.parametrize("nodes", ["c[01-0+", "c01", "c[01-02"])
def test_a_node_list_that_is_not_whole_is_not_used(files, nodes):
    loaded = files.load(sacct({"NNodes": 2, "NodeList": nodes}), site=SITE)
    assert column(loaded, "node") == [None, None]
    assert mentions(loaded.warnings, "NodeList of 1 job", nodes)


def test_commas_in_a_node_list_are_no_separators(files):
    job = {"NNodes": 3, "NodeList": "c[01,03],f1", "AllocTRES": "cpu=4,node=3"}
    loaded = files.load(sacct(job).replace("|", ","), site=SITE)
    assert column(loaded, "node") == ["c01", "c03", "f1"]


def test_jobs_that_the_twin_schedules_keep_only_their_partition(files):
    loaded = files.load(sacct({"NodeList": "c01"}), site=SITE, schedule_from="submission")
    assert (column(loaded, "node"), column(loaded, "partition")) == ([None], ["batch"])


def test_a_job_must_fit_the_hosts_of_its_own_partition(files):
    site = site_json(THIN, FAT | {"partitions": ["big"]})
    assert not files.load(sacct({"ReqMem": "100G", "Partition": "big"}), site=site).warnings
    assert mentions(files.load(sacct({"ReqMem": "100G"}), site=site).warnings, "no host fits 1 task")
    assert mentions(files.load(sacct({"NNodes": 2, "Partition": "big"}), site=site).warnings, "too few hosts")


def test_a_written_workload_keeps_nodes_and_partitions(tmp_path):
    table = tasks(task(node="c02", partition="batch"), task(partition="big"), task())
    write_workload(str(tmp_path), Recording(topology(THIN, FAT), table, None, None))
    loaded = load_inputs(tmp_path, Settings())
    assert column(loaded, "node") == ["c02", None, None]
    assert column(loaded, "partition") == ["batch", "big", None]
