"""The twin's steps without Beam or files."""

from collections.abc import Iterator

from shadowatt.formats import Inputs
from shadowatt.formats.inputs.batches import batch_arrivals
from shadowatt.models.twin.twin import Outcome, Twin
from shadowatt.models.windowing.windows import WindowCloser


def outcomes(inputs: Inputs) -> Iterator[Outcome]:
    spec = inputs.settings.twin_spec()
    closer, twin = WindowCloser(spec), Twin(spec)
    return (twin.step(closer.step(arrivals)) for arrivals in batch_arrivals(inputs))
