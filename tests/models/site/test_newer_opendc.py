import pytest

from shadowatt.models import Topology
from shadowatt.models.errors import InputError, validated
from support.workloads import host, topology

NEWER = {
    "name": "H",
    "count": "1.6E+01",
    "cpu": {"coreCount": 4, "coreSpeed": 1000, "architecture": "x86"},
    "memory": {"size": "8 GiB", "speed": 3200},
    "cpuPowerModel": {"type": "linear", "idlePower": "100 Watts", "maxPower": "300 Watts"},
}


def site(group=NEWER, **cluster):
    return validated(Topology, {"clusters": [{"name": "C", "hosts": [group], **cluster}]}, "site.json")


@pytest.mark.parametrize(
    "trace", [{"type": "named", "name": "/nl.parquet"}, {"type": "uri", "uri": "file:///nl.parquet"}]
)
def test_newer_keys_are_read_as_the_older_ones(trace):
    older = host(count=16)
    older["cpu"]["arch"], older["memory"]["memorySpeed"] = "x86", 3200
    expected = topology(older, powerSource={"carbonTracePath": "/nl.parquet"})
    assert site(powerSource={"carbon": trace}).as_written() == expected.as_written()


def test_with_them_a_model_is_linear_by_default_and_a_count_repeats_the_cluster():
    repeated = site(NEWER | {"cpuPowerModel": {"idlePower": 1, "maxPower": 2}}, count=3)
    assert (repeated.total_hosts, repeated.warnings()) == (48, [])
    assert {group.cpu_power_model.model_type for group in repeated.hosts()} == {"linear"}
    assert Topology.model_validate(repeated.as_written()) == repeated
    with pytest.raises(InputError, match="over the limit"):
        site(count=10**12)
