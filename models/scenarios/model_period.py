"""What the baseline hands to its scenarios."""

from dataclasses import dataclass

from ..calibration.curve_model.plausible import Plausible
from ..codec import stored
from ..simulator.hardware.curves import Curves
from ..simulator.hardware.fleet import Fleet
from ..site.plant import Plant


@stored
@dataclass(frozen=True)
class ModelPeriod:
    """The hardware and the calibrated curves in force from a time on, for scenarios to inherit."""

    from_ms: int
    fleet: Fleet
    curves: Curves
    plausible: Plausible | None = None  # As of the period's end.
    inherited: bool = False  # The curves are another run's, frozen.
    plant: Plant | None = None  # As learned from the facility's meter, if there is one.
