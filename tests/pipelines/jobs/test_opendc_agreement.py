"""The command's rows beside those that OpenDC wrote for the same input."""

import json

import numpy as np
import pandas as pd
import pytest

from support.cli import shadowatt
from support.workloads import SHARED

CASES = sorted(path.parent.name for path in SHARED.glob("opendc-cases/*/case.json")) or ["absent"]


@pytest.mark.parametrize("name", CASES)
def test_rows_agree_with_opendc(name, shared, tmp_path):
    folder = shared / "opendc-cases" / name
    case = json.loads((folder / "case.json").read_text())
    result = shadowatt(
        *("backfill", shared / "surf" if case["workload"] == "SURF" else folder, "--out", tmp_path),
        *("--topology", folder / "topology.json", "--calibration", "off"),
        *("--sample-seconds", case["exportInterval"], "--start", case["timeZero"], *case["flags"]),
    )
    assert result.status == 0, result.err

    def ours(table, *times):
        frame = pd.read_parquet(tmp_path / "simulator" / f"{table}.parquet")
        zero = pd.Timestamp(case["timeZero"])
        return frame.assign(**{time: (frame[time] - zero) / pd.Timedelta(milliseconds=1) for time in times})

    def theirs(table, *keys):
        frame = pd.read_parquet(folder / "expected" / f"{table}.parquet")
        return frame[frame.timestamp % (1000 * case["exportInterval"]) == 0].drop_duplicates(list(keys))

    assert_same_tasks(
        ours("tasks", "schedule_time", "finish_time"), pd.read_parquet(folder / "expected" / "tasks.parquet")
    )
    keys = ["timestamp", "cluster_name"]
    rows = theirs("powerSource", *keys).merge(ours("clusters", "timestamp"), "left", keys, suffixes=("_", ""))
    untied = rows[~rows.timestamp.isin(case["tiedRows"])]
    np.testing.assert_allclose(untied.power_draw, untied.power_draw_, rtol=1e-6)
    np.testing.assert_allclose(rows.energy_usage, rows.energy_usage_, rtol=1e-6)
    traced = rows[rows.carbon_intensity_ > 0]
    np.testing.assert_allclose(traced.carbon_emission, traced.carbon_emission_, rtol=1e-6)


def assert_same_tasks(ours, theirs):
    ran = ours[ours.task_state != "SKIPPED"].set_index("task_id")
    expected = theirs.set_index(theirs.task_id.astype(str))
    assert sorted(ran.index) == sorted(expected.index)
    ran = ran.loc[expected.index]
    assert list(ran.task_state) == list(expected.task_state)
    completed = expected.task_state == "COMPLETED"
    for column in ("schedule_time", "finish_time", "host_name"):
        assert list(ran[column][completed]) == list(expected[column][completed]), column
