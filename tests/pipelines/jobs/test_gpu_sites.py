"""GPU sites from their files to a report, and on real measurements."""

import numpy as np
import pytest

from benchmarks import gpus
from shadowatt.pipelines import backfill, bill
from support.readers import Files, column, mentions, prometheus, refused, sacct, site_json, wide
from support.workloads import host

RATED = {"modelType": "linear", "idlePower": 50, "maxPower": 400}
SITE = site_json(host(names="gpu[1-2]", cores=16, memory=262_144, gpu={"count": 2}, gpuPowerModel=RATED))


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def by_node(table):
    return dict(zip(table["nodes"][0].as_py().split(), table.columns[-1][0].as_py(), strict=True))


@pytest.mark.parametrize(
    ("tres", "count"),
    [
        ("cpu=4,gres/gpu=2", 2),
        ("cpu=4,gres/gpu:a100=2,gres/gpu=2,gres/gpumem=80G", 2),
        ("gres/gpu:1g.5gb=1,gres/gpu:2080ti=1", 2),
        ("cpu=4,gres/gpuutil=80", 0),
    ],
)
def test_a_jobs_gpus_are_read_typed_or_not(files, tres, count):
    assert column(files.load(sacct({"AllocTRES": tres}), site=SITE), "gpus") == [count]


def test_a_jobs_gpu_load_is_that_of_its_steps(files):
    step = {"JobID": "1.batch", "Partition": "", "TRESUsageInTot": "cpu=00:10:00,gres/gpuutil=120"}
    inputs = files.load(sacct({"AllocTRES": "gres/gpu=2"}, step), site=SITE)
    assert column(inputs, "gpu_load") == [0.6]


def test_dcgm_gives_each_nodes_mean_load_and_summed_power(files):
    def answer(metric, values):
        series = [
            (
                {
                    "__name__": metric,
                    "Hostname": f"gpu{1 + n // 2}",
                    "gpu": str(n % 2),
                    "instance": f"10.0.0.{n // 2}:9400",
                },
                [value] * 3,
            )
            for n, value in enumerate(values)
        ]
        return files.write(f"{metric}.json", prometheus(*series))

    load, power = (
        answer("DCGM_FI_DEV_GPU_UTIL", [1, 0, 0, 0]),
        answer("DCGM_FI_DEV_POWER_USAGE", [60, 55, 50, 52]),
    )
    inputs = files.load(sacct(), site=SITE, gpu_load=load, gpu_power=power)
    assert by_node(inputs.gpu_loads) == pytest.approx({"gpu1": 0.005, "gpu2": 0})
    assert by_node(inputs.gpu_readings) == {"gpu1": 115, "gpu2": 102}


def test_series_that_are_not_one_for_each_gpu_are_a_question(files):
    table = wide(**{f"gpu1 {name}": [50, 60] for name in ("util a", "util b", "memory")})
    with refused("3 values at a time for 'gpu1'", "--gpu-load-columns"):
        files.load(sacct(), site=SITE, gpu_load=files.write("load.csv", table))


def test_a_fleet_without_a_scheduler_runs_from_its_gpus_load_and_says_what_a_cap_loses(files, tmp_path):
    load = files.write("load.csv", wide(gpu1=[100] * 13, gpu2=[0] * 13))
    scenarios = [{"name": "cap", "set": {"gpuControl.capWatts": 300}}]
    run = backfill(
        None, tmp_path / "run", topology=files.write("site.json", SITE), gpu_load=load, scenarios=scenarios
    )
    assert run.summary["energy_kwh"] == pytest.approx(0.2 + 0.8 + 0.1)
    assert run.summary["scenarios"]["cap"]["difference"]["energy_kwh"] == pytest.approx(-0.2)
    assert mentions(run.summary["scenarios"]["cap"]["warnings"], "not the same work")


def test_the_range_of_a_gpu_cap_has_the_spread_between_gpu_models(files, tmp_path):
    log = files.write("log.txt", sacct({"AllocTRES": "gres/gpu=2", "NodeList": "gpu1"}))
    scenarios = [{"name": "cap", "set": {"gpuControl.capWatts": 200}}]
    run = backfill(log, tmp_path / "run", topology=files.write("site.json", SITE), scenarios=scenarios)
    cap = run.summary["scenarios"]["cap"]
    assert cap["difference"]["finish_time_s"] == pytest.approx(3600 * (2**0.55 - 1), abs=0.01)
    low_s, high_s = cap["ranges"]["finish_time_s"]
    assert low_s < 3600 * (2**0.42 - 1) < 3600 * (2**1.11 - 1) < high_s
    assert mentions(run.summary["warnings"], "count as busy")


def test_slurms_energy_calibrates_a_site_without_a_meter(files, tmp_path):
    jobs = [
        {
            "Start": f"2025-03-13T{hour:02}:00:00",
            "End": f"2025-03-13T{hour + 1:02}:00:00",
            "Submit": "2025-03-13T00:00:00",
            "NodeList": "c1",
            "NCPUS": 16,
            "TotalCPU": "16:00:00",
            "ConsumedEnergyRaw": 3600 * 400,
        }
        for hour in range(12)
    ]
    site = files.write("site.json", site_json(host(names="c1", cores=16, memory=262_144)))
    run = backfill(files.write("log.txt", sacct(*jobs)), tmp_path / "run", topology=site)
    assert run.samples["power_model"].to_numpy()[[0, -2]] == pytest.approx([300, 400], rel=0.02)
    assert mentions(run.summary["notes"], "energy that Slurm measured")


def test_the_repacss_sample_runs_to_a_report_and_a_bill(shared, files, tmp_path):
    gpu_model = RATED | {"idlePower": 60}
    rating = {"modelType": "linear", "idlePower": 450, "maxPower": 900}
    site = site_json(
        host(names="rpg-93-[1-8]", cores=64, model=rating, gpu={"count": 4}, gpuPowerModel=gpu_model)
    )
    nodes = dict.fromkeys(["power", "load", "gpu_load", "gpu_power"], shared / "gpu/repacss-nodes.csv")
    columns = {"power_columns": "node_w*", "load_columns": "cpu_usage*", "load_unit": "percent"}
    run = backfill(
        shared / "gpu/repacss-jobs.csv",
        tmp_path / "run",
        topology=files.write("site.json", site),
        **nodes | columns,
    )
    assert (tmp_path / "run/report.html").exists()
    assert run.summary["mape_model"] < run.summary["mape_uncalibrated"]
    billed = bill(tmp_path / "run", by="user").table
    assert billed["energy_kwh"].to_numpy().sum() == pytest.approx(run.summary["energy_kwh"], rel=0.05)
    assert {"u0", "u1", "u2"} <= set(billed["user"].to_pylist())


@pytest.mark.parametrize(("model", "trial"), [("A100-80GB", 10.1), ("H100", 9.2)])
def test_a_frozen_curve_predicts_a_real_server(shared, tmp_path, model, trial):
    error, energy = gpus.frozen_errors(shared / "gpu/cornell.parquet", model, tmp_path)
    assert error < trial + 2
    assert abs(energy) < 6


def test_a_fitted_exponent_predicts_the_run_time_of_a_workload_that_it_has_not_seen(shared):
    sweeps = gpus.held_out_caps(shared / "gpu/zeus-caps.csv")
    assert len(sweeps) == 4
    assert all(sweep.error_percent < 10 and sweep.most_of_cap <= 1 + 1e-9 for sweep in sweeps.values())
    assert np.ptp([sweep.exponent for sweep in sweeps.values()]) > 0.5
