"""Joulie's routes for one node, with its shapes. They show the twin's latest sample."""

from collections import Counter
from datetime import datetime
from typing import Any, get_args

import pyarrow as pa
from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from ...formats.run.reader import Run
from ...models.errors import validated
from ...models.inputs.records import Control, Time
from ...models.outputs import results
from ...models.site.topology import FrequencyControl, Host
from .changes import ControlBody, clamped, hosts_named, send_control
from .common import ServedRun
from .publisher import REFUSALS, Publisher

router = APIRouter(tags=["Joulie"], responses={404: {"description": "The topology has no such host."}})

_ACTIONS = get_args(Control.model_fields["action"].annotation)
_GPU_ACTIONS = ("gpu.set_power_cap_watts", "gpu.set_clock_policy")


class Command(BaseModel):
    """As in Joulie, other keys are ignored."""

    action: str = Field(max_length=200, examples=[_ACTIONS[0]])
    cap_watts: float | None = Field(default=None, alias="capWatts", examples=[220])
    throttle_pct: int | None = Field(default=None, alias="throttlePct")
    timestamp: Time | None = Field(
        default=None, description="In the twin's time. The next window by default."
    )


@router.get("/telemetry/{node:path}")
def telemetry(node: str, run: ServedRun) -> dict[str, Any]:
    """One host's power, load, frequency, cap and tasks. `ts` is in the twin's time."""
    _, state = _node(run, node)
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
        "gpu": {"present": False, "powerWatts": 0, "utilization": 0},
        "pods": {"running": len(tasks), "byIntentClass": Counter(task["scheduling_class"] for task in tasks)},
        "ts": _whole_seconds(state["timestamp"]),
    }


@router.post("/control/{node:path}", responses=REFUSALS)
def control(node: str, command: Command, run: ServedRun, publisher: Publisher) -> dict[str, Any]:
    """Caps or throttles one host. The answer has the new cap or target, beside the power from before it."""
    order = None
    if command.action in _ACTIONS:
        amount = (
            {"capWatts": command.cap_watts}
            if command.action == _ACTIONS[0]
            else {"throttlePct": command.throttle_pct}
        )
        order = validated(
            ControlBody,
            {"node": node, "action": command.action, "timestamp": command.timestamp, **amount},
            "body",
        )
    publisher.require_stream()
    host, state = _node(run, node)
    if order:
        result, message = "applied", send_control(order, run, publisher).message
        state["cap_watts" if order.cap_watts else "target_throttle_pct"] = clamped(order, host)
    elif command.action in _GPU_ACTIONS:
        result, message = "blocked", "GPUs are not simulated"
    else:
        result, message = "error", f"unknown action {command.action!r}; use {' or '.join(_ACTIONS)}"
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


def _node(run: Run, node: str) -> tuple[Host, dict[str, Any]]:
    [host], rows = hosts_named(run, node), _rows_of(run.table(results.NODES), node)
    if not rows:
        raise HTTPException(404, f"host {node!r} is in the topology, but not in the twin's latest sample")
    [state] = rows
    initial = host.frequency_control or FrequencyControl()
    cap_w = state["cap_watts"] or initial.clamp(initial.cap_watts)
    return host, state | {"cap_watts": cap_w, "power_draw": round(state["power_draw"], 2)}


def _rows_of(table: pa.Table, node: str) -> list[dict[str, Any]]:
    return table.filter(table["host_name"].to_numpy() == node).to_pylist()


def _whole_seconds(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")
