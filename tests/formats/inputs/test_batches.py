from dataclasses import replace

import numpy as np
import pyarrow as pa

from shadowatt.formats.inputs import batches
from shadowatt.models.inputs.by_node import node_columns, node_matrices
from shadowatt.models.inputs.tables import LOADS, READINGS, table_of
from support.readers import EIGHT_O_CLOCK_MS, sacct


def test_rows_with_many_nodes_come_in_small_batches_that_share_the_tables_memory(files, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_NODE_VALUES", 1000)
    values = np.ones((60, 100), np.float32)
    nodes, matrix = node_columns([f"c{n}" for n in range(100)], values)
    times_ms = EIGHT_O_CLOCK_MS + 60_000 * np.arange(60)
    readings = table_of(READINGS, time_ms=times_ms, nodes=nodes, node_w=matrix)
    loads = table_of(LOADS, time_ms=times_ms + 3_600_000, nodes=nodes, cpu_load=matrix)
    arrivals = list(batches.batch_arrivals(replace(files.load(sacct()), readings=readings, loads=loads)))
    for table, role, name in [(readings, "readings", "node_w"), (loads, "loads", "cpu_load")]:
        parts = [getattr(each, role) for each in arrivals]
        assert max(map(len, parts)) == 10 and pa.concat_tables(parts) == table
        assert all(np.shares_memory(m, values) for part in parts for *_, m in node_matrices(part, name))
