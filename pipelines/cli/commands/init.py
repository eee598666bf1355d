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
    from_log: Annotated[
        str | None, typer.Option(metavar="FILE", help="A Slurm log, for the hosts' names and partitions.")
    ] = None,
    hosts: Annotated[
        int | None, typer.Option(metavar="N", help="The number of hosts. Default: the log's nodes, or 32.")
    ] = None,
    cores: Annotated[
        int | None, typer.Option(metavar="N", help="Physical cores in one host. Default: the log's, or 64.")
    ] = None,
    speed: Annotated[str, typer.Option(metavar="MHZ", help="A core's speed.")] = "2.5 GHz",
    memory: Annotated[str, typer.Option(metavar="SIZE", help="One host's memory.")] = "256 GiB",
    idle_power: Annotated[str, typer.Option(metavar="WATTS", help="One idle host's draw.")] = "150 W",
    max_power: Annotated[str, typer.Option(metavar="WATTS", help="One host's draw at full load.")] = "600 W",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Write a starter configuration and a topology, of identical hosts or of the nodes in a log."""
    from ....formats.inputs.description import describe_site
    from ....formats.inputs.workload.node_groups import NodeGroup, node_groups
    from ....formats.parsing.findings import Findings
    from ....models.errors import InputError, validated
    from ....models.site.topology import Topology

    # With a factor of 1 the curve is a straight line, and both ways of calibrating can bend it.
    curve = {"modelType": "mse", "idlePower": idle_power, "maxPower": max_power, "calibrationFactor": 1}
    findings = Findings()
    groups = node_groups(Path(from_log), findings) if from_log else [NodeGroup(None, [], 0)]
    if hosts is not None and any(group.names for group in groups):
        raise InputError(f"{from_log} names its nodes, so leave out --hosts")
    drafts = [
        {
            "name": "-".join(group.partitions) if len(groups) > 1 and group.partitions else "node",
            **({"names": group.names} if group.names else {"count": 32 if hosts is None else hosts}),
            **({"partitions": group.partitions} if group.partitions else {}),
            "cpu": {"coreCount": (group.cpus or 64) if cores is None else cores, "coreSpeed": speed},
            "memory": {"memorySize": memory},
            "cpuPowerModel": curve,
        }
        for group in groups
    ]
    topology = validated(Topology, {"clusters": [{"name": "site", "hosts": drafts}]}, "the topology")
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
    warnings = findings.warnings + topology.warnings()
    if (memory_mib := next(topology.hosts()).memory.memory_size) <= 2048 and memory.strip().isdigit():
        warnings.append(f"a host has {memory_mib:,} MiB; if GiB were meant, write them like '256 GiB'")
    notes = []
    if topology.has_names:
        notes.append("a node that ran no job is not in the log; add such nodes to `names`")
    if cores is None and any(group.cpus for group in groups):
        notes.append(
            "coreCount is the most CPUs that a job had on one node, hyperthreads included; correct it and "
            "each group's memory and watts"
        )
    show_findings(notes, warnings)
    show(f"Next: shadowatt check WORKLOAD --config {quote(str(config_path))}")
