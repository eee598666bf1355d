"""Joulie's routes for one node, with its shapes. They show the twin's latest sample."""

from collections import Counter
from datetime import datetime
from typing import Any

import pyarrow as pa
from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from ...formats.run.reader import Run
from ...models.errors import validated
from ...models.inputs.records import Time
from ...models.outputs import results
from ...models.site.topology import Host
from .changes import GPU_CAP, ControlBody, hosts_named, send_control, throttle_of
from .common import ServedRun
from .publisher import REFUSALS, Publisher

router = APIRouter(tags=["Joulie"], responses={404: {"description": "The topology has no such host."}})

_CAP, _THROTTLE, _GPU_CLOCKS = "rapl.set_power_cap_watts", "dvfs.set_throttle_pct", "gpu.set_clock_policy"


class Command(BaseModel):
    """As in Joulie, other keys are ignored."""

    action: str = Field(max_length=200, examples=[_CAP])
    cap_watts: float | None = Field(default=None, alias="capWatts", examples=[220])
    throttle_pct: int | None = Field(default=None, alias="throttlePct")
    timestamp: Time | None = Field(
        default=None, description="In the twin's time. The next window by default."
    )


@router.get("/telemetry/{node:path}")
def telemetry(node: str, run: ServedRun) -> dict[str, Any]:
    """One host's power, load, frequency, cap and tasks. `ts` is in the twin's time."""
    host, state = _node(run, node)
    unknown = None if host.gpus else 0  # The twin keeps GPUs' power and load only for the whole site.
    tasks = _rows_of(run.table(results.RUNNING_TASKS, ["host_name", "scheduling_class"]), node)
    return {
        "node": node,
        "packagePowerWatts": state["power_draw"],
        "cpu": {
            "packagePowerWatts": state["power_draw"],
            "utilization": state["cpu_utilization"],
            "freqScale": state["freq_scale"],
            "throttlePct": state["throttle_pct"],
            "capWatts": state["cap_watts"],
            "raplCapWatts": state["cap_watts"],
            "capSaturated": state["cap_saturated"],
        },
        "gpu": {"present": bool(host.gpus), "powerWatts": unknown, "utilization": unknown},
        "pods": {"running": len(tasks), "byIntentClass": Counter(task["scheduling_class"] for task in tasks)},
        "ts": _whole_seconds(state["timestamp"]),
    }


@router.post("/control/{node:path}", responses=REFUSALS)
def control(node: str, command: Command, run: ServedRun, publisher: Publisher) -> dict[str, Any]:
    """Caps or throttles one host. The answer has the new cap or target, beside the power from before it."""
    order = _order(node, command) if command.action in (_CAP, _THROTTLE) else None
    publisher.require_stream()
    host, state = _node(run, node)
    if order := order or (command.action == GPU_CAP and host.gpus and _order(node, command)):
        result, message = "applied", send_control(order, run, publisher).message
        if order.action == _THROTTLE:
            state["target_throttle_pct"] = throttle_of(order)
        elif order.action == _CAP and order.cap_watts:
            state["cap_watts"] = host.control.clamp(order.cap_watts)
    elif command.action in (GPU_CAP, _GPU_CLOCKS):
        result, message = (
            "blocked",
            "GPUs' clocks are not simulated" if host.gpus else "this host has no GPUs",
        )
    else:
        result, message = "error", f"unknown action {command.action!r}; use {_CAP} or {_THROTTLE}"
    return {
        "ok": result == "applied",
        "result": result,
        "node": node,
        "message": message,
        "state": {
            "capWatts": state["cap_watts"],
            "throttlePct": state["throttle_pct"],
            "targetThrottlePct": state["target_throttle_pct"],
            "freqScale": state["freq_scale"],
            "cpuUtil": state["cpu_utilization"],
            "lastAction": command.action,
            "lastResult": result,
            "lastUpdate": _whole_seconds(state["timestamp"]),
            "podsRunning": state["tasks_running"],
        },
        "simulatedPackagePowerWatts": state["power_draw"],
    }


def _order(node: str, command: Command) -> ControlBody:
    amount = (
        {"throttlePct": command.throttle_pct}
        if command.action == _THROTTLE
        else {"capWatts": command.cap_watts}
    )
    return validated(
        ControlBody,
        {"node": node, "action": command.action, "timestamp": command.timestamp, **amount},
        "body",
    )


def _node(run: Run, node: str) -> tuple[Host, dict[str, Any]]:
    [host], rows = hosts_named(run, node), _rows_of(run.table(results.NODES), node)
    if not rows:
        raise HTTPException(404, f"host {node!r} is in the topology, but not in the twin's latest sample")
    [state] = rows
    cap_w = state["cap_watts"] or host.control.clamp(host.control.cap_watts)
    return host, state | {"cap_watts": cap_w, "power_draw": round(state["power_draw"], 2)}


def _rows_of(table: pa.Table, node: str) -> list[dict[str, Any]]:
    return table.filter(table["host_name"].to_numpy() == node).to_pylist()


def _whole_seconds(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")
