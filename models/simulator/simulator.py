"""The schedule: a compact state that is advanced from one window's edge to a later one."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import pyarrow as pa

from ..codec import stored
from ..jit import Array
from ..rules import Rules
from ..site.site import Site
from ..site.topology import FrequencyControl
from ..units import SECOND_MS
from .backlog import Backlog
from .engine.measured_load import NO_LOADS, ended_at
from .hardware.curves import Curves
from .hardware.fleet import Fleet
from .hardware.node import governors_of
from .layout import CLOCK, CONTROL, EVENT, GROUP, HOST, MILLICORES, NEVER, NONE, RANK, RUNNING, TIMER, Engine
from .loop import events_in_one_instant, run_engine
from .placement.policies import POLICIES
from .placement.recorded import group_marks, pools_of, recorded_hosts
from .scheduling.rules import QUEUEING_RULES
from .trace import Trace

_FIRST_EVENTS = 4_000_000
_KEPT_BY_A_HOST = (
    *("demand_mhz", "running", "reserved_cores", "reserved_mib", "contended", "unsampled_j"),
    *("measured", "measured_mhz", "measured_ms", "stale_ms"),
)


@stored
@dataclass
class Simulator:
    rules: Rules
    fleet: Fleet
    hosts: Annotated[Array, HOST]
    start_ms: int
    now_ms: int
    backlog: Backlog = field(default_factory=Backlog)
    pass_ms: int = NEVER
    ramp_ms: int = NEVER
    first_task_ms: int = NEVER  # The first release. A site that has only measured load has none.
    # The cores of all tasks that the twin has placed, and of those on recorded nodes.
    placed_cores: list[int] = field(default_factory=lambda: [0, 0])

    @classmethod
    def empty(cls, fleet: Fleet, rules: Rules, start_ms: int) -> "Simulator":
        return cls(rules, fleet, _new_hosts(fleet), start_ms, start_ms)

    def advance(
        self, until_ms: int, tasks: pa.Table, controls: pa.Table, curves: Curves, loads: Array = NO_LOADS
    ) -> Trace:
        """Plays [now, until) with the TASKS, CONTROLS and LOADs of that time.

        `curves` matter only under a cap. Tasks that ended stay in the backlog until the next call, or
        `backlog.drop_ended()`.
        """
        self.backlog.drop_ended()
        pins = recorded_hosts(self.fleet, tasks["node"]) if self.rules.recorded_nodes else NONE
        self.backlog.admit(tasks, self.rules.cpu_sensitivity, pins)
        added = self.backlog.tasks[len(self.backlog.tasks) - len(tasks) :]
        cores = np.bincount(added["pinned"], added["cores"] * ~added["empty"], 2).astype(np.int64)
        self.placed_cores = (cores + self.placed_cores).tolist()
        self.first_task_ms = int(self.backlog.tasks["release_ms"].min(initial=self.first_task_ms))
        if not self.rules.measured_load and self.first_task_ms < until_ms:
            loads = ended_at(loads, self.hosts, max(self.first_task_ms, self.now_ms))
        begin_ms, hosts, first_tasks = self.now_ms, self.hosts.copy(), self.backlog.tasks.copy()
        engine = self._engine(controls, loads, curves.between(begin_ms, until_ms))
        room = min(self.backlog.unplayed, _FIRST_EVENTS) + len(loads) + 2 * events_in_one_instant(engine)
        engine = engine._replace(events=np.empty(room, EVENT))
        clock = engine.clocks[0]
        while not run_engine(engine, until_ms):
            events = np.empty(4 * len(engine.events), EVENT)
            events[: clock["events"]].view(np.uint8)[:] = engine.events[: clock["events"]].view(np.uint8)
            engine = engine._replace(events=events)
        self.now_ms, self.pass_ms, self.ramp_ms = until_ms, int(clock["pass_ms"]), int(clock["ramp_ms"])
        events = engine.events[: clock["events"]]
        return Trace(
            self.fleet, engine.governors, begin_ms, until_ms, hosts, first_tasks, events, self.first_task_ms
        )

    def change_site(self, site: Site, background_load_nodes: int) -> None:
        """Hosts keep their tasks and controls. Those that `site` lacks take no new tasks."""
        self.backlog.drop_ended()
        old_fleet, old_hosts, tasks = self.fleet, self.hosts, self.backlog.tasks
        self.fleet, origins = old_fleet.changed_to(site, background_load_nodes, old_hosts["running"] > 0)
        self.hosts = _new_hosts(self.fleet)
        kept = np.flatnonzero(origins >= 0)
        for name in _KEPT_BY_A_HOST:
            self.hosts[name][kept] = old_hosts[name][origins[kept]]
        self._keep_controls(old_fleet, old_hosts, origins)

        numbers = np.full(len(old_hosts), NONE)
        numbers[origins[kept]] = kept
        placed = (tasks["state"] == RUNNING) | tasks["pinned"]
        tasks["host"][placed] = numbers[tasks["host"][placed]]
        tasks["pinned"] &= (tasks["state"] == RUNNING) | np.append(~self.fleet.retired, False)[tasks["host"]]
        tasks["vetted"] = False
        self.pass_ms = self.now_ms + (self.start_ms - self.now_ms) % SECOND_MS

    def _keep_controls(self, old_fleet: Fleet, old_hosts: Array, origins: Array) -> None:
        """A group with a new `frequencyControl` keeps throttles, but takes the cap that is written there."""
        before = {group.identity: group.host.frequency_control for group in old_fleet.groups}
        for group, first in zip(self.fleet.groups, self.fleet.first_hosts, strict=True):
            kept = first + np.flatnonzero(origins[first : first + group.size] >= 0)
            old, new = (
                c or FrequencyControl() for c in (before.get(group.identity), group.host.frequency_control)
            )
            old_state = old_hosts[origins[kept]]
            for name in ("frequency", "ramped_frequency", "throttle_pct", "ramping", "commanded_ms"):
                self.hosts[name][kept] = old_state[name]
            self.hosts["controlled"][kept] |= old_state["controlled"]
            if old.cap_watts == new.cap_watts:
                self.hosts["cap_w"][kept] = old_state["cap_w"].clip(new.rapl_cap_min_w, new.rapl_cap_max_w)

    @property
    def guessed_share(self) -> float:
        """How much of the hosts' load rests on the twin's own placement."""
        placed = self.placed_cores[0] / sum(self.placed_cores) if any(self.placed_cores) else 1.0
        return placed * (self.fleet.size > 1) * float((self.hosts["measured_ms"] == 0).mean())

    def lift(self, node: str | None, cap: bool, throttle: bool) -> None:
        """Gives a host, or all, the cap that the topology has, or no throttle."""
        chosen = (self.fleet.host_names == node) | (node is None)
        if cap:
            self.hosts["cap_w"][chosen] = _new_hosts(self.fleet)["cap_w"][chosen]
        if throttle:
            self.hosts["throttle_pct"][chosen] = 0

    def frequency_controls(self) -> list[FrequencyControl]:
        """By group, with the defaults for a group that has none."""
        default = FrequencyControl() if self.rules.clip else FrequencyControl(rapl_head_w=None)
        return [group.host.frequency_control or default for group in self.fleet.groups]

    def _engine(self, controls: pa.Table, loads: Array, curves: Curves) -> Engine:
        hosts = len(self.hosts)
        ranks = np.zeros(hosts, RANK)
        ranks["priority"] = _scrambled(np.arange(hosts, dtype=np.uint64))
        groups = self._groups()
        self.backlog.tasks["pool"], admitted = pools_of(self.fleet, self.backlog.labels["partition"])
        return Engine(
            clocks=self._clocks(),
            tasks=self.backlog.tasks,
            fragments=self.backlog.fragments,
            hosts=self.hosts,
            groups=groups,
            governors=governors_of(self.frequency_controls()),
            curves=curves.table,
            curves_from_ms=curves.from_ms,
            controls=self._controls(controls),
            loads=loads,
            admitted=admitted,
            pool_marks=np.bitwise_or.reduce(admitted * groups["mark"], axis=1),
            timers=np.empty(len(self.backlog.tasks), TIMER),
            ranks=ranks,
            dirty=np.empty(hosts, np.int64),
            ramping=np.empty(hosts, np.int64),
            events=np.empty(0, EVENT),
        )

    def _clocks(self) -> Array:
        rules, clocks = self.rules, np.zeros(1, CLOCK)
        values = {
            "now_ms": self.now_ms,
            "start_ms": self.start_ms,
            "pass_ms": self.pass_ms,
            "ramp_ms": self.ramp_ms,
            "tick_ms": rules.tick_ms,
            "policy": POLICIES.index(rules.policy),
            "queueing": QUEUEING_RULES.index(rules.queueing),
            "per_job": rules.sharing == "per-job",
            "recorded_starts": rules.recorded_starts,
            "stretch": rules.contention == "stretch",
        }
        for name, value in (values | dict.fromkeys(["curve_row", "queue_head", "root"], NONE)).items():
            clocks[name] = value
        return clocks

    def _groups(self) -> Array:
        rows = []
        for group, mark in zip(self.fleet.groups, group_marks(self.fleet), strict=True):
            cores, memory_mib = group.host.cores * MILLICORES, group.host.memory.memory_size
            limits = (
                int(cores * self.rules.cpu_overcommit + 1e-6),
                int(memory_mib * self.rules.memory_overcommit),
            )
            rows.append((group.count, cores, memory_mib, *limits, mark))
        return np.array(rows, GROUP)

    def _controls(self, table: pa.Table) -> Array:
        """Controls for hosts that this fleet lacks are left out: a scenario may have fewer."""
        rows = [
            (row["time_ms"], number, row["cap_w"] or 0, row["throttle_pct"] or 0)
            for row in table.to_pylist()
            if (number := NONE if row["node"] is None else self.fleet.host_numbers.get(row["node"]))
            is not None
        ]
        return np.array(rows, CONTROL)


def _new_hosts(fleet: Fleet) -> Array:
    controls = [group.host.frequency_control or FrequencyControl() for group in fleet.groups]
    hosts = np.zeros(fleet.size, HOST)
    hosts["group"] = fleet.host_groups
    hosts["type"] = fleet.host_types
    hosts["retired"] = fleet.retired
    hosts["frequency"] = hosts["ramped_frequency"] = 1.0
    hosts["cap_w"] = np.array([control.clamp(control.cap_watts) for control in controls])[fleet.host_groups]
    hosts["controlled"] = np.array([bool(group.host.frequency_control) for group in fleet.groups])[
        fleet.host_groups
    ]
    return hosts


def _scrambled(numbers: Array) -> Array:
    """Pseudo-random priorities, which keep the placement tree balanced but do not affect its answers."""
    numbers = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return ((numbers ^ numbers >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)) >> np.uint64(32)
