"""The arrays that the engine works on. Cores are counted in thousandths, so that sums are exact."""

from typing import NamedTuple

from ..jit import Array, record_type

NONE = -1
NEVER = 2**62
MILLICORES = 1000

UPCOMING, WAITING, RUNNING, COMPLETED, TERMINATED, SKIPPED = range(6)
FITS, TOO_MANY_CORES, TOO_MUCH_MEMORY, NO_SINGLE_HOST, JOB_TOO_LARGE = range(5)

FRAGMENT = record_type(duration_ms="i8", usage_mhz="f8")

TASK = record_type(
    # The fragment in progress: at `anchor_ms` it had `work_left_ms` to go, and it proceeds at `rate`.
    usage_mhz="f8",
    anchor_ms="i8",
    work_left_ms="f8",
    rate="f8",
    next_fragment="i8",
    end_fragment="i8",
    host="i8",
    timer="i8",
    # Neighbours among the host's tasks. In the queue, `next` is the next job.
    previous="i8",
    next="i8",
    cores="i8",
    memory_mib="i8",
    sensitivity="f8",
    release_ms="i8",
    start_ms="i8",
    finish_ms="i8",
    work_ms="i8",  # The run time at full speed.
    energy_j="f8",
    # On a job's first task: how many tasks, in consecutive slots, start together, and their cores.
    job_cores="i8",
    job_size="i8",
    pool="i8",  # The row of `admitted` that says where it may be placed.
    pinned="?",  # It runs on its recorded host.
    state="i1",
    verdict="i1",
    one_per_host="?",
    vetted="?",  # The job is known not to be too large for the site.
    empty="?",  # It came without fragments.
)

HOST = record_type(
    demand_mhz="f8",
    type="i8",
    group="i8",
    running="i8",
    first_task="i8",
    first_waiting="i8",  # The line of pinned tasks that wait for it.
    last_waiting="i8",
    controlled="?",
    dirty="?",  # Its frequency and its tasks' rates are due to be settled.
    ramping="?",
    retired="?",  # Taken out of the topology: it finishes its tasks, and is then switched off.
    barred="?",  # It holds a task of the job being placed, whose tasks need a host each.
    contended="?",  # Demand exceeds its capacity, and stretches its tasks.
    reserved_cores="i8",
    reserved_mib="i8",
    frequency="f8",
    ramped_frequency="f8",  # Where the ramp has moved it in this instant, before the cap has its say.
    cap_w="f8",
    throttle_pct="f8",  # The target.
    commanded_ms="i8",  # When a control last found it at rest. A ramp counts no time before that.
    unsampled_j="f8",  # Energy since the last sample.
    measured="?",  # Its load is `measured_mhz`, whatever its tasks demand.
    measured_mhz="f8",
    measured_ms="i8",  # When its load was last measured,
    stale_ms="i8",  # and when that stops counting.
)

GROUP = record_type(
    count="i8", cores="i8", memory_mib="i8", core_limit="i8", memory_limit_mib="i8", mark="i8"
)

TIMER = record_type(due_ms="i8", task="i8")

# One a host: a node of the placement tree, with the most room on any host at or below it.
RANK = record_type(
    score="f8",
    room_cores="i8",
    room_mib="i8",
    most_cores="i8",
    most_mib="i8",
    # Groups with the same partitions share a bit. These are the bits of the hosts that have room.
    mark="i8",
    marks="i8",
    group="i8",
    parent="i8",
    left="i8",
    right="i8",
    priority="u4",
)

# Without a cap it sets the throttle. A host of NONE means all.
CONTROL = record_type(time_ms="i8", host="i8", cap_w="f8", throttle_pct="f8")

# A host's measured load from a time on. NaN hands it back to its tasks.
LOAD = record_type(time_ms="i8", host="i8", demand_mhz="f8")

# What the engine records, with the task's new usage, or the host's new frequency, cap, throttle or load.
STARTED, CHANGED_USAGE, FINISHED, CHANGED_FREQUENCY, CAPPED, THROTTLED, MEASURED = range(7)
EVENT = record_type(time_ms="i8", value="f8", task="i4", host="i4", kind="i1")

CLOCK = record_type(
    now_ms="i8",
    start_ms="i8",
    pass_ms="i8",  # The next scheduling pass.
    ramp_ms="i8",  # The next step of the ramping hosts.
    # The rules.
    tick_ms="i8",
    policy="i8",
    queueing="i8",
    per_job="?",
    stretch="?",
    recorded_starts="?",
    # Cursors and counts within the other arrays.
    next_task="i8",
    next_control="i8",
    next_load="i8",
    curve_row="i8",
    queue_head="i8",
    queue_tail="i8",
    root="i8",
    free_cores="i8",
    timers="i8",
    dirty="i8",
    ramping="i8",
    events="i8",
)


class Engine(NamedTuple):
    clocks: Array  # One CLOCK.
    tasks: Array
    fragments: Array
    hosts: Array
    groups: Array
    governors: Array  # By group.
    curves: Array  # By row and host type.
    curves_from_ms: Array
    controls: Array
    loads: Array
    admitted: Array  # By pool and group: whether a task may be placed there.
    pool_marks: Array  # By pool: the bits of those groups.
    timers: Array
    ranks: Array
    dirty: Array  # Host numbers.
    ramping: Array
    events: Array
