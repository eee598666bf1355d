"""How elements and state cross between workers: in the product's own encoding, not as pickles."""

from typing import Any

from apache_beam.coders.coders import Coder
from apache_beam.coders.typecoders import registry

from ...live.kafka.publications import Publications
from ...models import codec
from ...models.inputs.arrivals import Arrivals
from ...models.outputs.results import Rows
from ...models.scenarios.what_if import ScenarioInput
from ...models.scoring.comparison import Scores
from ...models.twin.twin import Outcome
from ...models.windowing.windows import Span


class StoredCoder(Coder):
    def encode(self, value: Any) -> bytes:
        return codec.encode(value)

    def decode(self, encoded: bytes) -> Any:
        return codec.decode(encoded)

    def estimate_size(self, value: Any) -> int:
        """Beam would encode a sample of the elements, only to fill a metric."""
        return 1


for _element in (Arrivals, Span, Outcome, Scores, ScenarioInput, Rows, Publications):
    registry.register_coder(_element, StoredCoder)
