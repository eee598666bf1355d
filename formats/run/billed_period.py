"""The rows of a run's books that lie in a period, cut at its edges."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
from numpy.typing import NDArray

from ...models.accounting.sums import amounts_of, summed, whole
from ...models.outputs import results
from ...models.outputs.results import CHARGES
from ...models.units import HOUR_MS
from .reader import Run

Amounts = dict[str, NDArray[np.float64]]
USE = ("core_hours", "gpu_hours", *CHARGES, "metered_kwh", "idle_gpu_kwh")


@dataclass(frozen=True)
class BilledPeriod:
    owners: pa.ChunkedArray  # By row of `jobs`.
    jobs: Amounts  # By run and hour.
    scales: NDArray[np.float64]  # Slurm's energy over that of `jobs`. NaN where Slurm's does not count.
    site: Amounts  # The columns of SITE_MINUTES, each as one sum.
    cuts_hours: bool  # Whether an edge lies within an hour of a job.

    @classmethod
    def read(cls, run: Run, owner: str, begin_ms: int, end_ms: int) -> "BilledPeriod":
        bounds_ms = begin_ms // HOUR_MS * HOUR_MS + 1, -(-end_ms // HOUR_MS) * HOUR_MS
        slurm = run.table(results.SLURM_SCALES, ["run", "scale"], begin_ms)
        columns = ["timestamp", "start", "end", owner, *USE, *(["run"] if len(slurm) else [])]
        hours = _job_hours(run, columns, *bounds_ms)
        minutes = run.table(results.SITE_MINUTES, None, *bounds_ms)
        hours, jobs, shares = _inside(hours, begin_ms, end_ms)
        _follow_rates(hours, jobs, np.flatnonzero(shares < 1), minutes, begin_ms, end_ms)
        scales = _scales_of(hours["run"].to_numpy(), slurm) if len(slurm) else np.full(len(hours), np.nan)
        minutes, site, _ = _inside(minutes.append_column("end", minutes["timestamp"]), begin_ms, end_ms)
        site = summed(site, np.zeros(len(minutes), np.int64), 1)
        for name in ("carbon_kg", "cost"):
            if np.isnan(site[name][0]):  # The rest of a cut hour may know it, but this period does not.
                jobs[name] = np.full(len(hours), np.nan)
        return cls(hours[owner], jobs, scales, site, bool((shares < 1).any()))


def _job_hours(run: Run, columns: list[str], first_ms: int, last_ms: int) -> pa.Table:
    """A stream may close the open hour between the two reads, so that is read first."""
    latest = run.table(results.OPEN_HOUR, columns)
    closed = run.table(results.JOB_HOURS, columns, first_ms, last_ms)
    hours_ms = whole(latest["timestamp"])
    is_new = hours_ms > whole(closed["timestamp"][-1:]).max(initial=first_ms - 1)
    return pa.concat_tables([closed, latest.filter(is_new & (hours_ms <= last_ms))])


def _scales_of(runs: NDArray[np.int64], slurm: pa.Table) -> NDArray[np.float64]:
    """Both sides are sorted first, which is several times as fast as a hash table that outgrows the cache."""
    known, scales = slurm["run"].to_numpy(), slurm["scale"].to_numpy()
    order, asked = np.argsort(known), np.argsort(runs)
    rows = np.empty(len(runs), np.intp)
    rows[asked] = order[np.searchsorted(known[order][:-1], runs[asked])]
    return np.where(known[rows] == runs, scales[rows], np.nan)


def _inside(rows: pa.Table, begin_ms: int, end_ms: int) -> tuple[pa.Table, Amounts, NDArray[np.float64]]:
    """The rows that overlap the period, their amounts in proportion to that overlap, and the proportions."""
    first_ms, last_ms = whole(rows["start"]), whole(rows["end"])
    shares = (last_ms.clip(begin_ms, end_ms) - first_ms.clip(begin_ms, end_ms)) / (last_ms - first_ms)
    if not shares.all():
        rows, shares = rows.filter(shares > 0), shares[shares > 0]
    amounts = amounts_of(rows)
    if (shares < 1).any():
        amounts = {name: values * shares for name, values in amounts.items()}
    return rows, amounts, shares


def _follow_rates(
    hours: pa.Table, jobs: Amounts, cut: NDArray[np.intp], minutes: pa.Table, begin_ms: int, end_ms: int
) -> None:
    """A part of an hour gets the price, carbon and cooling of its own minutes, and the parts still add up."""
    if not len(cut):
        return
    edges_ms = np.append(whole(minutes["start"])[:1], whole(minutes["timestamp"]))
    spans_ms = np.array([whole(hours[name])[cut] for name in ("start", "end")])
    energy_kwh = minutes["hosts_energy_kwh"].to_numpy()
    for name in CHARGES[1:]:
        amounts = minutes[f"hosts_{name}"].to_numpy()
        known = (energy_kwh > 0) & ~np.isnan(amounts)
        rates = np.divide(
            amounts, energy_kwh, out=np.full(len(minutes), name == "facility_kwh", float), where=known
        )
        (row, part), (known_row, known_part) = (
            [_means(values, edges_ms, ms) for ms in (spans_ms, spans_ms.clip(begin_ms, end_ms))]
            for values in (rates, known)
        )
        # What uneven power within the hour adds to its mean rate belongs to the minutes that have a rate.
        weights = np.divide(known_part, known_row, out=np.ones(len(cut)), where=known_row > 0)
        own_kwh = jobs["energy_kwh"][cut]
        jobs[name][cut] = own_kwh * part + (jobs[name][cut] - own_kwh * row) * weights


def _means(
    by_minute: NDArray[Any], edges_ms: NDArray[np.int64], spans_ms: NDArray[np.int64]
) -> NDArray[np.float64]:
    areas = np.append(0, np.cumsum(by_minute * np.diff(edges_ms)))
    first, last = np.interp(spans_ms, edges_ms, areas)
    return (last - first) / (spans_ms[1] - spans_ms[0])
