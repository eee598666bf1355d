"""What can be checked of the container files without a Docker engine."""

import re
from importlib.metadata import version
from pathlib import Path

import pytest
import typer
import yaml

from shadowatt.pipelines.cli.app import create_app
from shadowatt.pipelines.runners.beam_options import refuse_unknown

DEPLOY = Path(__file__).resolve().parents[1] / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


def test_images_have_the_versions_that_the_tests_run_on():
    flink_pom, kafka_pom = ((DEPLOY / f"local/{name}.pom.xml").read_text() for name in ("flink", "kafka"))
    flink, beam = re.search(r"runners-flink-([\d.]+)</artifactId>\s*<version>(.*)<", flink_pom).groups()

    assert beam == version("apache-beam")
    assert f"_sdk:{beam} AS worker" in DOCKERFILE
    assert SERVICES["jobmanager"]["image"].startswith(f"flink:{flink}-")
    assert f"<version>{SERVICES['kafka']['image'].partition(':')[2]}</version>" in kafka_pom


@pytest.mark.parametrize("service", ["twin", "dashboard"])
def test_the_commands_are_ones_that_the_product_takes(service):
    name, *arguments = SERVICES[service]["command"]
    dashes = [*arguments, "--"].index("--")

    context = typer.main.get_command(create_app()).commands[name].make_context(name, arguments[:dashes])

    assert "/runs/live" in context.params.values()
    assert f" AS {SERVICES[service]['build']['target']}\n" in DOCKERFILE
    refuse_unknown(arguments[dashes + 1 :])


def test_no_port_is_open_beyond_the_machine():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]

    assert [port.partition(":")[0] for port in ports] == ["127.0.0.1"] * 3


def test_every_lasting_service_comes_back_after_a_failure_or_a_reboot():
    policies = {name: service.get("restart") for name, service in SERVICES.items()}

    assert policies == dict.fromkeys(SERVICES, "unless-stopped") | {"folders": None}


def test_the_worker_shares_a_network_with_the_task_manager_that_belongs_to_neither():
    (mode,) = {SERVICES[name].get("network_mode") for name in ("worker", "taskmanager")}

    assert SERVICES[mode.removeprefix("service:")]["command"] == ["sleep", "infinity"]


def test_all_images_are_built_for_one_python_that_the_user_can_choose():
    (chosen,) = {each["build"]["args"]["PYTHON_VERSION"] for each in SERVICES.values() if "build" in each}

    assert chosen.startswith("${SHADOWATT_PYTHON_VERSION:-")
    assert re.search(
        r"^ARG PYTHON_VERSION=.*^FROM apache/beam_python\$\{PYTHON_VERSION}", DOCKERFILE, re.S | re.M
    )


def test_the_systemd_units_command_is_one_that_the_product_takes():
    (command,) = re.findall(r"(?m)^ExecStart=\S+ (.*)", (DEPLOY / "shadowatt-follow.service").read_text())
    name, *arguments = command.split()

    context = typer.main.get_command(create_app()).commands[name].make_context(name, arguments)

    assert (name, context.params["keep_days"]) == ("follow", 30)
