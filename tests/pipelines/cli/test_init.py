import re

from shadowatt.formats.inputs.settings_file import load_settings
from shadowatt.formats.inputs.site import read_topology
from support.cli import shadowatt
from support.readers import sacct


def test_the_topology_has_the_hosts_that_the_flags_describe(tmp_path):
    flags = ["--hosts", 3, "--cores", 8, "--speed", "2 GHz", "--idle-power", 50, "--max-power", "0.2 kW"]
    result = shadowatt("init", tmp_path / "new", *flags)
    [host] = read_topology(tmp_path / "new/topology.json").hosts()
    assert (host.count, host.capacity_mhz, host.cpu_power_model.range_w) == (3, 16_000, (50, 200))
    assert "3 hosts with 24 cores, drawing 150 to 600 W" in result.out
    assert "Warning" not in result.out


def test_the_configuration_loads_as_written_and_with_every_setting_switched_on(tmp_path):
    shadowatt("init", tmp_path)
    path = tmp_path / "config.yaml"
    settings = load_settings(path)
    assert settings.inputs.topology == str(tmp_path / "topology.json")
    assert settings.twin_spec() == load_settings(None).twin_spec()
    path.write_text(re.sub(r"(?m)^( +)# (?=\w+: )", r"\1", path.read_text()))
    assert load_settings(path).inputs.power_missing == "fill"


def test_files_are_only_replaced_on_request(tmp_path):
    (tmp_path / "topology.json").write_text("mine")
    result = shadowatt("init", tmp_path)
    assert (result.status, "--overwrite" in result.err) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert shadowatt("init", tmp_path, "--overwrite").status == 0


def test_impossible_hosts_are_refused_and_unlikely_units_warned_of(tmp_path):
    result = shadowatt("init", tmp_path, "--idle-power", 900)
    assert (result.status, "above maxPower" in result.err) == (2, True)
    assert not list(tmp_path.iterdir())
    assert shadowatt("init", tmp_path, "--speed", 2.5, "--memory", 256).out.count("Warning") == 2


def test_a_log_gives_names_partitions_and_cores(tmp_path):
    jobs = [
        {"NNodes": 3, "NCPUS": 96, "NodeList": "c[8-10]"},
        {"NodeList": "c11"},
        {"Partition": "short", "NodeList": "c11"},
        {"Partition": "fat", "NCPUS": 128, "NodeList": "f1"},
        {"Partition": "fat,short", "Start": "Unknown", "NCPUS": 999, "NodeList": "None assigned"},
    ]
    (log := tmp_path / "sacct.txt").write_text(sacct(*jobs))
    assert shadowatt("init", tmp_path, "--from-log", log).status == 0
    assert [(h.names, h.partitions, h.cores) for h in read_topology(tmp_path / "topology.json").hosts()] == [
        ("c[8-10]", ["batch"], 32),
        ("c11", ["batch", "short"], 32),
        ("f1", ["fat"], 128),
    ]
    checked = shadowatt("check", log, "--config", tmp_path / "config.yaml").out
    assert "6 on their recorded nodes" in checked and "No warnings" in checked


def test_a_log_without_nodes_gives_its_partitions(tmp_path):
    (log := tmp_path / "sacct.txt").write_text(sacct({}, {"Partition": "long"}))
    shadowatt("init", tmp_path, "--from-log", log, "--hosts", 3, "--cores", 8)
    [host] = read_topology(tmp_path / "topology.json").hosts()
    assert (host.names, host.count, host.cores, host.partitions) == (None, 3, 8, ["batch", "long"])
