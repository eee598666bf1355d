"""What was understood of a site's files, in a few lines."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...models.site.price import PriceTrace
from ...models.site.site import Site
from ...models.site.topology import Topology
from ...models.units import SECOND_MS
from ..parsing.findings import counted, listed
from ..parsing.source_table import pc
from .extent import Extent
from .load import Inputs
from .power.description import describe_columns, describe_nodes
from .power.gaps import usual_step_ms
from .review import between, distinct_traces, power_range_w, span_of

Line = tuple[str, str]  # A label, which is empty where the line continues the one above, and its text.


def describe(inputs: Inputs) -> Iterator[Line]:
    extent, topology = Extent.of(inputs.tasks), inputs.site.topology
    has_topology = "topology" in inputs.files
    yield "Workload", inputs.files.get("workload", "none, so the hosts follow their measured load")
    yield "Span", between(extent.span_ms if len(inputs.tasks) else span_of(inputs.loads or inputs.gpu_loads))
    yield "Time zone", f"{inputs.settings.inputs.timezone}, for times that name none"
    if len(inputs.tasks):
        yield from _counts(inputs, extent)
        yield from _core_hours(inputs, extent)
        available = f" of the topology's {topology.total_cores:,}" if has_topology else ""
        yield "Peak cores", f"{extent.peak_cores:,.10g}{available}, if no task waits"
    yield "Topology", describe_site(topology) if has_topology else "none (--topology)"
    rules = inputs.settings.twin_spec().rules
    if len(inputs.tasks):
        yield "Scheduling", f"policy {rules.policy}, queueing {rules.queueing}"
    yield from _meter(inputs.distant_readings or inputs.readings)
    yield from describe_nodes("Load", inputs.loads, "cpu_load", "")
    yield from describe_nodes("GPU load", inputs.gpu_loads, "gpu_load", "")
    yield from describe_nodes("GPU power", inputs.gpu_readings, "gpu_w", " W")
    yield from _carbon(inputs.site)
    yield from _price(inputs.site.price)
    yield from _facility(inputs)
    yield from describe_columns(inputs.facts.get("columns", {}))
    if len(inputs.controls):
        yield "Controls", f"{len(inputs.controls):,}, from {between(span_of(inputs.controls))}"
    if inputs.scenarios:
        yield "Scenarios", listed([scenario.name for scenario in inputs.scenarios], 20)
    if len(inputs.rejected):
        yield "Set aside", counted(len(inputs.rejected), "record")


def describe_site(topology: Topology) -> str:
    idle_w, full_w = power_range_w(topology)
    size = f"{counted(topology.total_hosts, 'host')} with {counted(topology.total_cores, 'core')}"
    if gpus := sum(host.count * host.gpus for host in topology.hosts()):
        size += f" and {counted(gpus, 'GPU')}"
    return f"{size}, drawing {idle_w:,.0f} to {full_w:,.0f} W"


def _counts(inputs: Inputs, extent: Extent) -> Iterator[Line]:
    if jobs := inputs.facts.get("jobs"):
        skipped = inputs.facts["jobs_skipped"]
        yield "Jobs", f"{jobs - skipped:,} ran, {skipped:,} skipped"
    yield "Tasks", f"{extent.runs.sum():,} to run, {(~extent.runs).sum():,} skipped"
    if pinned := len(inputs.tasks) - inputs.tasks["node"].null_count:
        yield "", f"{pinned:,} on their recorded nodes"
    reasons = inputs.tasks["skip_reason"].filter(~extent.runs).fill_null("it has no fragments")
    for entry in pc.value_counts(reasons).to_pylist()[:10]:
        yield "", f"{entry['counts']:,} skipped: {entry['values']}"


def _core_hours(inputs: Inputs, extent: Extent) -> Iterator[Line]:
    share = inputs.facts.get("core_hours_assumed_share")
    assumed = f", {share:.1%} of them at an assumed utilisation" if share else ""
    yield "Core-hours", f"{inputs.facts.get('core_hours', extent.core_hours):,.1f}{assumed}"
    partitions = inputs.facts.get("core_hours_by_partition", {})
    for name in sorted(partitions, key=partitions.get, reverse=True):
        yield "", f"{partitions[name]:,.1f} in partition {name}"


def _meter(readings: pa.Table) -> Iterator[Line]:
    yield from (nodes := list(describe_nodes("Node meters", readings, "node_w", " W")))
    readings = readings.select(["time_ms", "power_w"]).filter(readings["power_w"].is_valid())
    if not len(readings):
        yield from [] if nodes else [("Meter", "none (--power), so nothing will be scored or calibrated")]
        return
    step_ms, watts = usual_step_ms(readings["time_ms"].to_numpy()), readings["power_w"].to_numpy()
    every = f", every {step_ms / SECOND_MS:,.10g} s" if step_ms else ""
    yield "Meter", f"{counted(len(readings), 'reading')}{every}, from {between(span_of(readings))}"
    yield "", f"{watts.min():,.1f} to {watts.max():,.1f} W; {watts[0]:,.1f} W at first"


def _carbon(site: Site) -> Iterator[Line]:
    if not site.carbon:
        yield "Carbon", "none (--carbon)"
    for number, trace in enumerate(distinct_traces(site)):
        grams, label = trace.grams_per_kwh, "" if number else "Carbon"
        if len(grams) == 1:
            yield label, f"a constant {grams[0]:,g} gCO2/kWh"
        else:
            span = between((trace.times_ms[0], trace.times_ms[-1]))
            yield (
                label,
                f"{len(grams):,} values of {grams.min():,g} to {grams.max():,g} gCO2/kWh, from {span}",
            )


def _price(price: PriceTrace | None) -> Iterator[Line]:
    if price is None:
        return
    lowest, highest = np.nanmin(price.per_kwh), np.nanmax(price.per_kwh)
    unit = f" {price.currency}/kWh" if price.currency else " per kWh"
    if price.zone:
        yield "Price", f"{lowest:,g} to {highest:,g}{unit}, by time of use in {price.zone}"
    elif len(price.times_ms) == 1:
        yield "Price", f"a constant {lowest:,g}{unit}"
    else:
        span = between((price.times_ms[0], price.times_ms[-1]))
        yield "Price", f"{lowest:,g} to {highest:,g}{unit}, from {span}"


def _facility(inputs: Inputs) -> Iterator[Line]:
    if inputs.site.pue:
        yield "PUE", f"{inputs.site.pue:g}"
    for label, column, unit in [("Facility", "facility_w", "W"), ("Weather", "outside_c", "°C")]:
        if len(rows := inputs.facility.filter(inputs.facility[column].is_valid())):
            values = rows[column].to_numpy()
            extent = f"{values.min():,.1f} to {values.max():,.1f} {unit}"
            yield label, f"{counted(len(rows), 'reading')} of {extent}, from {between(span_of(rows))}"
