import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowatt.models import InputError, codec

LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()


@given(st.recursive(LEAVES, lambda parts: st.lists(parts) | st.dictionaries(st.text(), parts), max_leaves=12))
def test_plain_values_come_back(value):
    assert codec.decode(codec.encode(value)) == value


def test_arrays_and_tables_come_back():
    records, table = np.array([(1, 2.5)], [("a", "i8"), ("b", "f8")]), pa.table({"x": ["é", None]})
    decoded = codec.decode(codec.encode([records, table]))
    assert (decoded[0].dtype, decoded[0].tolist(), decoded[1]) == (records.dtype, [(1, 2.5)], table)


@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 3)])
@pytest.mark.parametrize("kind", ["?", "U3", [("a", "i1"), ("b", "f8", (2,)), ("c", [("d", "i4", (2, 2))])]])
def test_an_array_of_any_shape_and_layout_comes_back_writable(shape, kind):
    dtype = np.dtype(kind, align=True)
    array = np.arange(np.prod(shape)).astype(dtype).reshape(shape).T

    decoded = codec.decode(codec.encode(array))

    assert (decoded.dtype, decoded.shape, decoded.flags.writeable) == (dtype, array.shape, True)
    assert decoded.flags.aligned and np.array_equal(decoded, array)


def test_threads_decode_side_by_side_while_garbage_collections_interrupt_them():
    records = np.zeros(2, [(f"field_{n}", "f8") for n in range(40)])
    data, thresholds = codec.encode(records), gc.get_threshold()
    gc.callbacks.append(lambda *_: time.sleep(0))  # As a finalizer that releases the GIL does.
    gc.set_threshold(50)
    try:
        with ThreadPoolExecutor(4) as pool:
            decoded = list(pool.map(codec.decode, [data] * 40))
    finally:
        gc.callbacks.pop()
        gc.set_threshold(*thresholds)
    assert [array.tolist() for array in decoded] == [records.tolist()] * 40


def test_a_newer_format_and_foreign_bytes_are_refused():
    with pytest.raises(InputError, match="newer Shadowatt"):
        codec.decode(b"SHWT\xff" + codec.encode(1)[5:])
    with pytest.raises(InputError, match="not state"):
        codec.decode(b"something else entirely")
