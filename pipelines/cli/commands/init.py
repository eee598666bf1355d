"""`shadowatt init`."""

import json
from importlib import resources
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from ..console import show, show_findings


def init(
    folder: Annotated[str, typer.Argument(metavar="[FOLDER]", help="Where to write the two files.")] = ".",
    hosts: Annotated[int, typer.Option(metavar="N", help="The number of hosts.")] = 32,
    cores: Annotated[int, typer.Option(metavar="N", help="Physical cores in one host.")] = 64,
    speed: Annotated[str, typer.Option(metavar="MHZ", help="A core's speed.")] = "2.5 GHz",
    memory: Annotated[str, typer.Option(metavar="SIZE", help="One host's memory.")] = "256 GiB",
    idle_power: Annotated[str, typer.Option(metavar="WATTS", help="One idle host's draw.")] = "150 W",
    max_power: Annotated[str, typer.Option(metavar="WATTS", help="One host's draw at full load.")] = "600 W",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Write a starter configuration and a topology of identical hosts."""
    from ....formats.inputs.description import describe_site
    from ....models.errors import InputError, validated
    from ....models.site.topology import Topology

    # With a factor of 1 the curve is a straight line, and both ways of calibrating can bend it.
    curve = {"modelType": "mse", "idlePower": idle_power, "maxPower": max_power, "calibrationFactor": 1}
    host = {
        "name": "node",
        "count": hosts,
        "cpu": {"coreCount": cores, "coreSpeed": speed},
        "memory": {"memorySize": memory},
        "cpuPowerModel": curve,
    }
    topology = validated(Topology, {"clusters": [{"name": "site", "hosts": [host]}]}, "the topology")
    config_path, topology_path = Path(folder, "config.yaml"), Path(folder, "topology.json")
    texts = {
        config_path: resources.files("shadowatt.config").joinpath("starter.yaml").read_text("utf-8"),
        topology_path: json.dumps(topology.as_written(), indent=2) + "\n",
    }
    try:
        if existing := [path for path in texts if path.exists() and not overwrite]:
            raise InputError(f"{existing[0]} exists; give --overwrite to replace it, or name another folder")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            path.write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"{error.filename or folder}: cannot be written: {error.strerror}") from None
    show(f"Wrote {config_path} and {topology_path}: {describe_site(topology)}")
    warnings = topology.warnings()
    if (memory_mib := next(topology.hosts()).memory.memory_size) <= 2048 and memory.strip().isdigit():
        warnings.append(f"a host has {memory_mib:,} MiB; if GiB were meant, write them like '256 GiB'")
    show_findings([], warnings)
    show(f"Next: shadowatt check WORKLOAD --config {quote(str(config_path))}")
