import json

import pytest

from support.readers import EIGHT_O_CLOCK_MS, mentions, refused, sacct

CAP = {"timestamp": "2025-03-13T08:00:00Z", "action": "rapl.set_power_cap_watts", "capWatts": 150}
THROTTLE = {"timestamp": "2025-03-13 09:30", "action": "dvfs.set_throttle_pct", "throttlePct": 30}


def load(files, *controls, **options):
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, controls))
    return files.load(sacct(), controls=files.write("caps.jsonl", text), **options)


def test_controls_are_sorted_and_their_local_times_are_in_the_timezone(files):
    controls = load(files, THROTTLE, CAP | {"node": "H-2"}, timezone="CET").controls
    assert controls["gpu_cap_w"].null_count == controls["group"].null_count == 2
    assert controls.drop(["gpu_cap_w", "group"]).to_pylist() == [
        {"time_ms": EIGHT_O_CLOCK_MS, "node": "H-2", "cap_w": 150, "throttle_pct": None},
        {"time_ms": EIGHT_O_CLOCK_MS + 1_800_000, "node": None, "cap_w": None, "throttle_pct": 30},
    ]


@pytest.mark.parametrize(
    ("control", "warning"),
    [
        (CAP | {"capWatts": 10}, "10 W is clamped to 80 W"),
        (THROTTLE | {"throttlePct": 150}, "150 % is clamped"),
        (THROTTLE | {"throttlePct": None}, "line 1: there is no throttlePct"),
        (CAP | {"timestamp": "2026-01-01T00:00:00Z"}, "before 1 control"),
        (CAP | {"timestamp": 1_741_852_800}, "counts milliseconds"),
    ],
)
def test_a_control_that_will_not_do_what_it_says_is_warned_of(files, control, warning):
    assert mentions(load(files, control).warnings, warning)


@pytest.mark.parametrize(
    ("control", "message"),
    [
        (CAP | {"action": "rapl.set_cap"}, "unknown action 'rapl.set_cap'; did you mean"),
        (CAP | {"node": "H-3"}, "there is no host 'H-3'"),
        (CAP | {"capwatts": 1}, "did you mean 'capWatts'"),
        (CAP | {"capWatts": 0}, "capWatts"),
        (CAP | {"timestamp": None}, 'needs a "timestamp"'),
        (CAP | {"timestamp": "noon"}, "timestamp"),
        (THROTTLE | {"throttlePct": 1.5}, "throttlePct"),
        ([CAP], "not a list"),
    ],
)
def test_a_bad_control_is_refused_with_its_line(files, control, message):
    with refused("caps.jsonl: line 3", message):
        load(files, CAP, control)


def test_controls_that_were_saved_as_one_json_list_are_the_same(files):
    listed = files.write("caps.json", json.dumps([CAP, THROTTLE], indent=2))
    assert files.load(sacct(), controls=listed).controls == load(files, CAP, THROTTLE).controls
