import pytest

from shadowatt.config import Settings
from shadowatt.formats.inputs.settings_file import load_settings
from support.readers import EIGHT_O_CLOCK_MS, refused


@pytest.fixture
def load(tmp_path):
    def load(text, **keywords):
        (tmp_path / "config.yaml").write_bytes(text.encode())
        return load_settings(tmp_path / "config.yaml", **keywords)

    return load


@pytest.mark.parametrize(
    ("name", "speed", "minutes", "calibration"),
    [("default", 1, 5, "off"), ("experiment_1", 300, 60, "off"), ("experiment_2", 300, 60, "grid")],
)
def test_opendts_files_load_unchanged_and_mean_the_same(shared, name, speed, minutes, calibration):
    settings = load_settings(shared / f"opendt-configs/{name}.yaml")
    spec = settings.twin_spec()
    assert (settings.global_.speed_factor, spec.window_ms, spec.calibration) == (
        speed,
        minutes * 60_000,
        calibration,
    )
    assert settings.kafka.topic("power").name == "dc.power"


@pytest.mark.parametrize(
    ("text", "calibration"),
    [
        ("", "curve"),
        ("global:\nservices:\n  calibrator:\n", "curve"),
        ("global: {calibration_enabled: no}", "off"),
        ("services: {calibrator: {method: off}}", "off"),
        ("services: {calibrator: {asym_util_max: 5, max_value: 1}}", "grid"),
        ("\ufeffservices:\r\n  calibrator:\r\n    method: Grid\r\n", "grid"),
    ],
)
def test_the_way_of_calibrating_follows_from_the_file(load, text, calibration):
    assert load(text).calibration == calibration


def test_an_option_beats_the_file_and_leaves_the_rest(load):
    settings = load("services: {simulator: {simulation_frequency_minutes: 60, sample_seconds: 10}}")
    spec = settings.with_options(window_minutes=1, sample_seconds=None).twin_spec()
    assert (spec.window_ms, spec.sample_ms) == (60_000, 10_000)


def test_the_settings_in_force_load_to_the_same_meaning(load):
    settings = load("services: {simulator: {start: 2025-03-13, policy: MemInv}}")
    assert Settings.model_validate(settings.in_force()).twin_spec() == settings.twin_spec()


def test_files_are_relative_to_the_configuration(load, tmp_path):
    inputs = load("inputs: {power: data/pdu.csv, carbon: 250, partition: [a, b]}").inputs
    assert (inputs.power, inputs.carbon, inputs.partition) == (str(tmp_path / "data/pdu.csv"), "250", "a,b")


def test_a_start_is_in_the_zone_of_the_flag_or_else_of_the_file(load):
    text = "inputs: {timezone: CET}\nservices: {simulator: {start: 2025-03-13 09:00}}"
    assert load(text).twin_spec().start_ms == EIGHT_O_CLOCK_MS
    assert load(text, timezone="UTC").twin_spec().start_ms == EIGHT_O_CLOCK_MS + 3_600_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("servces: {}", "unknown key 'servces'; did you mean 'services'?"),
        ("inputs: {time_zone: UTC}", "inputs: unknown key 'time_zone'; did you mean 'timezone'?"),
        ("inputs: {power_unit: mw}", "inputs.power_unit"),
        ("inputs: {assumed_utilisation: 80}", "inputs.assumed_utilisation: 80 is over the limit of 1"),
        ("inputs:\n  assumed_utilisation: 0,8", "not '0,8'"),
        ("services: {simulator: {sample_seconds: 0}}", "services.simulator.sample_seconds"),
        ("services: {simulator: {start: 2025-03-02, end: 2025-03-01}}", "must be after start"),
        ("services: {simulator: 5}", "services.simulator: it should hold keys with values"),
        ("- a", "sections"),
    ],
)
def test_a_bad_file_is_refused_with_the_key(load, text, message):
    with refused("config.yaml", message):
        load(text)
