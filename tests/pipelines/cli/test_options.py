"""Flags follow from the settings' schema."""

import pytest
import typer

from shadowatt.config.settings import OPTIONS
from shadowatt.pipelines.cli import create_app
from shadowatt.pipelines.cli.options import INPUTS, SETTINGS, settings_from, with_flags
from support.cli import shadowatt


def settings_of(*arguments):
    found, app = [], typer.Typer()
    app.command()(with_flags(*SETTINGS, *INPUTS)(lambda **options: found.append(settings_from(**options))))
    app(list(arguments), standalone_mode=False)
    return found[0]


def test_every_option_is_a_flag_with_a_help_text():
    commands = typer.main.get_command(create_app()).commands
    helps = {
        each.name: each.help for name in ("backfill", "replay", "follow") for each in commands[name].params
    }
    assert [name for name in OPTIONS if not helps.get(name)] == []


def test_values_reach_their_keys():
    settings = settings_of(
        *("--window-minutes", "60", "--calibration", "OFF", "--policy", "meminv", "--hosts-table"),
        *("--power-unit", "mW", "--carbon-basis", "lca", "--carbon", "250", "--cpu-overcommit", "1.5"),
        *("--start", "03/04/2025 10:00", "--date-order", "dmy", "--timezone", "+02:00"),
    )
    simulator, inputs = settings.services.simulator, settings.inputs
    assert (simulator.simulation_frequency_minutes, settings.calibration) == (60, "off")
    assert (simulator.policy, simulator.hosts_table, simulator.cpu_overcommit) == ("MemInv", True, 1.5)
    assert (inputs.power_unit, inputs.carbon_basis, inputs.carbon) == ("mW", "lifecycle", "250")
    assert simulator.start.isoformat() == "2025-04-03T08:00:00+00:00"


def test_only_a_flag_that_is_given_beats_the_file(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("services: {simulator: {hosts_table: true, sample_seconds: 60}}")
    simulator = settings_of("--config", str(config), "--no-hosts-table").services.simulator
    assert (simulator.hosts_table, simulator.sample_seconds) == (False, 60)


@pytest.mark.parametrize(("flag", "value"), [("--calibration", "custom"), ("--window-minutes", "soon")])
def test_a_wrong_value_is_refused_with_the_flags_name(flag, value):
    result = shadowatt("check", "anywhere", flag, value)
    assert result.status == 2
    assert flag in result.err
    assert "custom" not in shadowatt("check", "--help").out
