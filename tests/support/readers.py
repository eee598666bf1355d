"""Small input files, and reading them."""

import json
from contextlib import contextmanager

import pytest

from shadowatt.config import Settings
from shadowatt.formats.inputs.load import load_inputs
from shadowatt.formats.inputs.power.meter import read_power
from shadowatt.formats.parsing.findings import Findings
from shadowatt.models.errors import InputError
from shadowatt.models.site.topology import Topology
from support.workloads import host

EIGHT_O_CLOCK_MS = 1_741_852_800_000  # 2025-03-13T08:00:00Z
JOB = {
    "JobID": "1",
    "JobName": "run",
    "Partition": "batch",
    "Submit": "2025-03-13T07:00:00",
    "Start": "2025-03-13T08:00:00",
    "End": "2025-03-13T09:00:00",
    "Elapsed": "01:00:00",
    "State": "COMPLETED",
    "NNodes": "1",
    "NCPUS": "4",
    "ReqMem": "4G",
    "TotalCPU": "02:00:00",
}


def site_json(*hosts, **cluster):
    """By default four hosts with 16 cores of 1,000 MHz and 256 GiB, which draw 100 to 300 W each."""
    hosts = list(hosts) or [host(count=4, cores=16, memory=262_144)]
    return json.dumps({"clusters": [{"name": "C", "hosts": hosts, **cluster}]})


def sacct(*jobs, fields=None):
    """A log in which each job is JOB, numbered from 1, with the given fields changed or added."""
    rows = [JOB | {"JobID": str(number)} | job for number, job in enumerate(jobs or [{}], 1)]
    fields = fields or list(dict.fromkeys(name for row in rows for name in row))
    lines = [fields, *([str(row.get(name, "")) for name in fields] for row in rows)]
    return "".join("|".join(line) + "\n" for line in lines)


def timed(header, *rows, minutes=5):
    """A table whose rows begin with times from 08:00 on."""
    clocks = (divmod(480 + minutes * number, 60) for number in range(len(rows)))
    lines = (f"2025-03-13 {h:02}:{m:02}:00,{row}\n" for (h, m), row in zip(clocks, rows, strict=True))
    return f"{header}\n{''.join(lines)}"


def prometheus(*series, **answer):
    """A range query's answer from (labels, values), 30 s apart from 08:00 on. None is no sample."""
    result = [
        {
            "metric": labels,
            "values": [[1_741_852_800 + 30 * n, str(v)] for n, v in enumerate(values) if v is not None],
        }
        for labels, values in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}, **answer})


def wide(**columns):
    """A table with a column for each keyword."""
    rows = (
        ",".join("" if cell is None else str(cell) for cell in row)
        for row in zip(*columns.values(), strict=True)
    )
    return timed(",".join(["time", *columns]), *rows)


class Files:
    """A folder to write inputs into."""

    def __init__(self, folder):
        self.folder = folder
        self.findings = Findings()

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def load(self, content, name="log.txt", site=None, **options):
        topology = self.write("site.json", site or site_json())
        return load_inputs(self.write(name, content), Settings().with_options(topology=topology, **options))

    def measured(self, read, content, name="meter.csv", site=None, **options):
        self.findings = Findings()
        inputs = Settings().with_options(**options).inputs
        topology = site and Topology.model_validate_json(site)
        return read(self.write(name, content), inputs, EIGHT_O_CLOCK_MS, self.findings, topology)

    def meter(self, content, name="meter.csv", **options):
        """Watts by seconds since 08:00, which relative times also count from."""
        table = self.measured(read_power, content, name, **options)
        return {
            (row["time_ms"] - EIGHT_O_CLOCK_MS) / 1000: row["power_w"] and round(row["power_w"], 6)
            for row in table.to_pylist()
        }


def column(inputs, name):
    return inputs.tasks[name].to_pylist()


def mentions(texts, *parts):
    return any(all(part in text for part in parts) for text in texts)


@contextmanager
def refused(*parts):
    """Expects an InputError whose message holds each of `parts`."""
    with pytest.raises(InputError) as caught:
        yield
    assert mentions([str(caught.value)], *parts), str(caught.value)
