"""How the cost of a whole backfill grows with time and with the site."""

import tempfile
from dataclasses import replace

from shadowatt.formats.inputs.workload.writer import write_workload
from shadowatt.models import Topology
from shadowatt.models.twin.synthetic import Recording

from .measure import SHADOWATT, Cost, backfill_command, median_costs, show_costs, show_target
from .workloads import busy_site, long_queue


def weeks(scratch: str, repeats: int) -> None:
    """Ten times the weeks."""
    one, ten = _compare({"1 week": busy_site(1), "10 weeks": busy_site(10)}, scratch, repeats)
    show_target("Times the time", ten.wall_s / one.wall_s, most=11)
    show_target("MB of memory", ten.memory_mb, most=2000)


def hosts(scratch: str, repeats: int) -> None:
    """Ten times the hosts and the tasks."""
    sizes = {f"{hosts:,} hosts, {20 * hosts:,} tasks": hosts for hosts in (10_000, 100_000)}
    one, ten = _compare(
        {name: long_queue(20 * hosts, hosts) for name, hosts in sizes.items()}, scratch, repeats
    )
    show_target("Times the time", ten.wall_s / one.wall_s, most=12)


def groups(scratch: str, repeats: int) -> None:
    """Like hosts, listed one by one."""
    together = busy_site(hosts=1000)
    (host,) = together.topology.as_written()["clusters"][0]["hosts"]
    hosts = [host | {"name": f"node{number}", "count": 1} for number in range(1000)]
    apart = replace(together, topology=Topology.model_validate({"clusters": [{"hosts": hosts}]}))
    one, many = _compare({"1,000 hosts in one group": together, "In 1,000 groups": apart}, scratch, repeats)
    show_target("Times the memory", many.memory_mb / one.memory_mb, most=1.5)


def start_up(repeats: int) -> None:
    """`shadowatt --help`."""
    (cost,) = median_costs({"--help": [*SHADOWATT, "--help"]}, repeats + 2).values()
    show_target("Seconds", cost.wall_s, most=0.4)


def _compare(recordings: dict[str, Recording], scratch: str, repeats: int) -> list[Cost]:
    commands = {}
    for name, recording in recordings.items():
        folder = tempfile.mkdtemp(dir=scratch)  # A used one may hold another workload's meter.
        write_workload(folder, recording)
        commands[name] = backfill_command(folder, scratch)
    costs = median_costs(commands, repeats)
    show_costs(costs)
    return list(costs.values())
