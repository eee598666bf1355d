import numpy as np
import pyarrow as pa
import pytest

from shadowatt.models.inputs.tables import FACILITY, table_of
from shadowatt.models.outputs import results
from support.bills import billed, played_with, stored_run
from support.plants import synthetic_plant
from support.workloads import T0, assert_same_tables, ms


@pytest.mark.parametrize("averaged", [False, True])
def test_a_plant_with_free_cooling_is_learned_and_the_bill_adds_up_to_its_meter(tmp_path, averaged):
    site, work, facility = synthetic_plant(days=3, averaged=averaged)
    played = played_with({"facility": facility}, site, work)
    metered_kwh = np.nansum(facility["facility_w"].to_numpy()) / 12_000
    assert played.totals["facility"]["mape"] < 1.2 < played.totals["facility"]["mape_persistence"]
    assert (played.totals["energy_j"] + played.totals["cooling_j"]) / 3.6e6 == pytest.approx(
        metered_kwh, rel=0.01
    )
    assert sum(billed(stored_run(played, tmp_path), "facility_kwh").values()) == pytest.approx(metered_kwh)


def test_no_sample_knows_a_later_reading_and_cuts_change_nothing():
    site, work, facility = synthetic_plant(days=0.5)
    facility = facility.filter(facility["time_ms"].to_numpy() > ms(2000))
    played = played_with({"facility": facility}, site, work)
    assert_same_tables(
        played_with({"facility": facility}, site, work, heartbeats=[900, 2100, 7000, 20_000]), played
    )
    times_ms, watts = facility["time_ms"].to_numpy(), facility["facility_w"].to_numpy()
    changed = facility.set_column(
        1, FACILITY.field(1), pa.array(watts * (1 + (times_ms >= ms(9000))), from_pandas=True)
    )
    differs = ~np.isclose(
        *(run.column("facility_power") for run in (played, played_with({"facility": changed}, site, work))),
        equal_nan=True,
        rtol=1e-9,
    )
    assert played.samples["timestamp"][int(differs.argmax())].value == ms(9030)


def test_a_meter_in_the_wrong_unit_teaches_nothing():
    site, work, _ = synthetic_plant(days=0.1)
    played = played_with(
        {"facility": table_of(FACILITY, time_ms=T0 + 300_000 * np.arange(1, 9), facility_w=3.0)}, site, work
    )
    assert (played.totals["facility"]["ignored"], played.totals["facility_covered_ms"]) == (8, 0)
    assert played.table(results.SAMPLES)["facility_power"].null_count == len(played.samples)
