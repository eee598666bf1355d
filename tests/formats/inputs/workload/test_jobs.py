import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.readers import EIGHT_O_CLOCK_MS, Files, column, mentions, refused, sacct, site_json
from support.workloads import host


def test_a_job_on_several_nodes_becomes_a_task_for_each(files):
    loaded = files.load(sacct({"NNodes": 3, "NCPUS": 10, "ReqMem": "1000M", "TotalCPU": "05:00:00"}))
    assert column(loaded, "task_id") == ["1/1", "1/2", "1/3"]
    assert column(loaded, "job_id") == ["1"] * 3
    assert column(loaded, "one_per_host") == [True] * 3
    assert column(loaded, "cpu_count") == [4, 3, 3]
    assert column(loaded, "memory_mib") == [400, 300, 300]
    assert column(loaded, "usages_mhz") == [[2000], [1500], [1500]]


def test_a_job_wider_than_a_host_fills_one_after_another(files):
    assert column(files.load(sacct({"NNodes": "", "NCPUS": 40})), "cpu_count") == [16, 16, 8]


@settings(max_examples=30)
@given(st.integers(1, 300), st.integers(0, 9), st.integers(1, 2), st.sets(st.integers(1, 64), min_size=1))
def test_splitting_keeps_a_jobs_cores_and_fits_each_task_on_a_host(
    tmp_path_factory, cpus, nodes, threads, sizes
):
    site = site_json(*(host(cores=size) for size in sizes))
    log = sacct({"NCPUS": cpus, "NNodes": nodes})
    loaded = Files(tmp_path_factory.mktemp("log")).load(log, site=site, threads_per_core=threads)
    cores = column(loaded, "cpu_count")
    assert sum(cores) == pytest.approx(cpus / threads) == loaded.facts["core_hours"]
    assert 0 < min(cores) <= max(cores) <= max(sizes)


def test_hyperthreads_are_folded_into_cores(files):
    loaded = files.load(sacct({"NCPUS": 32, "TotalCPU": "08:00:00"}), threads_per_core=2)
    assert (column(loaded, "cpu_count"), column(loaded, "usages_mhz")) == ([16], [[8000]])
    assert not loaded.warnings


def test_only_the_named_partitions_are_kept(files):
    log = sacct({}, {"Partition": "gpu", "NCPUS": 2}, {"Partition": "gpu,long", "Start": "Unknown"})
    assert files.load(log).facts["core_hours_by_partition"] == {"batch": 4, "gpu": 2}
    loaded = files.load(log, partition="batch, long")
    assert column(loaded, "task_id") == ["1", "3"]
    assert mentions(loaded.notes, "leaves out 1 job")
    with refused("--partition", "did you mean 'batch'"):
        files.load(log, partition="btach")


def test_a_log_replays_its_starts_packed_and_without_waiting_in_line(files):
    loaded = files.load(sacct())
    rules = loaded.settings.twin_spec().rules
    assert (rules.policy, rules.queueing) == ("ProvisionedCoresInv", "backfill")
    assert loaded.facts["recorded_starts"] is True


def test_settings_beat_the_defaults_of_a_log(files):
    loaded = files.load(sacct(), schedule_from="submission", policy="Mem", queueing="fifo")
    rules = loaded.settings.twin_spec().rules
    assert (rules.policy, rules.queueing) == ("Mem", "fifo")
    assert column(loaded, "release_ms") == [EIGHT_O_CLOCK_MS - 3_600_000]
    assert loaded.facts["recorded_starts"] is False
