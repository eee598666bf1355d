"""Stored data outlives changes to the code. `tests/test_format_1.py` has whole runs."""

import dataclasses
import importlib
import json
import pkgutil
import struct

import numpy as np
import pyarrow as pa
import pytest

import shadowatt.models
from benchmarks.known_sites import KnownSite
from shadowatt.models import codec
from shadowatt.models.calibration.prediction.correction import Corrector
from shadowatt.models.conforming import conform_records, conform_table
from shadowatt.models.registry import CLASSES
from shadowatt.models.site import topology as topology_module
from shadowatt.models.site.keys import type_key
from support.calibration import learn
from support.format_1 import STORED


def as_format_1(value):
    data = codec.encode(value)
    return data[:4] + struct.pack("<H", 1) + data[6:]


def test_a_corrector_stored_with_three_terms_keeps_them_and_starts_the_two_memories_at_1():
    corrector = codec.decode(as_format_1(Corrector(np.array([0.1, 0.2, 0.3]), np.eye(3), np.ones(3))))
    assert corrector.weights.tolist() == [0.1, 0.2, 0.3, 1, 1]
    assert corrector.gram.tolist() == np.diag([1, 1, 1, 0, 0]).tolist()
    assert corrector.moment.tolist() == [1, 1, 1, 0, 0]


def stored_classes():
    for module in pkgutil.walk_packages(shadowatt.models.__path__, "shadowatt.models."):
        importlib.import_module(module.name)
    return [cls for cls in CLASSES.values() if dataclasses.is_dataclass(cls)]


def test_every_stored_table_and_array_of_records_states_its_layout():
    site = KnownSite.drawn(0, nodes=4, days=0.1)
    twin = learn(site.topology(), site.tasks, site.node_meters(), load=site.loads()).twin
    waiting, unstated = [twin], []
    while waiting:
        value = waiting.pop()
        if isinstance(value, list | dict):
            waiting += value.values() if isinstance(value, dict) else value
        for field in dataclasses.fields(value) if dataclasses.is_dataclass(value) else ():
            waiting.append(held := getattr(value, field.name))
            has_fields = isinstance(held, pa.Table) or (isinstance(held, np.ndarray) and held.dtype.names)
            if has_fields and field.name not in codec.layouts_of(type(value)):
                unstated.append(f"{type(value).__name__}.{field.name}")
    unstated += [
        f"{cls.__name__}.{field.name}"
        for cls in stored_classes()
        for field in dataclasses.fields(cls)
        if field.type is pa.Table
    ]
    assert unstated == []


def test_a_host_types_key_is_format_1s_and_stays_when_a_model_gains_a_field():
    class Cpu(topology_module.Cpu):
        sockets: int = 1

    class Host(topology_module.Host):
        cpu: Cpu

    snapshots = b"".join(
        path.read_bytes() for path in (STORED / "interrupted/state").rglob("*") if path.is_file()
    )
    written = json.loads((STORED / "interrupted/topology.json").read_text())["clusters"][0]["hosts"][0]
    key = type_key(topology_module.Host(**written))

    assert json.dumps(key).encode() in snapshots
    assert type_key(Host(**written)) == key
    assert type_key(Host(**written | {"cpu": written["cpu"] | {"sockets": 2}})) != key


def test_a_column_or_field_that_today_has_no_place_for_is_not_dropped():
    with pytest.raises(KeyError, match="gone"):
        conform_table(pa.table({"gone": [1]}), pa.schema([("kept", pa.int64())]))
    with pytest.raises(KeyError, match="gone"):
        conform_records(np.zeros(1, [("gone", "i8")]), np.dtype([("kept", "i8")]))
