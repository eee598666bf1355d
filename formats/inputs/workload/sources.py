"""Which reader a workload needs."""

import re
from pathlib import Path

import pyarrow as pa

from ....config.inputs import InputSettings
from ....models.errors import InputError
from ....models.site.topology import Topology
from ...parsing.findings import Findings
from ...parsing.tables import is_parquet
from ...parsing.text import extension, first_lines
from .folder import Folder
from .hosts import Hosts
from .job_tasks import tasks_from_jobs
from .joulie import read_joulie
from .opendt import read_opendt
from .sacct import read_sacct
from .sacct_lines import COMMAND
from .swf import looks_like_swf, read_swf


def read_tasks(
    path: Path, folder: Folder, topology: Topology, inputs: InputSettings, findings: Findings
) -> tuple[pa.Table, bool]:
    """A TASKS table in file order, and whether it came from a scheduler log."""
    head = [] if folder.tasks or is_parquet(path) else first_lines(path)
    hosts = Hosts(topology)
    opening = "\n".join(head).lstrip()
    if head and not opening:
        raise InputError(f"{path}: the file is empty")
    if opening.startswith("{") and re.search(r'"(meta|jobs)" *:', opening[:100]):
        raise InputError(f"{path}: sacct's JSON is not read; export with `{COMMAND}`")
    if not head or (re.search(r"(?i)submission[ _]?time", opening[:5000]) and not looks_like_swf(head)):
        tasks = read_opendt(folder.tasks or _lone_table(path), folder.fragments, inputs, hosts, findings)
    elif extension(path) in (".jsonl", ".ndjson", ".json") or opening.startswith("{"):
        tasks = read_joulie(path, inputs, hosts, findings)
    else:
        is_swf = extension(path) == ".swf" or looks_like_swf(head)
        jobs = read_swf(path, findings) if is_swf else read_sacct(path, head, inputs, findings)
        return tasks_from_jobs(jobs, hosts, inputs, str(path), findings), True
    if inputs.partition:
        raise InputError(f"{path}: --partition needs a scheduler log; this workload has no partitions")
    return tasks, False


def _lone_table(path: Path) -> Path:
    if path.stem.lower() == "tasks" and any(path.parent.glob("fragments.*")):
        raise InputError(f"{path}: name its folder instead, so that the fragments beside it are read too")
    return path
