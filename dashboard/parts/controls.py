"""The caps and throttles that the twin was told of, and the changes that it refused."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from ...formats.run.reader import Run
from ...models.outputs import results
from ...models.site.hostlist import abridged
from ...models.site.topology import Host, Topology
from ..columns import epoch_ms
from ..privacy import is_change
from .listing import listing

_LATEST_CONTROLS = 50_000
_LATEST_REFUSALS = 20
_NAMES_SHOWN = 12


def applied_caps(cap_w: float, groups: Iterable[Host]) -> tuple[list[float], str | None]:
    """The caps that these hosts take and, where one is not the cap that was sent, why."""
    caps_w = sorted({group.control.clamp(cap_w) for group in groups}) or [cap_w]
    bounds = [
        f"{side} the {bound} that the hosts allow ({key})"
        for side, bound, key, is_passed in [
            ("below", "lowest cap", "raplCapMinW", any(each > cap_w for each in caps_w)),
            ("above", "highest cap", "raplCapMaxW", any(each < cap_w for each in caps_w)),
        ]
        if is_passed
    ]
    return caps_w, f"{cap_w:g} W is {' and '.join(bounds)}" if bounds else None


def controls_sent(run: Run, topology: Topology) -> dict[str, Any]:
    """Newest first. Equal controls of one time are one row, which is `in_force` until all are replaced."""
    table = run.table(results.CONTROLS_APPLIED)
    table = table.slice(max(len(table) - _LATEST_CONTROLS, 0))
    if not len(table):
        return listing([])
    by_host = topology.groups_by_host()
    columns = (table[name].to_pylist() for name in ("cap_watts", "gpu_cap_watts", "throttle_pct", "node"))
    sent: list[tuple[list[Any], list[str | None]]] = []
    for *control, node in zip(epoch_ms(table["timestamp"]).tolist(), *columns, strict=True):
        if not (sent and sent[-1][0] == control):
            sent.append((control, []))
        sent[-1][1].append(node)
    replaced: dict[str, set[str | None]] = {"cap": set(), "gpu_cap": set(), "throttle": set()}
    rows = []
    for (time_ms, cap_w, gpu_cap_w, throttle_pct), nodes in reversed(sent):
        kind = "cap" if cap_w else "gpu_cap" if gpu_cap_w else "reset" if throttle_pct is None else "throttle"
        later = replaced.get(kind, {None})
        row = {"time_ms": time_ms, "kind": kind, "gpu_cap_w": gpu_cap_w, "throttle_pct": throttle_pct}
        rows.append((row | {"in_force": None not in later and not later.issuperset(nodes)}, cap_w, nodes))
        for each in replaced.values() if kind == "reset" else [later]:
            each.update(nodes)
    shown = listing(rows)
    return shown | {"rows": [row | _reach(cap_w, nodes, by_host) for row, cap_w, nodes in shown["rows"]]}


def _reach(cap_w: float | None, nodes: list[str | None], by_host: dict[str, Host]) -> dict[str, Any]:
    """`targets` are the fewest ways to name these hosts in a control."""
    named = {node for node in nodes if node in by_host}
    groups = {id(by_host[name]): by_host[name] for name in (by_host if None in nodes else named)}.values()
    caps_w, why = applied_caps(cap_w, groups) if cap_w else ([], None)
    names = {group.name for group in groups}
    if None in nodes:
        hosts, targets = "All hosts", [{}]
    elif len(named) > 1 and named == {name for name, group in by_host.items() if group.name in names}:
        hosts, targets = f"Group {', '.join(sorted(names))}", [{"group": name} for name in sorted(names)]
    else:
        given = [node for node in dict.fromkeys(nodes) if node]
        hosts, targets = abridged(given, _NAMES_SHOWN), [{"node": node} for node in given if node in named]
    return {"hosts": hosts, "targets": targets, "caps_w": caps_w, "why": why}


def capped_hosts(nodes: pa.Table) -> dict[str, Any]:
    """The hosts under frequency control at the latest sample, by their cap and throttle."""
    names = ["host_name", "cap_watts", "target_throttle_pct", "power_draw", "freq_scale", "cap_saturated"]
    alike: dict[tuple[float, int], list[dict[str, Any]]] = {}
    for node in nodes.filter(nodes["cap_watts"].is_valid()).select(names).to_pylist():
        alike.setdefault((node["cap_watts"], node["target_throttle_pct"]), []).append(node)
    return listing(
        [
            {
                "hosts": abridged([host["host_name"] for host in hosts], _NAMES_SHOWN),
                "cap_watts": cap_w,
                "throttle_pct": throttle_pct,
                "power_draw": sum(host["power_draw"] for host in hosts) / len(hosts),
                "freq_scale": sum(host["freq_scale"] for host in hosts) / len(hosts),
                "saturated": sum(host["cap_saturated"] for host in hosts),
            }
            for (cap_w, throttle_pct), hosts in sorted(alike.items())
        ]
    )


def refused_changes(run: Run) -> list[dict[str, Any]]:
    """The latest, each with its number among the rejected records, so that a form can find its own."""
    rejected = run.rejected
    sources = {source for source in rejected["source"].unique().to_pylist() if is_change(source, run)}
    numbers = [
        n for n, source in enumerate(rejected["source"].to_pylist() if sources else []) if source in sources
    ]
    rows = {n: rejected.slice(n, 1).to_pylist()[0] for n in numbers[-_LATEST_REFUSALS:]}
    return [{"number": n, "reason": row["reason"], **_subject(row["payload"])} for n, row in rows.items()]


def _subject(payload: str | None) -> dict[str, Any]:
    with suppress(ValueError, AttributeError):
        change = json.loads(payload or "")
        return {"scenario": change.get("name"), "target": change.get("node") or change.get("group")}
    return {}
