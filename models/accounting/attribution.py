"""Playing a trace again, and booking each host's watts to its tasks: its meter's, or else the model's."""

from typing import NamedTuple

from ..jit import Array, Record, hot_step, kernel, record_type, step
from ..simulator.hardware.curves import demand_of, load_of
from ..simulator.hardware.node import host_power
from ..simulator.layout import FINISHED, STARTED
from ..simulator.power.playback import HOST_FIELDS, TASK_FIELDS, apply_event

# A host sums these for its tasks, each of which keeps what they were when it last took its share.
_SUMS = dict.fromkeys(["j_per_core", "j_per_mhz", "metered_j_per_core", "shared_s"], "f8")
BOOKED_HOST = record_type(
    **HOST_FIELDS,
    **_SUMS,
    cluster="i8",
    guessed="i8",  # Its tasks that may really have run elsewhere.
    since_ms="i8",
    meter_w="f8",
    w_per_core="f8",
    w_per_mhz="f8",
    best_w="f8",  # Its meter's, if there is one.
    booked_w="f8",  # The same only while its meter tells of its tasks.
    metered_w="f8",
    by_meter="?",
)
BOOKED_TASK = record_type(
    **TASK_FIELDS,
    **_SUMS,
    host="i8",
    running="?",
    guessed="?",
    # Not yet in a cell.
    energy_j="f8",
    metered_j="f8",
    crowded_s="f8",
    # It has one cell for each hour in which it runs.
    first_hour="i8",
    first_cell="i8",
    cells="i8",
)
CLUSTER = record_type(since_ms="i8", best_w="f8", booked_w="f8", metered_w="f8")
# The rows that apply up to a mark, and the hour that it ends or lies in.
MARK = record_type(time_ms="i8", curves="i8", meters="i8", rates="i8", hour="i8")
CURSOR = record_type(mark="i8", guessed="i8")
HOSTS, BEST, METERED = range(
    3
)  # A cluster's joules: as billed, from every meter there is, and from those alone.
METERED_J, SHARED_S, IDLE_GPU_J = range(-3, 0)  # The last columns of a cell.


class Attribution(NamedTuple):
    cursors: Array  # One CURSOR.
    hosts: Array
    tasks: Array
    clusters: Array
    events: Array
    governors: Array
    curves: Array
    marks: Array
    node_w: Array  # By row and host. Without columns for a site that has no node meters.
    rates: Array  # By row, cluster and charge: what a joule counts as.
    cells: Array  # By cell and charge.
    cluster_j: Array  # By mark and cluster.


@kernel
def attribute(run: Attribution, now_ms: int) -> None:
    """Plays the events before the last mark."""
    cursor, events, marks, index = run.cursors[0], run.events, run.marks, 0
    for number in range(len(marks)):
        cursor.mark, mark = number, marks[number]
        if not number or mark.curves != marks[number - 1].curves or mark.meters != marks[number - 1].meters:
            _update_all(run, mark, now_ms)
        while index < len(events) and events[index].time_ms < mark.time_ms:
            _take_event(run, mark, events[index])
            index += 1
        now_ms = mark.time_ms
        _accrue_clusters(run, now_ms)
        if number + 1 == len(marks) or marks[number + 1].rates != mark.rates:
            _book_all(run, mark)


@hot_step
def _take_event(run: Attribution, mark: Record, event: Record) -> None:
    host, now_ms = run.hosts[event.host], event.time_ms
    _accrue_host(host, now_ms)
    if event.kind <= FINISHED:
        task = run.tasks[event.task]
        _take_share(task, host)
        if event.kind == STARTED or event.kind == FINISHED:
            _start_or_finish(run, mark, event)
    apply_event(event, host, run.tasks)
    _update(run, mark, host, now_ms)


@step
def _start_or_finish(run: Attribution, mark: Record, event: Record) -> None:
    cursor, task, starts = run.cursors[0], run.tasks[event.task], event.kind == STARTED
    task.host, task.running = event.host, starts
    if starts:
        task.energy_j, task.metered_j, task.crowded_s = 0.0, 0.0, 0.0
    else:
        _book(run, mark, task)
    if task.guessed:
        if cursor.guessed == (0 if starts else 1):
            _accrue_clusters(run, event.time_ms)
        cursor.guessed += 1 if starts else -1
        run.hosts[event.host].guessed += 1 if starts else -1


