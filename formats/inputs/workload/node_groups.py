"""The nodes and partitions that a Slurm log shows, from which a topology is drafted."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ....models import limits
from ....models.errors import InputError
from ....models.site.hostlist import expand
from ...parsing.findings import Findings
from ...parsing.source_table import matches, pc
from ...parsing.text import first_lines
from .node_lists import host_list, list_sizes
from .sacct_fields import NONE, count, text
from .sacct_lines import COMMAND, read_job_rows


class NodeGroup(NamedTuple):
    names: str | None  # A host list.
    partitions: list[str]
    cpus: int  # The most that a job in these partitions had on one node. 0 is unknown.


def node_groups(path: Path, findings: Findings) -> list[NodeGroup]:
    """Nodes that ran jobs of the same partitions form a group. Without NodeList there is one, nameless."""
    sheet = read_job_rows(path, first_lines(path), None, findings).tolerant(findings)
    if not sheet.find("NodeList", "Partition"):
        raise InputError(f"{path}: it has neither NodeList nor Partition; export with `{COMMAND}`")
    lists, partitions = text(sheet, "NodeList").fill_null(""), text(sheet, "Partition").fill_null("")
    sizes = list_sizes(pc.if_else(matches(lists, NONE), None, lists))
    listed = (sizes > 0) & (sizes <= limits.MAX_JOB_HOSTS)
    nodes = np.where(listed, sizes, count(sheet, None, "node", "NNodes", "AllocNodes"))
    cpus = np.nan_to_num(count(sheet, None, "cpu", "NCPUS", "AllocCPUS") / np.maximum(nodes, 1))
    jobs = pa.table({"nodes": lists, "partitions": partitions, "cpus": np.ceil(cpus)})
    jobs = jobs.filter((listed if listed.any() else True) & (cpus <= limits.MAX_CORES_PER_HOST))
    distinct = jobs.group_by(["nodes", "partitions"]).aggregate([("cpus", "max")])
    most_cpus: dict[str, int] = defaultdict(int)
    partitions_of: dict[str, set[str]] = defaultdict(set)
    for job in distinct.to_pylist():
        for partition in job["partitions"].split(","):
            most_cpus[partition] = max(most_cpus[partition], int(job["cpus_max"]))
            for node in expand(job["nodes"]) if listed.any() else [""]:
                partitions_of[node].add(partition)
        if len(partitions_of) > limits.MAX_HOSTS:
            raise InputError(f"{path}: its nodes are over the limit of {limits.MAX_HOSTS:,} hosts")
    members = defaultdict(list)
    for node, served in partitions_of.items():
        members[tuple(sorted(served))].append(node)
    return [
        NodeGroup(host_list(names) or None, [*filter(None, served)], max(map(most_cpus.__getitem__, served)))
        for served, names in sorted(members.items())
    ]
