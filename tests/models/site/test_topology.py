import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowatt.models.errors import validated
from shadowatt.models.site.topology import Host, Topology, unique_names
from support.readers import mentions, refused
from support.workloads import LINEAR, host, topology


@pytest.mark.parametrize(
    ("size", "mib"), [(128, 128), ("128 GiB", 131_072), ("128 GB", 122_070), ("128 Gb", 15_258)]
)
def test_memory_is_read_as_opendc_does(size, mib):
    assert Host.model_validate(host(memory=size)).memory.memory_size == mib


def test_speed_and_power_take_units_and_sockets_multiply_cores():
    cpu = {"coreCount": 8, "count": 2, "coreSpeed": "2.5 GHz"}
    read = Host.model_validate(host(model=LINEAR | {"maxPower": "0.4 kW"}) | {"cpu": cpu})
    assert (read.cores, read.capacity_mhz, read.cpu_power_model.range_w) == (16, 40_000, (100, 400))


def test_the_power_model_has_an_older_name_and_a_default():
    bare = {key: value for key, value in host().items() if key != "cpuPowerModel"}
    assert Host.model_validate(bare | {"powerModel": LINEAR}).cpu_power_model.range_w == (100, 300)
    assert Host.model_validate(bare).cpu_power_model.range_w == (200, 400)


def test_hosts_are_named_as_in_opendc():
    assert topology(host("A", 2), host("B"), host("A")).host_names() == ["A", "A-0", "B", "A-1"]


@given(st.lists(st.sampled_from(["a", "a-0", "a-1", "a-0-0", "b"])))
def test_names_never_collide(names):
    assert len(set(unique_names(names))) == len(names)


def test_a_topology_is_written_back_without_defaults():
    site = topology(host(frequencyControl={"raplHeadW": None}))
    assert site.as_written() == {
        "clusters": [{"name": "C", "hosts": [host(frequencyControl={"raplHeadW": None})]}]
    }
    assert Topology.model_validate(site.as_written()) == site


@pytest.mark.parametrize(
    ("site", "warning"),
    [
        (topology(host(gpu={"coreCount": 1})), "there is no gpuPowerModel"),
        (topology(battery={"capacity": 1}), "battery is not simulated"),
        (topology(host(mhz=2.1)), "'2.1 GHz'"),
        (topology(host(model=LINEAR | {"modelType": "exponent", "alphaUtil": 0})), "counts as 1"),
        (topology(host(frequencyControl={"capWatts": 10})), "clamped to 80 W"),
    ],
)
def test_what_will_not_have_the_effect_that_it_seems_to_is_warned_of(site, warning):
    assert mentions(site.warnings(), warning)
    assert not topology().warnings()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (host(count=0), "count: it should be greater than 0"),
        (host(mhz="2,1 GHz"), "cpu.coreSpeed: write a number, or a quantity such as '2.1 GHz'"),
        (host(cont=3), "unknown key 'cont'; did you mean 'count'?"),
        (host(model={"modelType": "mse"}), "needs both idlePower and maxPower"),
        (host(model=LINEAR | {"idlePower": float("nan")}), "cpuPowerModel.idlePower"),
        (host(model={"modelType": "interpolated", "points": [[0, 1], [0.5, 2]]}), "from load 0 to load 1"),
        (host(frequencyControl={"fMinMHz": 4000}), "fMinMHz (4000) is above fMaxMHz"),
    ],
)
def test_a_bad_host_is_refused_with_the_key(bad, message):
    with refused(message):
        validated(Host, bad, "site.json")
