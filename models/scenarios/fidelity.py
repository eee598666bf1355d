"""How much of the record a scenario can keep. Its reference keeps the same, so that the two compare."""

from dataclasses import dataclass

from ..codec import stored
from ..inputs.scenario import Scenario
from ..simulator.hardware.fleet import Fleet
from ..site.topology import Host


@stored
@dataclass(frozen=True)
class Fidelity:
    recorded_nodes: bool = True
    measured_load: bool = False  # Otherwise the tasks' own demand counts, if there are any tasks.
    from_submission: bool = False  # Otherwise a job joins the queue at its recorded start.

    @property
    def suffix(self) -> str:
        """Of the reference's folder."""
        if self.from_submission:
            return "-queued"
        return "-measured" if self.measured_load else "" if self.recorded_nodes else "-placed"


def fidelity_of(scenario: Scenario, fleet: Fleet, baseline: Fleet, has_load: bool) -> Fidelity:
    """Jobs keep their nodes and starts while room and scheduling stay, and their load unless slowed."""
    hosts, old_hosts = _hosts_of(fleet), _hosts_of(baseline)
    pairs = [(old, hosts.get(name)) for name, old in old_hosts.items()]
    same_room = len(hosts) == len(old_hosts) and all(new and _room(new) == _room(old) for old, new in pairs)
    if scenario.spec.job_rules or not same_room:
        return Fidelity(recorded_nodes=False, from_submission=True)
    is_slowed = scenario.controls is not None or scenario.spec.site_limit
    as_fast = not is_slowed and all(new and _is_as_fast(new, old) for old, new in pairs)
    return Fidelity(measured_load=has_load and as_fast)


def _hosts_of(fleet: Fleet) -> dict[str, Host]:
    hosts = zip(fleet.host_names, fleet.host_groups.tolist(), fleet.retired.tolist(), strict=True)
    return {name: fleet.groups[group].host for name, group, retired in hosts if not retired}


def _room(host: Host) -> tuple[int, int, int]:
    return host.cores, host.memory.memory_size, host.gpus


def _is_as_fast(new: Host, old: Host) -> bool:
    caps_w = [
        (
            host.frequency_control and host.frequency_control.cap_watts,
            host.gpu_control and host.gpu_control.cap_watts,
        )
        for host in (new, old)
    ]
    return new.capacity_mhz >= old.capacity_mhz and caps_w[0] == caps_w[1]
