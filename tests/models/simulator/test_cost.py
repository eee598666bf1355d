import numpy as np
import pytest

from shadowatt.models import Site
from shadowatt.models.outputs import results
from shadowatt.models.site.carbon import CarbonTrace
from shadowatt.models.site.price import PriceTrace
from support.workloads import assert_same_tables, ms, play, task, tasks, topology


def test_cost_and_carbon_count_the_facility_and_an_hour_without_a_price_is_not_free():
    price = PriceTrace(
        np.array([ms(0), ms(1815), ms(3600), ms(7200)]), np.array([0.2, -0.1, np.nan, 0.4]), "EUR"
    )
    site = Site(topology(), {"C": CarbonTrace.constant(100)}, price, pue=1.5)
    work = tasks(task(0, [(3 * 3600, 2000)], cores=2))  # 200 W
    run = play(site, work)
    assert run.totals["cost"] == pytest.approx(0.3 * (0.2 * 1815 / 3600 - 0.1 * 1785 / 3600 + 0.4))
    assert run.totals["carbon_g"] == pytest.approx(90)
    assert (run.totals["price_covered_ms"], run.totals["currency"]) == (7_200_000, "EUR")
    assert set(run.column("facility_power")) == {300}
    assert np.flatnonzero(np.isnan(run.column("cost"))).tolist() == [*range(120, 240)]
    assert run.latest[results.IDLE_TAIL]["cost_per_hour"].to_pylist() == pytest.approx([0.06])
    assert_same_tables(play(site, work, heartbeats=[1800, 3900]), run)
