from base64 import b64decode

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowatt.dashboard.series import Lines
from shadowatt.models import PowerModel
from shadowatt.models.site.power_curves import power_at
from support.workloads import host, play, task, tasks, topology


@given(
    st.dictionaries(st.integers(1, 10**8), st.floats(0, 1e6) | st.just(np.nan), max_size=40),
    st.sampled_from([1000, 7000, 30_000]),
    st.integers(1, 50),
)
def test_each_point_is_the_mean_of_the_known_values_in_its_step(rows, unit_ms, points):
    rows = dict(sorted({12_345: 1.0, **rows}.items()))
    times_ms, values = np.array(list(rows)), np.array(list(rows.values()))
    lines = Lines(0, unit_ms)
    lines.add(times_ms, line=np.append(1.0, values[1:]))
    values[0] = 1.0

    reduced = lines.reduced(points)
    means, step_ms = np.frombuffer(b64decode(reduced["values"]["line"]), "<f4"), reduced["step_ms"]
    steps = -((reduced["first_ms"] - times_ms) // step_ms)
    known = [values[(steps == step) & ~np.isnan(values)] for step in range(len(means))]
    np.testing.assert_allclose(means, [part.mean() if len(part) else np.nan for part in known], 1e-6, 1e-30)
    assert step_ms % unit_ms == 0 and len(means) <= points + 1
    assert (steps[0], steps[-1]) == (0, len(means) - 1)


@pytest.mark.parametrize(
    "shape",
    [
        *({"modelType": kind} for kind in ("constant", "linear", "sqrt", "square", "cubic", "exponent")),
        {"modelType": "mse", "calibrationFactor": 3.5},
        *({"modelType": "asymptotic", "asymUtil": 0.3, "dvfs": dvfs} for dvfs in (True, False)),
        {"modelType": "interpolated", "points": [[0, 31], [0.1, 92], [1, 178]]},
    ],
)
def test_the_curves_that_are_drawn_are_the_simulators(shape):
    model, loads = {"idlePower": 50, "maxPower": 200} | shape, np.array([0.05, 0, 0.4, 0.85, 1])
    played = play(topology(host(model=model)), tasks(task(0, [(30, 4000 * load) for load in loads])))
    np.testing.assert_allclose(power_at(PowerModel.model_validate(model), loads), played.column("power_draw"))
