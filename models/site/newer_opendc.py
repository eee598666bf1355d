"""What OpenDC's topologies of 2026 mean differently. Their renamed keys are aliases in `topology`."""

from typing import Any

from ..limits import MAX_HOST_GROUPS


def in_older_terms(document: Any) -> Any:
    """Where hosts have `memory.size`, `count` repeats a cluster, and a power model is linear by default."""
    if not (isinstance(document, dict) and isinstance(document.get("clusters"), list)):
        return document
    clusters = []
    for cluster in document["clusters"]:
        hosts = cluster.get("hosts") if isinstance(cluster, dict) else None
        if not (isinstance(hosts, list) and hosts and all(map(_is_newer, hosts))):
            clusters.append(cluster)
            continue
        cluster = cluster | {"hosts": [_with_model_type(host) for host in hosts]}
        repeats = cluster.pop("count", 1)
        if not (isinstance(repeats, int | float) and repeats >= 1 and repeats % 1 == 0):
            raise ValueError(f"a cluster's count must be a whole number from 1, not {repeats!r}")
        if len(clusters) + repeats * len(hosts) > MAX_HOST_GROUPS:
            raise ValueError(f"the clusters are over the limit of {MAX_HOST_GROUPS:,} host groups")
        clusters += [cluster] * int(repeats)
    return document | {"clusters": clusters}


def _is_newer(host: Any) -> bool:
    return isinstance(host, dict) and isinstance(host.get("memory"), dict) and "size" in host["memory"]


def _with_model_type(host: dict[str, Any]) -> dict[str, Any]:
    model = host.get("cpuPowerModel")
    if isinstance(model, dict) and not {"type", "modelType"} & model.keys():
        return host | {"cpuPowerModel": {"type": "linear"} | model}
    return host


def path_of_reference(value: Any) -> Any:
    """A trace is `{"type": "named", "name": PATH}` or `{"type": "uri", "uri": URI}`."""
    if isinstance(value, dict) and isinstance(path := value.get("name", value.get("uri")), str):
        return path.removeprefix("file://")
    return value
