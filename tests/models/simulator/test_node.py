import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowatt.models.simulator.hardware import node
from shadowatt.models.simulator.hardware.curves import curves_of, load_of
from shadowatt.models.site.topology import Host
from support import joulie, workloads

CONTROL_KEYS = {
    "BetaFreq": "betaFreq",
    "FMinMHz": "fMinMHz",
    "FMaxMHz": "fMaxMHz",
    "RaplCapMinW": "raplCapMinW",
    "RaplCapMaxW": "raplCapMaxW",
    "RaplHeadW": "raplHeadW",
    "DvfsRampMS": "dvfsRampMs",
}
CURVE_KEYS = {"BaseIdleW": "idlePower", "PMaxW": "maxPower", "AlphaUtil": "alphaUtil"}
RANGE = {"idlePower": 60, "maxPower": 300}
MODELS = [
    joulie.CURVE,
    {"modelType": "constant", "power": 200},
    {"modelType": "mse", "calibrationFactor": 4, **RANGE},
    {"modelType": "asymptotic", "asymUtil": 0.3, **RANGE},
    {"modelType": "interpolated", "points": [[0, 31], [0.1, 92], [1, 178]]},
    {"modelType": "linear", "idlePower": 5, "maxPower": 50},
    *({"modelType": kind, **RANGE} for kind in ("linear", "sqrt", "square", "cubic")),
]


def records_of(model=joulie.CURVE, **control):
    """The curve and the governor that the engine would hold for such a host."""
    host = Host.model_validate(workloads.host(model=model, frequencyControl=control))
    arrays = curves_of([host]), node.governors_of([host.frequency_control])
    return [SimpleNamespace(**dict(zip(array.dtype.names, array[0].item(), strict=True))) for array in arrays]


def power_vector(curve, governor, model, given):
    cap_w = node.clamp_cap(governor, given["capWatts"])
    load = load_of(curve, given["util"] * curve.capacity_mhz)
    result = node.evaluate_node(curve, governor, load, given["freqScale"], cap_w)
    return {
        "powerW": result.power_w,
        "freqScale": result.frequency,
        "capSaturated": bool(result.saturated),
        "effectiveCapW": cap_w,
        "unclippedPowerW": result.unclipped_w,
    }


def ramp_vector(curve, governor, model, given):
    steps = [given["freqScale"]]
    for seconds in given["dtSec"]:
        steps.append(node.ramp_frequency(governor, steps[-1], given["targetThrottlePct"], 1000 * seconds))
    return {"freqScale": steps[1:], "throttlePct": [node.throttle_of(step) for step in steps[1:]]}


def job_vector(curve, governor, model, given):
    # The engine counts work in seconds at full speed, each of which is this many units.
    units_a_second = given["cores"] * model["BaseSpeedPerCore"]
    rate = node.progress_rate(given["freqScale"], given["sensitivity"], given["jobsOnNode"])
    progress = units_a_second * rate * given["dtSec"]
    lifetime_s = node.remaining_lifetime(given["unitsRemaining"] / units_a_second, rate)
    return {
        "speed": units_a_second * node.progress_rate(given["freqScale"], given["sensitivity"], 1),
        "progress": progress,
        "unitsRemainingAfter": given["unitsRemaining"] - progress,
        "completed": lifetime_s <= given["dtSec"],
        "remainingLifetimeSec": lifetime_s,
        "ticksToComplete": math.ceil(lifetime_s / given["dtSec"] - 1e-9),
    }


@pytest.mark.parametrize("number", range(28))
def test_joulies_vector(shared, number):
    document = json.loads((shared / "joulie" / "node_vectors.json").read_text())
    assert len(document["vectors"]) == 28
    vector = document["vectors"][number]
    model = document["defaults"] | vector["model"]
    curve, governor = records_of(
        {"modelType": "exponent"} | {key: model[name] for name, key in CURVE_KEYS.items()},
        **{key: model[name] for name, key in CONTROL_KEYS.items()},
    )
    evaluate = {"power": power_vector, "ramp": ramp_vector, "job": job_vector}[vector["kind"]]

    actual = evaluate(curve, governor, model, vector["input"])

    expected = {key: pytest.approx(value, abs=1e-9) for key, value in vector["expected"].items()}
    assert actual == expected, vector["name"]


def test_the_defaults_are_joulies():
    assert tuple(vars(records_of()[1]).values()) == (1.35, 0.375, 80, 5000, 5, 500, 0)


CAPS = st.floats(1, 600)
STATES = {"model": st.sampled_from(MODELS), "load": st.floats(0, 1), "frequency": st.floats(0.375, 1)}


@given(**STATES, caps_w=st.tuples(CAPS, CAPS).map(sorted), headroom=st.sampled_from([None, 0, 5]))
def test_a_tighter_cap_raises_neither_power_nor_frequency(model, load, frequency, caps_w, headroom):
    curve, governor = records_of(model, raplHeadW=headroom, raplCapMinW=10)

    tight, loose = (
        node.evaluate_node(curve, governor, load, frequency, node.clamp_cap(governor, cap_w))
        for cap_w in caps_w
    )

    assert tight.power_w <= loose.power_w + 1e-9
    assert 0.375 <= tight.frequency <= loose.frequency <= frequency


@given(**STATES, cap_w=CAPS)
def test_only_a_saturated_host_exceeds_its_cap_and_by_no_more_than_the_headroom(
    model, load, frequency, cap_w
):
    curve, governor = records_of(model)
    clamped_w = max(cap_w, 80)

    result = node.evaluate_node(curve, governor, load, frequency, node.clamp_cap(governor, cap_w))

    assert result.power_w <= clamped_w + 5
    assert result.saturated or result.unclipped_w <= clamped_w + 1e-9


@given(start=st.floats(0.375, 1), pct=st.integers(0, 100), step_ms=st.integers(10, 1000))
def test_a_ramp_reaches_its_target_without_passing_it(start, pct, step_ms):
    governor, target, steps = records_of()[1], max(1 - pct / 100, 0.375), [start]

    while steps[-1] != target and len(steps) < 2000:
        steps.append(node.ramp_frequency(governor, steps[-1], pct, step_ms))

    assert steps[-1] == target
    assert np.all(np.diff(np.abs(np.array(steps) - target)) < 0)
