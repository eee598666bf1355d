import re

from shadowatt.formats.inputs.settings_file import load_settings
from shadowatt.formats.inputs.site import read_topology
from support.cli import shadowatt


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
