"""What the reader of a site's topics is told at launch."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from ...config.inputs import InputSettings
from ...formats.inputs.scenarios import scenario_from_message
from ...formats.inputs.site import site_from_message
from ...formats.storage import Storage
from ...models.inputs.scenario import Scenario, ScenarioSpec
from ...models.site.carbon import CarbonTrace
from ...models.site.learned import Learned
from ...models.site.price import PriceTrace
from ...models.site.site import Site
from ...models.site.topology import Topology


@dataclass(frozen=True)
class LiveSite:
    name: str
    folder: str  # Its run folder.
    topic_prefix: str = ""
    first_sequence: int = 0  # The first Arrivals to emit. The journal supplies those that it holds.
    site: Site | None = None  # In force until a topology arrives.
    scenarios: list[Scenario] = field(default_factory=list)
    carbon: CarbonTrace | None = None  # For all clusters of every topology that arrives.
    carbon_dir: str | None = None  # The only folder whose files a message may name.
    # By partition, the end of `sim.topology` when the run began. What lies before was for another twin.
    sim_topology_ends: dict[int, int] = field(default_factory=dict)
    learned: Learned | None = None
    # The saved cursors of the run that this one replaces. Its controls and scenarios were for it alone.
    replaced_cursors: list[dict[str, Any]] = field(default_factory=list)
    price: PriceTrace | None = None  # Like `carbon`, as is the PUE.
    pue: float | None = None
    timezone: str = "UTC"  # Of the tariffs that scenarios name.

    def site_of(self, topology: Topology, storage: Storage) -> Site:
        with self._copies(_traces_named(topology), storage) as folder:
            return replace(site_from_message(topology, self.carbon, folder), price=self.price, pue=self.pue)

    def scenario_of(self, spec: ScenarioSpec, storage: Storage) -> Scenario:
        named = _traces_named(spec.topology) if isinstance(spec.topology, Topology) else []
        with self._copies([*named, str(spec.carbon), str(spec.price)], storage) as folder:
            return scenario_from_message(spec, folder, InputSettings(timezone=self.timezone))

    @contextmanager
    def _copies(self, paths: Iterable[str], storage: Storage) -> Iterator[str]:
        """A local folder with the named files of `carbon_dir`, which may be on object storage."""
        offered = storage.names(self.carbon_dir) if self.carbon_dir else []
        with tempfile.TemporaryDirectory(prefix="carbon-dir-") as folder:
            for name in {PureWindowsPath(path).name for path in paths}.intersection(offered):
                Path(folder, name).write_bytes(storage.read(f"{self.carbon_dir}/{name}"))
            yield folder


def _traces_named(topology: Topology) -> list[str]:
    return [cluster.carbon_trace_path for cluster in topology.clusters if cluster.carbon_trace_path]
