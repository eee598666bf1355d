"""Changes that the model cannot express on a site. Their figures would only look like an answer."""

from collections.abc import Iterator

import numpy as np

from ..site.site import Site
from .scenario_spec import ScenarioSpec


def refusals(spec: ScenarioSpec, site: Site, baseline: Site) -> Iterator[str]:
    """`site` is the scenario's."""
    hosts = list(site.topology.hosts())
    if any(path.startswith("gpu") for path in (*spec.set, *spec.scale)):
        if not any(host.gpus for host in (*hosts, *baseline.topology.hosts())):
            yield 'it changes GPUs, and the topology has none; give their hosts "gpu": {"count": N}'
        yield from (f"host {host.name}: {fault}" for host in hosts if (fault := host.gpu_fault))
    lowest_w = min(host.range_w[0] for host in hosts)
    if spec.power_down and spec.power_down.sleep_watts >= lowest_w:
        yield (
            f"a sleeping host would draw {spec.power_down.sleep_watts:g} W, which is no less than an idle "
            f"one ({lowest_w:g} W); lower sleep_watts"
        )
    overhead_w = sum(cluster.overhead_w or 0 for cluster in site.topology.clusters)
    yield from limit_refusals(spec, sum(host.count * host.range_w[0] for host in hosts), overhead_w)
    if spec.defer and not _varies(spec.defer.follow, site):
        yield (
            f"defer follows the {spec.defer.follow}, which is unknown or the same at all hours; give a "
            f"table with --{spec.defer.follow}, or in the scenario"
        )
    currencies = [each.price and each.price.currency for each in (site, baseline)]
    if all(currencies) and currencies[0] != currencies[1]:
        yield "its prices are in {} and the site's in {}, so the costs do not compare".format(*currencies)


def limit_refusals(spec: ScenarioSpec, idle_w: float, overhead_w: float, which: str = "") -> Iterator[str]:
    """A site gets below its idle power only if hosts sleep, and jobs are held back from waking them."""
    if limit := spec.site_limit:
        least_w = overhead_w + (0 if spec.power_down and limit.by == "queue" else idle_w)
        if limit.watts <= least_w:
            yield (
                f"a site limit of {limit.watts:,.0f} W is at or below the site's {which}idle power "
                f"({least_w:,.0f} W); raise it, or hold it by queue and add power_down"
            )


def _varies(follow: str, site: Site) -> bool:
    if follow == "price":
        return bool(site.price) and len(np.unique(site.price.per_kwh[~np.isnan(site.price.per_kwh)])) > 1
    return any(np.ptp(trace.grams_per_kwh) > 0 for trace in site.carbon.values())
