"""Runs of jobs: what each has used so far, and its row once it has ended."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from ..codec import stored
from ..inputs.tables import TASKS, table_of
from ..metering.recorded_block import RecordedBlock
from ..outputs import results
from ..outputs.results import CHARGES, RowCollector
from ..simulator.layout import COMPLETED, NEVER
from ..site.hostlist import compress
from ..units import JOULES_PER_KWH
from .sums import amounts_of, codes_of, extreme, whole
from .usage import OWNERS, USAGE, keys_of, merged, owners_of, pc

# Slurm's counters wrap, and some count one socket. So far from the model, its figure is no job's energy.
SLURM_FACTOR = 50
_RECORDED = ("submission_ms", "state", "node_list", "started_ms", "ended_ms", "consumed_j", "still_running")
_ENDED = pa.schema(
    [
        *((name, pa.string()) for name in (*OWNERS, "host")),
        *map(TASKS.field, _RECORDED),
        *((name, pa.int64()) for name in ("start_ms", "finish_ms")),
    ]
)


@stored
@dataclass
class JobRuns:
    used: Annotated[pa.Table, USAGE] = field(default_factory=USAGE.empty_table)  # By run.
    ended: Annotated[pa.Table, _ENDED] = field(default_factory=_ENDED.empty_table)  # Tasks of those runs.
    bases: dict[str, int] = field(default_factory=dict)  # The rows written, by basis.
    slurm_ignored: int = 0

    def note_ended(self, recorded: RecordedBlock) -> None:
        """When the simulation ends, so do the tasks that are still running."""
        tasks = recorded.tasks
        is_recorded = recorded.labels["started_ms"].is_valid().to_numpy()
        ran = tasks["start_ms"] != NEVER
        slots = np.flatnonzero(
            (ran | is_recorded) & ((tasks["state"] >= COMPLETED) | recorded.simulation.ended)
        )
        if len(slots):
            tasks, labels = tasks[slots], recorded.labels.take(slots)
            columns = {name: labels[name] for name in _RECORDED} | owners_of(labels, tasks["release_ms"])
            columns["still_running"] = labels["still_running"].to_numpy() | (tasks["state"] < COMPLETED)
            hosts = np.append(recorded.trace.fleet.host_names, np.array([None]))[
                np.where(ran[slots], tasks["host"], -1)
            ]
            finish_ms = np.minimum(tasks["finish_ms"], recorded.trace.end_ms)
            rows = table_of(_ENDED, **columns, host=hosts, start_ms=tasks["start_ms"], finish_ms=finish_ms)
            self.ended = pa.concat_tables([self.ended, rows])

    def add(self, usage: pa.Table) -> None:
        self.used = merged(pa.concat_tables([self.used, usage]), by_hour=False)

    def close(self, recorded: RecordedBlock, settled_ms: int, collector: RowCollector) -> None:
        """Writes the rows of the runs whose last task ended in the time that is settled."""
        if not len(self.ended):
            return
        codes, runs = codes_of(self.ended["run"])
        is_over = np.ones(len(runs), bool)
        if not recorded.simulation.ended:
            live = np.flatnonzero(recorded.tasks["state"] < COMPLETED)
            going = owners_of(recorded.labels.take(live), recorded.tasks["release_ms"][live])["run"]
            is_over = extreme(np.maximum, whole(self.ended["finish_ms"]), codes, len(runs)) < settled_ms
            is_over &= ~pc.is_in(runs, going).to_numpy(zero_copy_only=False)
        if is_over.any():
            self._write(self.ended.filter(is_over[codes]), recorded, collector)
            self.ended = self.ended.filter(~is_over[codes]).combine_chunks()
            self.used = self.used.filter(pc.invert(pc.is_in(self.used["run"], runs.filter(is_over))))

    def _write(self, tasks: pa.Table, recorded: RecordedBlock, collector: RowCollector) -> None:
        jobs = _by_run(tasks)
        used = self.used.take(pc.index_in(jobs["run"], self.used["run"]))
        amounts = amounts_of(used)
        start_ms, finish_ms, started_ms, ended_ms = (
            jobs[name].to_numpy() for name in ("start_ms", "finish_ms", "started_ms", "ended_ms")
        )
        # A job that ran in the log but not in the twin has no figures, unless it took no time.
        is_instant = np.isnan(amounts["energy_kwh"]) & ((start_ms != NEVER) | (started_ms == ended_ms))
        for name in amounts.keys() - _unknown_charges(recorded):
            amounts[name] = np.where(is_instant, 0, amounts[name])
        by_meter = amounts["metered_kwh"] > amounts["energy_kwh"] / 2
        with np.errstate(divide="ignore", invalid="ignore"):
            inside = np.fmin((finish_ms - start_ms) / (ended_ms - started_ms), 1)
            scales = inside * jobs["consumed_j"].to_numpy() / JOULES_PER_KWH / amounts["energy_kwh"]
        offered = ~by_meter & (amounts.pop("shared_s") == 0) & (scales > 0) & ~is_instant
        by_slurm = offered & (scales > 1 / SLURM_FACTOR) & (scales < SLURM_FACTOR)
        self.slurm_ignored += int((offered & ~by_slurm).sum())
        amounts |= {name: amounts[name] * np.where(by_slurm, scales, 1) for name in CHARGES}
        bases = np.select([by_meter, by_slurm, amounts["energy_kwh"] >= 0], ["meter", "slurm", "model"], "")
        for basis, count in zip(*np.unique(bases, return_counts=True), strict=True):
            self.bases[str(basis) or "none"] = self.bases.get(str(basis) or "none", 0) + int(count)
        going = jobs["still_running"].to_numpy()
        collector.add(
            results.JOB_RUNS,
            **{name: jobs[name] for name in OWNERS[1:]},
            nodes=jobs["node_list"],
            submit=jobs["submission_ms"],
            start=pc.coalesce(jobs["started_ms"], jobs["start_ms"]),
            end=pc.coalesce(jobs["ended_ms"], pa.array(finish_ms, mask=going)),
            state=pc.coalesce(jobs["state"], pc.if_else(jobs["still_running"], "RUNNING", "COMPLETED")),
            **amounts,
            basis=pa.array(bases, mask=bases == ""),
        )
        if by_slurm.any():
            runs = keys_of(jobs["run"].filter(by_slurm))
            collector.add(
                results.SLURM_SCALES, timestamp=finish_ms[by_slurm], run=runs, scale=scales[by_slurm]
            )


def _by_run(tasks: pa.Table) -> pa.Table:
    """One row for each run, with the labels of its last task, in the order in which the runs ended."""
    tasks = tasks.sort_by([(name, "ascending") for name in ("finish_ms", "run", "host")])
    codes, runs = codes_of(tasks["run"])
    last = tasks.take(extreme(np.maximum, np.arange(len(tasks)), codes, len(runs)))
    columns: dict[str, Any] = {name: last[name] for name in last.column_names}
    for name, pick in [
        ("submission_ms", np.minimum),
        ("start_ms", np.minimum),
        ("still_running", np.maximum),
    ]:
        columns[name] = extreme(pick, tasks[name].to_numpy(), codes, len(runs))
    nodes = last["host"].to_numpy().copy()
    unlisted = (np.bincount(codes) > 1) & last["node_list"].is_null().to_numpy()
    members: dict[int, set[str]] = {}
    for code, host in zip(
        codes[unlisted[codes]], tasks["host"].filter(unlisted[codes]).to_pylist(), strict=True
    ):
        members.setdefault(code, set()).update(filter(None, [host]))
    for code, hosts in members.items():
        nodes[code] = compress(sorted(hosts, key=lambda name: (len(name), name))) or None
    columns["node_list"] = pc.coalesce(last["node_list"], pa.array(nodes, pa.string()))
    return table_of(_ENDED, **columns).sort_by([("finish_ms", "ascending"), ("run", "ascending")])


def _unknown_charges(recorded: RecordedBlock) -> set[str]:
    fleet = recorded.trace.fleet
    known = {"facility_kwh": fleet.site.pue, "carbon_kg": fleet.carbon, "cost": fleet.site.price}
    return {name for name, source in known.items() if not source}
