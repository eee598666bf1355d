"""Joulie's node-class file, as a source of each host's power curve and frequency control."""

from pathlib import Path
from typing import Any

from pydantic import Field

from ...models.errors import InputError, Schema, suggestion, validated
from ...models.site.properties import map_hosts, with_properties
from ...models.site.topology import Host, Topology
from ..parsing.documents import read_yaml
from ..parsing.findings import Findings, listed

_BASE_CURVE = {"modelType": "exponent", "idlePower": 80, "maxPower": 420, "alphaUtil": 1.15}  # Joulie's.
_CURVE_KEYS = {"baseIdleW": "idlePower", "pMaxW": "maxPower", "alphaUtil": "alphaUtil"}
_SAME_NAME = ("betaFreq", "fMinMHz", "fMaxMHz", "raplCapMinW", "raplCapMaxW", "raplHeadW", "dvfsRampMs")
_CONTROL_KEYS = {"defaultCapW": "capWatts"} | {name: name for name in _SAME_NAME}
_IDLE_KEYS = ("podW", "dvfsDropWPerPct", "noiseStddevW")  # Joulie accepts these and never reads them.


class _NodeClass(Schema):
    name: str | None = None
    match_labels: dict[str, str | bool] | None = Field(default=None, alias="matchLabels")
    model: dict[str, float] | None = None

    def matches(self, host: Host) -> bool:
        wanted = {
            k: str(v).lower() if isinstance(v, bool) else v for k, v in (self.match_labels or {}).items()
        }
        return wanted.items() <= host.labels.items()

    def renamed(self, keys: dict[str, str]) -> dict[str, Any]:
        return {keys[key]: value for key, value in (self.model or {}).items() if key in keys}


class _ClassFile(Schema):
    classes: list[_NodeClass]


def with_node_classes(topology: Topology, path: Path, findings: Findings) -> Topology:
    """Each host group gets the first class whose labels it has. One that matches none stays as it is."""
    classes = _read_classes(path, findings)

    def classified(host: Host) -> Host:
        found = next((node_class for node_class in classes if node_class.matches(host)), None)
        if found is None:
            findings.warnings.append(
                f"{path}: no class matches the labels of host {host.name}, so it is unchanged"
            )
            return host
        findings.notes.append(f"{path}: host {host.name} is of class {found.name}")
        values = {
            "cpuPowerModel": _BASE_CURVE | found.renamed(_CURVE_KEYS),
            "frequencyControl": found.renamed(_CONTROL_KEYS),
        }
        return with_properties(host, values, f"{path}: class {found.name}")

    return map_hosts(topology, classified, str(path))


def _read_classes(path: Path, findings: Findings) -> list[_NodeClass]:
    classes = validated(_ClassFile, read_yaml(path) or {}, str(path)).classes
    known = [*_CURVE_KEYS, *_CONTROL_KEYS, *_IDLE_KEYS]
    for index, node_class in enumerate(classes):
        if not node_class.name:
            findings.warnings.append(f"{path}: classes[{index}] has no name, so it is not used")
        for key in node_class.model or {}:
            if key not in known:
                raise InputError(
                    f"{path}: classes[{index}].model: unknown key {key!r}; {suggestion(key, known)}"
                )
    if unused := [key for key in _IDLE_KEYS if any(key in (each.model or {}) for each in classes)]:
        findings.notes.append(f"{path}: no effect, as in Joulie: {listed(unused)}")
    return [node_class for node_class in classes if node_class.name]
