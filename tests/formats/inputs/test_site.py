import pytest

from shadowatt.formats.inputs.site import read_topology, site_from_message
from support.readers import mentions, refused, sacct, site_json, timed
from support.workloads import host, topology


def naming(path):
    return site_json(powerSource={"carbonTracePath": path})


@pytest.mark.parametrize("named", ["grid.csv", "/app/workload/grid.parquet", "C:\\traces\\grid.csv"])
def test_a_trace_is_looked_for_by_its_name(files, named):
    files.write("grid.csv", timed("time,intensity", 56))
    assert files.load(sacct(), site=naming(named)).site.carbon["C"].grams_per_kwh.tolist() == [56]


def test_a_missing_trace_leaves_carbon_unknown_unless_the_option_gives_it(files):
    loaded = files.load(sacct(), site=naming("gone.csv"))
    assert not loaded.site.carbon
    assert mentions(loaded.warnings, "'gone.csv' was not found")
    assert files.load(sacct(), site=naming("gone.csv"), carbon=9).site.carbon["C"].grams_per_kwh.tolist() == [
        9
    ]


def test_a_message_reaches_no_file_outside_the_carbon_folder(files):
    folder = str(files.write("traces/fr.csv", timed("time,intensity", 56)).parent)
    private = files.write("private.csv", timed("time,intensity", 1))

    def carbon(named, carbon_dir=folder):
        return site_from_message(topology(powerSource={"carbonTracePath": named}), None, carbon_dir).carbon

    assert carbon("/app/fr.csv")["C"].grams_per_kwh.tolist() == [56]
    assert carbon("../private.csv") == carbon(str(private)) == carbon(str(private), None) == {}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("site.json", "\ufeff" + site_json(host()).replace(", ", ",\r\n\t")),
        ("site.json", site_json(host()).replace("linear", " Linear")),
        ("site.json", f'{{"timestamp": "2025-03-13T08:00:00", "topology": {site_json(host())}}}'),
        ("site.yaml", site_json(host()).replace('"', "")),
    ],
)
def test_a_topology_as_people_save_it_is_the_same(files, name, text):
    assert read_topology(files.write(name, text)) == topology()


def test_a_bad_topology_is_refused_with_file_and_key(files):
    model = {"modelType": "linear", "idlePower": 400, "maxPower": 300}
    with refused("site.json: clusters[0].hosts[0].cpuPowerModel: idlePower (400 W) is above maxPower"):
        files.load(sacct(), site=site_json(host(model=model)))


def test_a_calibrated_property_that_the_model_lacks_is_refused(files):
    with refused("site.json", "linear model", "'cpuPowerModel.calibrationFactor'"):
        files.load(sacct(), calibration="grid")
