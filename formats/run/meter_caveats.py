"""What a reader of the summary must know about the meters."""

from collections.abc import Iterator
from typing import Any

from ...config.settings import Settings
from ...models.site.hostlist import abridged
from ..parsing.findings import counted

Figures = dict[str, Any]

_NODE_ALERTS = {
    "node_high": "drew more than like nodes at like load",
    "node_low": "drew less than like nodes at like load",
    "node_silent": "read 0 W or sent nothing for a while, and went unscored meanwhile",
    "meter_stuck": "had a stuck meter that repeated one value, which was not learned from",
}


def notes(summary: Figures, settings: Settings) -> Iterator[str]:
    evidence = summary["evidence"]
    metered = evidence.get("metered_nodes")
    if (
        summary["calibration"] == "curve"
        and summary.get("readings")
        and not (metered or summary["learned_from"])
    ):
        factor = settings.services.calibrator.idle_factor
        yield (
            f"the meter cannot tell idle hosts from other load: hosts get up to {factor:g} times their "
            "configured idle power, and the rest is overheadWatts, unless the topology declares that"
        )
    if unmetered := evidence.get("unmetered_nodes"):
        scored = (
            "" if evidence["site_meter"] else ", so the scores leave them out, while the energy includes them"
        )
        yield f"{counted(metered, 'node')} had a meter; {unmetered} had none{scored}"
    if metered and not evidence["site_meter"] and summary["overhead_energy_kwh"]:
        yield "the nodes' meters hold no overhead, so the scores leave overheadWatts out; the energy has it"
    if ignored := evidence.get("node_readings_ignored"):
        yield f"{counted(ignored, 'node reading')} left out for being 0 W or less"
    if metered and evidence["guessed"]:
        yield (
            "the nodes' meters count mostly as a sum, since each node's load is not known; give NodeList "
            "in the log, or --load"
        )


def warnings(summary: Figures) -> list[str]:
    first, found = summary.get("first_alerts", {}), list(summary.get("meter_warnings", []))
    if stuck := summary.get("readings_stuck"):
        found.append(
            f"the meter was stuck: it repeats one value while the load changes, so the twin neither scored "
            f"nor learned from {counted(stuck, 'reading')}; see the alerts, and check the meter or its source"
        )
    if text := first.get("control_not_followed"):
        found.append(
            f"a control was not followed, or only in part: {text}; the twin did not learn from that, and "
            "while it calibrates it drops a control that had no effect, so send it again once that is mended"
        )
    for kind, text in _NODE_ALERTS.items():
        if nodes := summary.get("alerted_nodes", {}).get(kind):
            found.append(f"{counted(len(nodes), 'node')} {text} ({kind} in the alerts): {abridged(nodes)}")
    return found
