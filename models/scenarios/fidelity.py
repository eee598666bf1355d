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

    @property
    def suffix(self) -> str:
        """Of the reference's folder."""
        return "-measured" if self.measured_load else "" if self.recorded_nodes else "-placed"


def fidelity_of(scenario: Scenario, fleet: Fleet, baseline: Fleet, has_load: bool) -> Fidelity:
    """Jobs keep their nodes while all of those remain as large, and their load while none can be delayed."""
    hosts = _hosts_of(fleet)
    pairs = [(old, hosts.get(name)) for name, old in _hosts_of(baseline).items()]
    if scenario.spec.policy or not all(new and _has_room_of(new, old) for old, new in pairs):
        return Fidelity(recorded_nodes=not baseline.named_hosts)
    as_fast = scenario.controls is None and all(new and _is_as_fast(new, old) for old, new in pairs)
    return Fidelity(measured_load=has_load and as_fast)


def _hosts_of(fleet: Fleet) -> dict[str, Host]:
    hosts = zip(fleet.host_names, fleet.host_groups.tolist(), fleet.retired.tolist(), strict=True)
    return {name: fleet.groups[group].host for name, group, retired in hosts if not retired}


def _has_room_of(new: Host, old: Host) -> bool:
    return new.cores >= old.cores and new.memory.memory_size >= old.memory.memory_size


def _is_as_fast(new: Host, old: Host) -> bool:
    caps_w = [host.frequency_control and host.frequency_control.cap_watts for host in (new, old)]
    return new.capacity_mhz >= old.capacity_mhz and caps_w[0] == caps_w[1]
