"""The power caps that a topology or a list of controls asks for."""

from typing import NamedTuple

import pyarrow as pa

from ..site.topology import Host, Topology


class Cap(NamedTuple):
    host: Host
    watts: float
    of_gpus: bool = False

    @property
    def clamped_w(self) -> float:
        return self.watts if self.of_gpus else self.host.control.clamp(self.watts)

    @property
    def key(self) -> tuple[str, float, float, bool]:
        return self.host.name, min(self.watts, self.clamped_w), self.host.range_w[0], self.of_gpus

    def refusal(self, idle_w: float, which: str = "") -> str | None:
        if min(self.watts, self.clamped_w) > idle_w:
            return None
        whose = f"{'a GPU of ' * self.of_gpus}host {self.host.name}"
        return (
            f"a cap of {self.watts:g} W is at or below the {which}idle power of {whose} ({idle_w:.4g} W), "
            "which no frequency can reach; choose a higher cap"
        )


def written_caps(topology: Topology) -> list[Cap]:
    hosts = list(topology.hosts())
    return [Cap(host, host.control.cap_watts) for host in hosts if host.frequency_control] + [
        Cap(host, cap_w, True)
        for host in hosts
        if host.gpus and host.gpu_control and (cap_w := host.gpu_control.cap_watts)
    ]


def control_caps(controls: pa.Table, topology: Topology) -> list[Cap]:
    """Each distinct one of a CONTROLS table, for each group that it reaches."""
    columns = (controls[name].to_pylist() for name in ("node", "group", "cap_w", "gpu_cap_w"))
    by_name = {name: [host] for name, host in topology.groups_by_host().items()}
    return [
        Cap(host, cap_w or gpu_cap_w, not cap_w)
        for node, group, cap_w, gpu_cap_w in dict.fromkeys(zip(*columns, strict=True))
        for host in (topology.hosts() if node is None else by_name.get(node, []))
        if group in (None, host.name) and (cap_w or (gpu_cap_w and host.gpus))
    ]
