"""A calibrator of the user's own. Importing this loads no compiled code."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .. import codec
from ..errors import InputError
from ..site.topology import Topology


@dataclass(frozen=True)
class MeteredWindow:
    """One window's readings, and a way to try any power model on what the hosts did in it."""

    topology: Topology  # In force during the window.
    times_ms: NDArray[np.int64]
    metered_w: NDArray[np.float64]  # All above 0.
    predict: Callable[[Topology], NDArray[np.float64]]  # What the meter would have read at those times.


class Calibrator(Protocol):
    """A dataclass whose `calibrate` takes each MeteredWindow, and gives the next window's topology or None.

    Its fields are its state, and may hold numbers, text, lists, dicts and arrays. The topology may differ in
    `cpuPowerModel` and `overheadWatts`.
    """

    def calibrate(self, window: MeteredWindow) -> Topology | None: ...


class PackedCalibrator:
    """A calibrator as it was given. Wherever this is unpickled, the codec learns of its class."""

    def __init__(self, calibrator: Any) -> None:
        kind = type(calibrator)
        if not (dataclasses.is_dataclass(kind) and hasattr(kind, "calibrate")):
            raise InputError("calibrator must be an instance of a dataclass that has a method `calibrate`")
        codec.stored_as(f"calibrator named {kind.__name__}")(kind)
        try:
            self.state = codec.encode(calibrator)
        except TypeError as error:
            raise InputError(
                f"calibrator: its fields may hold numbers, text, lists, dicts and arrays ({error})"
            ) from None
        self._calibrator = calibrator

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedCalibrator, (self._calibrator,)
