"""All that the page shows of a run at first, other than its lines over time."""

import os
from typing import Any

from ..formats.run.contents import NEXT
from ..formats.run.reader import Run
from ..formats.run.segments import Segments
from ..formats.run.summary import summarise
from ..models.outputs import results
from .columns import epoch_ms
from .parts.alerts import alert_lists
from .parts.bills import billed_periods
from .parts.controls import capped_hosts, controls_sent, refused_changes
from .parts.forecast import forecast_with_past
from .parts.left_out import left_out
from .parts.listing import listing
from .parts.site import read_topologies, site_figures
from .parts.zone import zone_offsets
from .revision import per_revision


def run_name(run: Run) -> str:
    return os.path.basename(os.path.abspath(run.root.removesuffix(f"/{NEXT}")))


@per_revision
def current_summary(run: Run) -> dict[str, Any]:
    return exact_summary(run)


def exact_summary(run: Run) -> dict[str, Any]:
    """Until a run has finished, its `summary.json` trails its tables."""
    return run.summary if run.metadata.get("finished") else summarise(run)


def written_summary(run: Run) -> dict[str, Any]:
    """A stream renews `summary.json` within seconds, so a live page need not summarise the run itself."""
    return ("stream" in run.metadata and run.summary) or current_summary(run)


def overview(run: Run, summary: dict[str, Any]) -> dict[str, Any]:
    metadata, topologies = run.metadata, read_topologies(run)
    totals = run.document(results.SIMULATOR_TOTALS) or {"start_ms": 0, "end_ms": 0}
    return {
        "name": run_name(run),
        "workload": metadata.get("name"),
        "version": metadata.get("version"),
        "finished": bool(metadata.get("finished")),
        "streamed": "stream" in metadata,
        "zone": zone_offsets(run.settings.inputs.timezone, totals["start_ms"], totals["end_ms"]),
        "now_ms": totals["end_ms"],
        "summary": summary,
        "site": topologies and site_figures(*topologies),
        "has_nodes": len(Segments(run.folder, results.COMPARED_NODES, run.storage)) > 0,
        "billed_periods": billed_periods(run),
        "alerts": alert_lists(run),
        "forecast": forecast_with_past(run),
        "controls": controls_sent(run, topologies[0]) if topologies else listing([]),
        "capped": capped_hosts(run.table(results.NODES)),
        "refused": refused_changes(run),
        "idle_tails": _idle_tails(run, summary),
        "left_out": left_out(run, summary),
    }


def _idle_tails(run: Run, summary: dict[str, Any]) -> dict[str, Any]:
    """By folder, where a scenario or its reference ends first: from when it idles, and at what power."""
    sides = [
        (figures.get("folder", f"scenarios/{name}"), figures["padding_kwh"])
        for name, scenario in summary.get("scenarios", {}).items()
        for figures in (scenario, scenario["reference"])
    ]
    tails = {
        folder: run.branch(folder).table(results.IDLE_TAIL) for folder, padding_kwh in sides if padding_kwh
    }
    return {
        folder: {"from_ms": int(epoch_ms(tail["timestamp"])[0]), "power_w": tail["power_draw"][0].as_py()}
        for folder, tail in tails.items()
        if len(tail)
    }
