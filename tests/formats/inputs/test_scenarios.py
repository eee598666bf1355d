import pytest

from shadowatt.formats.inputs.scenarios import scenario_from_message
from shadowatt.models.inputs.scenario import ScenarioSpec
from support.readers import refused, sacct, site_json, timed
from support.workloads import host

THROTTLE = '{"timestamp": "2025-03-13T08:00:00Z", "action": "dvfs.set_throttle_pct", "throttlePct": 30}'


def load(files, *entries):
    text = "\ufeffscenarios:\r\n" + "".join(f"  - {entry}\r\n" for entry in entries)
    return files.load(sacct(), scenarios=files.write("questions/what-if.yaml", text)).scenarios


def test_the_files_of_a_scenario_are_found_beside_it(files):
    files.write("questions/new.json", site_json(host(count=9)))
    files.write("questions/fr.csv", timed("time,intensity", 56))
    files.write("questions/evening.jsonl", THROTTLE)
    [scenario] = load(files, "{name: all, topology: new.json, carbon: fr.csv, controls: evening.jsonl}")
    assert scenario.site.topology.total_hosts == 9
    assert scenario.carbon.grams_per_kwh.tolist() == [56]
    assert scenario.controls["throttle_pct"].to_pylist() == [30]


def test_parts_may_be_inline_and_keywords_in_any_case(files):
    [scenario] = load(files, f"{{name: 2030, carbon: '56', policy: meminv, controls: [{THROTTLE}]}}")
    assert (scenario.name, scenario.spec.policy) == ("2030", "MemInv")
    assert (scenario.carbon.grams_per_kwh.tolist(), len(scenario.controls)) == ([56], 1)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{name: ../up}", "not a plain name"),
        ("{name: FIRST}", "used twice"),
        ("{name: reference}", "reserved"),
        ("{hosts: H}", "scenarios[1]: name: this key is missing"),
        ("{name: a, scael: {}}", "did you mean 'scale'"),
        ("{name: a, hosts: G}", "no host group 'G'"),
        ("{name: a, set: {cpu.corespeed: 1}}", "did you mean 'cpu.coreSpeed'"),
        ("{name: a, set: {frequencyControl.capWatts: 100}}", "at or below the idle power"),
        ("{name: a, scale: {count: 1e12}}", "over the limit"),
        (f"{{name: a, controls: [{THROTTLE.replace('dvfs', 'gpu')}]}}", "controls[0]: unknown action"),
        ("cap", "a scenario has keys"),
    ],
)
def test_a_bad_scenario_is_refused_with_the_cause(files, entry, message):
    with refused("what-if.yaml", message):
        load(files, "{name: first}", entry)


def test_a_message_may_name_only_a_trace_in_the_carbon_folder(files):
    trace = files.write("traces/fr.csv", timed("time,intensity", 56))
    files.write("private.csv", timed("time,intensity", 1))

    def resolved(**keys):
        return scenario_from_message(ScenarioSpec(name="a", **keys), str(trace.parent))

    assert resolved(carbon="fr.csv").carbon.grams_per_kwh.tolist() == [56]
    for keys in ({"carbon": "../private.csv"}, {"topology": "site.json"}, {"controls": "caps.jsonl"}):
        with refused("scenario a"):
            resolved(**keys)
