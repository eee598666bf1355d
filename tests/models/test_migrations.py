"""Stored data outlives changes to the code. `tests/test_format_1.py` has whole runs."""

import struct

import numpy as np

from shadowatt.models import codec
from shadowatt.models.calibration.prediction.correction import Corrector


def as_format_1(value):
    data = codec.encode(value)
    return data[:4] + struct.pack("<H", 1) + data[6:]


def test_a_corrector_stored_with_three_terms_keeps_them_and_starts_the_two_memories_at_1():
    corrector = codec.decode(as_format_1(Corrector(np.array([0.1, 0.2, 0.3]), np.eye(3), np.ones(3))))
    assert corrector.weights.tolist() == [0.1, 0.2, 0.3, 1, 1]
    assert corrector.gram.tolist() == np.diag([1, 1, 1, 0, 0]).tolist()
    assert corrector.moment.tolist() == [1, 1, 1, 0, 0]
