"""What-if scenarios, from a file or a message, with the files that they name."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...config.given_document import document_source
from ...config.given_table import GivenTable, Source
from ...config.inputs import InputSettings
from ...config.settings import Settings
from ...models import limits
from ...models.errors import InputError, suggestion, validated
from ...models.inputs.scenario import REFERENCE, Scenario, ScenarioSpec
from ...models.inputs.tables import controls_from_records
from ...models.site.topology import Topology
from ..parsing.documents import read_yaml
from ..parsing.findings import Findings
from .carbon import is_constant, read_carbon
from .controls import read_controls, timed_control
from .price import is_constant as is_one_price
from .price import read_price
from .site import read_topology, site_from_message, trace_in, with_named_traces

_SPEC_KEYS = {
    "site": "topology",
    "carbon": "carbon",
    "controls": "controls",
    "price": "price",
}  # By the part of a Scenario.


def load_scenarios(
    path: str | Path, settings: Settings, findings: Findings | None = None, folder: Path | None = None
) -> list[Scenario]:
    """The files that a scenario names are relative to `path`. Traces are also looked for in `folder`."""
    given, findings = document_source(path), findings or Findings()
    base = given.parent if isinstance(given, Path) else Path()
    scenarios: dict[str, Scenario] = {}
    for index, entry in enumerate(_entries(given)):
        source = f"{path}: scenarios[{index}]"
        for spec in _members(_spec(entry, settings.inputs.timezone, source), source):
            _refuse_reserved(spec, source)
            if spec.name.lower() in scenarios:  # Names become folders, and some disks ignore case.
                raise InputError(f"{source}: the name {spec.name!r} is used twice, ignoring case; rename one")
            if len(scenarios) == limits.MAX_SCENARIOS:
                raise InputError(
                    f"{path}: its sweeps take it over the limit of {limits.MAX_SCENARIOS} scenarios"
                )
            # A Scenario may bring its own parts. What its spec names beside them is read.
            parts = vars(entry).items() if isinstance(entry, Scenario) else ()
            own = {key: part for key, part in parts if part is not None} | {"spec": spec}
            unread = spec.model_copy(update={key: None for part, key in _SPEC_KEYS.items() if part in own})
            scenarios[spec.name.lower()] = replace(
                _with_files(unread, base, folder, settings.inputs, findings), **own
            )
    return list(scenarios.values())


def _members(spec: ScenarioSpec, source: str) -> list[ScenarioSpec]:
    try:
        return spec.members()
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _entries(path: Source) -> Sequence[Any]:
    document = path.table if isinstance(path, GivenTable) else read_yaml(path)
    if isinstance(path, GivenTable) and document in ([], ()):
        return []
    if isinstance(document, dict):
        for key in document.keys() - {"scenarios"}:
            raise InputError(f"{path}: unknown key {key!r}; {suggestion(str(key), ['scenarios'])}")
        document = document.get("scenarios")
    if not isinstance(document, list | tuple) or not document:
        raise InputError(f"{path}: list the scenarios under `scenarios:`, each beginning with `- name:`")
    if len(document) > limits.MAX_SCENARIOS:
        raise InputError(f"{path}: {len(document):,} scenarios is over the limit of {limits.MAX_SCENARIOS}")
    return document


def _spec(entry: Any, timezone: str, source: str) -> ScenarioSpec:
    """Inline parts are checked first, so that an error is about them and not about their not being a path."""
    if isinstance(entry, Scenario | ScenarioSpec):
        return entry.spec if isinstance(entry, Scenario) else entry
    if not isinstance(entry, dict):
        raise InputError(f"{source}: a scenario has keys, the first of which is `name:`")
    entry = dict(entry)
    if isinstance(entry.get("topology"), dict):
        entry["topology"] = validated(Topology, entry["topology"], f"{source}.topology")
    if isinstance(entry.get("controls"), list):
        entry["controls"] = [
            timed_control(record, timezone, f"{source}.controls[{index}]")
            if isinstance(record, dict)
            else record
            for index, record in enumerate(entry["controls"])
        ]
    return validated(ScenarioSpec, entry, source)


def _refuse_reserved(spec: ScenarioSpec, source: str) -> None:
    if spec.name.lower() == REFERENCE:
        raise InputError(
            f"{source}: the name {REFERENCE!r} is reserved for the unchanged site; choose another"
        )


def _with_files(
    spec: ScenarioSpec, base: Path, folder: Path | None, inputs: InputSettings, findings: Findings
) -> Scenario:
    site = carbon = controls = price = None
    if spec.topology is not None:
        path = base / spec.topology if isinstance(spec.topology, str) else None
        topology = (
            spec.topology if isinstance(spec.topology, Topology) else read_topology(base / spec.topology)
        )
        folders = [place for place in (path and path.parent, base, folder) if place]
        # A trace that is not found leaves the scenario on the site's grid, as does --carbon.
        own = Findings()
        site = with_named_traces(topology, folders, inputs, own)
        missing = [text.replace("its carbon is unknown", "the site's is used") for text in own.warnings]
        findings.warnings += [f"scenario {spec.name}: {text}" for text in topology.warnings() + missing]
    if spec.carbon is not None:
        source = spec.carbon if is_constant(spec.carbon) else base / str(spec.carbon)
        carbon = read_carbon(source, inputs, findings)
    if isinstance(spec.controls, str):
        controls = read_controls(base / spec.controls, inputs.timezone, findings=findings)
    elif spec.controls is not None:
        controls = controls_from_records(spec.controls).sort_by("time_ms")
    if spec.price is not None:
        given = spec.price if is_one_price(spec.price) else base / str(spec.price)
        try:
            price = read_price(given, inputs, findings)
        except InputError:
            if not inputs.price_column:
                raise
            # --price-column is for the site's table, and this one need not have it.
            price = read_price(given, inputs.model_copy(update={"price_column": None}), findings)
    return Scenario(spec, site, carbon, controls, price)


def scenario_from_message(
    spec: ScenarioSpec, carbon_dir: str | None, inputs: InputSettings | None = None
) -> Scenario:
    """A scenario that came over the network. The only file that it may name is a trace in `carbon_dir`."""
    source = f"scenario {spec.name}"
    _refuse_reserved(spec, source)
    if isinstance(spec.topology, str) or isinstance(spec.controls, str):
        raise InputError(f"{source}: a message cannot name a topology or controls file; give them inline")
    if swept := {path.partition(".")[0] for path in spec.sweep} & {*_SPEC_KEYS.values()}:
        raise InputError(f"{source}: a message cannot sweep {swept.pop()}; send a scenario for each value")
    spec.members()
    carbon = _in_carbon_dir(spec.carbon, is_constant, carbon_dir, f"{source}: carbon")
    price = _in_carbon_dir(spec.price, is_one_price, carbon_dir, f"{source}: price")
    return Scenario(
        spec,
        site=site_from_message(spec.topology, None, carbon_dir) if spec.topology else None,
        carbon=None if carbon is None else read_carbon(carbon),
        controls=None if spec.controls is None else controls_from_records(spec.controls).sort_by("time_ms"),
        price=None if price is None else read_price(price, inputs),
    )


def _in_carbon_dir(
    given: float | str | None, is_number: Callable[[str], bool], carbon_dir: str | None, source: str
) -> float | str | Path | None:
    if not isinstance(given, str) or is_number(given):
        return given
    if (path := trace_in(carbon_dir, given)) is None or path.name != given:
        raise InputError(f"{source} must be a number, or the name of a file in --carbon-dir")
    return path
