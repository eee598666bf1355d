"""A topology that lists like hosts one by one does not make every window's output large."""

import json

import pytest

from shadowatt.models import Topology
from shadowatt.models.outputs import results
from support.calibration import learn, learned
from support.workloads import assert_same_rows, host, play, readings, task, tasks, topology

WORK = tasks(*(task(at, [(900, 3000)], 4) for at in range(0, 600, 4)))
METER = readings(range(30, 1200, 30), range(30_000, 69_000, 1000))


@pytest.mark.parametrize("named", [False, True])
def test_each_window_has_a_short_topology_of_the_same_site_and_the_latest_is_as_written(named):
    site = topology(
        *(
            host(f"g{n}", cores=8 if 100 <= n < 120 else 4, **({"names": f"c{n}"} if named else {}))
            for n in range(200)
        )
    )
    played = learn(site, WORK, METER)

    last = Topology.model_validate(json.loads(played.column("topology", results.TOPOLOGIES)[-1]))
    assert [group.count for group in last.hosts()] == [100, 20, 80]
    assert [group.name for group in learned(played).hosts()] == [group.name for group in site.hosts()]
    assert (last.host_names() == site.host_names()) == named
    assert_same_rows(play(last, WORK).samples, play(learned(played), WORK).samples)