@step
def _update_all(run: Attribution, mark: Record, now_ms: int) -> None:
    for number in range(len(run.hosts)):
        host = run.hosts[number]
        _accrue_host(host, now_ms)
        host.meter_w = run.node_w[mark.meters, number] if run.node_w.shape[1] else 0.0
        _update(run, mark, host, now_ms)


@hot_step
def _update(run: Attribution, mark: Record, host: Record, now_ms: int) -> None:
    """Watts are split by cores, but those that the model has above idle go by demand."""
    curve = run.curves[mark.curves, host.type]
    model_w = host_power(curve, run.governors, host, load_of(curve, demand_of(host))).power_w
    metered_w = host.meter_w if host.meter_w > 0 else 0.0
    host.by_meter = metered_w > 0 and host.running > 0 and not host.guessed
    best_w, booked_w = metered_w or model_w, metered_w if host.by_meter else model_w
    by_demand_w = max(model_w - curve.idle_w, 0.0) if host.demand_mhz > 0 and not host.by_meter else 0.0
    host.w_per_mhz = by_demand_w / host.demand_mhz if by_demand_w else 0.0
    host.w_per_core = (booked_w - by_demand_w) / host.reserved_cores if host.reserved_cores else 0.0
    cluster = run.clusters[host.cluster]
    _accrue_cluster(run, host.cluster, now_ms)
    cluster.best_w += best_w - host.best_w
    cluster.booked_w += booked_w - host.booked_w
    cluster.metered_w += metered_w - host.metered_w
    host.best_w, host.booked_w, host.metered_w = best_w, booked_w, metered_w


@hot_step
def _accrue_host(host: Record, now_ms: int) -> None:
    seconds, host.since_ms = (now_ms - host.since_ms) * 1e-3, now_ms
    host.j_per_core += host.w_per_core * seconds
    host.j_per_mhz += host.w_per_mhz * seconds
    if host.by_meter:
        host.metered_j_per_core += host.w_per_core * seconds
    if host.running > 1:
        host.shared_s += seconds


@hot_step
def _take_share(task: Record, host: Record) -> None:
    task.energy_j += task.cores * (host.j_per_core - task.j_per_core)
    task.energy_j += task.usage_mhz * (host.j_per_mhz - task.j_per_mhz)
    task.metered_j += task.cores * (host.metered_j_per_core - task.metered_j_per_core)
    task.crowded_s += host.shared_s - task.shared_s
    task.j_per_core, task.j_per_mhz = host.j_per_core, host.j_per_mhz
    task.metered_j_per_core, task.shared_s = host.metered_j_per_core, host.shared_s


@step
def _book(run: Attribution, mark: Record, task: Record) -> None:
    if task.cells:
        cell = run.cells[task.first_cell + min(max(mark.hour - task.first_hour, 0), task.cells - 1)]
        rates = run.rates[mark.rates, run.hosts[task.host].cluster]
        for charge in range(len(rates)):
            cell[charge] += task.energy_j * rates[charge]
        cell[METERED_J] += task.metered_j
        cell[SHARED_S] += task.crowded_s
    task.energy_j, task.metered_j, task.crowded_s = 0.0, 0.0, 0.0


@step
def _book_all(run: Attribution, mark: Record) -> None:
    for task in run.tasks:
        if task.running:
            _accrue_host(run.hosts[task.host], mark.time_ms)
            _take_share(task, run.hosts[task.host])
            _book(run, mark, task)


@hot_step
def _accrue_cluster(run: Attribution, number: int, now_ms: int) -> None:
    """While any task's host is a guess, a host that seems idle may not be, so the model stands for it."""
    cursor, cluster = run.cursors[0], run.clusters[number]
    if now_ms > cluster.since_ms:
        seconds, cluster.since_ms = (now_ms - cluster.since_ms) * 1e-3, now_ms
        billed_w = cluster.booked_w if cursor.guessed else cluster.best_w
        run.cluster_j[cursor.mark, number, HOSTS] += billed_w * seconds
        run.cluster_j[cursor.mark, number, BEST] += cluster.best_w * seconds
        run.cluster_j[cursor.mark, number, METERED] += cluster.metered_w * seconds


@step
def _accrue_clusters(run: Attribution, now_ms: int) -> None:
    for number in range(len(run.clusters)):
        _accrue_cluster(run, number, now_ms)
