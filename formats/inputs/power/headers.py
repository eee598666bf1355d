"""What a meter's column names say: the unit, the metric, and which columns may be summed."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from ....config.inputs import InputSettings
from ....models.errors import InputError, suggestion
from ...parsing.findings import Findings, listed
from ...parsing.source_table import key, words

WATTS = {"uW": 1e-6, "mW": 1e-3, "W": 1.0, "kW": 1e3, "MW": 1e6}
JOULES = {"uJ": 1e-6, "J": 1.0, "kJ": 1e3, "MJ": 1e6, "Wh": 3.6e3, "kWh": 3.6e6, "MWh": 3.6e9}
FACTORS = WATTS | JOULES


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SPELLED = {unit.lower(): unit for unit in FACTORS} | {
    prefix + name + plural: symbol + unit
    for name, unit in {"watt": "W", "joule": "J", "watthour": "Wh"}.items()
    for prefix, symbol in {"": "", "kilo": "k", "mega": "M", "milli": "m", "micro": "u"}.items()
    for plural in ("", "s")
    if symbol + unit in FACTORS
}
_POWER = _word_set("power pwr wattage vermogen leistung puissance")
_ENERGY = _word_set("energy energie")
_NOT_WATTS = _word_set(
    "temp temperature celsius humidity voltage volt volts amp amps ampere amperes hz frequency pf factor rpm "
    "va kva var kvar voltamperes apparent reactive pue percent percentage pct util utilisation utilization "
    "price cost id index row unnamed count nodes hosts jobs cores status state quality flag note notes "
    "comment comments remark remarks interval duration seconds year month day hour minute table"
)
_OTHER_UNIT = re.compile(r"[(\[]\s*(m?A|k?V|k?VAr?|Hz|%|.?[CF]|rpm|m?s|min)\s*[)\]]|[%°]", re.IGNORECASE)
_BOUNDS = _word_set("min minimum max maximum peak cap limit budget capacity rated threshold")
# Columns that differ in these words measure different things, or one thing twice.
_QUALIFIERS = _BOUNDS | _word_set(
    "avg average mean input output cpu gpu dram memory mem package pkg fan fans cooling it facility system "
    "ups simulated predicted estimated forecast model"
)
# Where power is measured. The same watts pass several of these points.
_POINTS = {word: word for word in _word_set("rapl psu node outlet inlet pdu rack")}
_POINTS |= {"host": "node", "server": "node", "ipmi": "node", "bmc": "node", "redfish": "node"}
_TOTAL = _word_set("total totals totaal gesamt sum all overall aggregate site")
_COUNTER = re.compile(r"_total\b|counter|cumulative|accumulated|lifetime", re.IGNORECASE)

Quantity = Literal["power", "energy", "other", "unstated"]


@dataclass(frozen=True)
class Header:
    name: str
    unit: str | None
    quantity: Quantity

    @property
    def says_counter(self) -> bool:
        return bool(_COUNTER.search(self.name))


def unit_named(word: str) -> str | None:
    return word if word in FACTORS else _SPELLED.get(word.lower())


def read_headers(names: Sequence[str]) -> list[Header]:
    # Among racks a to z, the last letter of `rack_w` is no unit.
    letters = {parts[-1] for parts in map(words, names) if parts and re.fullmatch("[a-z]", parts[-1])}
    lettered = not letters <= set("wjavc")
    return [_header(name, lettered) for name in names]


def _header(name: str, lettered: bool) -> Header:
    text = _without_label_keys(unicodedata.normalize("NFKC", name).replace("\N{GREEK SMALL LETTER MU}", "u"))
    text = re.sub(r"(?i)\bk w", "kW", text)
    text = re.sub(r"(?i)(watt|kw)[-_ ·]?h(ours?)?(?![a-z])", lambda m: m[1] + ("hour" if m[2] else "h"), text)
    parts = set(words(_metric_part(text)))
    stated = "energy" if parts & _ENERGY else "power" if parts & _POWER else None
    if re.search(r"(?i)(/|\bper) ?[km]?wh\b", text):  # A price or a carbon intensity.
        return Header(name, None, "other")
    unit = _unit_in(text, bare_letter=bool(stated) or not lettered)
    if unit:
        return Header(name, unit, "power" if unit in WATTS else "energy")
    if parts & _NOT_WATTS or _OTHER_UNIT.search(text) or key(name) in ("", "no", "nr", "current", "currenta"):
        return Header(name, None, "other")
    return Header(name, "J" if key(name) == "energyusage" else None, stated or "unstated")


def _unit_in(text: str, bare_letter: bool) -> str | None:
    for bracketed in re.findall(r"[(\[]\s*(?:in )?([A-Za-z]+)\s*[)\]]", text):
        if unit := unit_named(bracketed):
            return unit
    text = _metric_part(text)
    tokens = [*re.findall(r"[^\W_]+", text), *words(text)]
    if camel := re.search(r"(?:[Pp]ower|[Ee]nergy)([kKM]?(?:Wh?|J))$", text):
        tokens.append(camel[1])
    last = words(text)[-1:]
    for token in tokens:
        is_unit = len(token) > 1 or bool(camel) or (bare_letter and [token.lower()] == last)
        if (unit := unit_named(token)) and is_unit:
            return unit
    return None


def _without_label_keys(name: str) -> str:
    """Of Prometheus' labels, the values that may say what is measured."""
    return re.sub(r'\b(job|instance|node|host|hostname)="[^"]*"|\w+=', "", name)


def _metric_part(name: str) -> str:
    """Of `power | cpu-23-1` or `power{node="a"}`, the part that names the metric and not the node."""
    parts = [part for part in re.split(r"\||\{|: ", name) if part.strip()] or [""]
    telling = _POWER | _ENERGY | _NOT_WATTS | {word for word in _SPELLED if len(word) > 1}
    return " ".join(part for part in parts if telling & set(words(part))) or name


def _metric(header: Header) -> str:
    name = _without_label_keys(header.name)
    if (part := _metric_part(name)) != name and "|" in name:
        named = [word for word in words(re.sub(r"\d", "", part)) if word not in _TOTAL]
        return " ".join(word for word in named if not unit_named(word) and len(word) > 1)
    # In `gpu-20-1` and `gpu node 3` the word is part of a node's name.
    bare = re.sub(r"(?i)(cpu|gpu|mem)[-_ ]?(\d|node|host|server|rack)", "", name)
    in_prometheus = re.findall(r'^[\w:]+(?=\{)|(?<=__name__=")[\w:]+', header.name)
    return " ".join([*in_prometheus, *sorted(_QUALIFIERS & set(words(bare)))])


def _point(header: Header) -> str:
    parts = words(re.sub(r"\d", " ", _metric_part(_without_label_keys(header.name))))
    return " ".join(sorted({_POINTS[word] for word in parts if word in _POINTS}))


def choose(headers: list[Header], inputs: InputSettings, source: str, findings: Findings) -> list[Header]:
    """The columns whose sum is the site's power or energy."""
    if inputs.power_columns:
        chosen = _asked_for(headers, inputs.power_columns, source)
        if {"power", "energy"} <= {header.quantity for header in chosen}:
            raise InputError(f"{source}: --power-columns names both power and energy, which cannot be summed")
        return chosen
    chosen = _of_one_quantity(headers, inputs)
    if not chosen:
        found = f", only {listed([header.name for header in headers])}" if headers else ""
        raise InputError(f"{source}: no column holds power or energy{found}; give --power-columns")
    metrics = {header: _metric(header) for header in _once_a_unit(chosen)}
    chosen = [header for header in metrics if not _BOUNDS & set(words(metrics[header]))] or list(metrics)
    _require_alike({metrics[header]: header.name for header in reversed(chosen)}, source)
    chosen = _total_or_parts(chosen, source)
    _require_alike({point: header.name for header in reversed(chosen) if (point := _point(header))}, source)
    names = {header.name for header in chosen} | {"", "energy_usage"}  # An index, and OpenDT's twin of power.
    if left := [header for header in headers if header.name not in names]:
        doubtful = any(header.quantity == "unstated" for header in left) and len(chosen) > 1
        text = f"{source}: not part of the reading: {listed([h.name for h in left])} (see --power-columns)"
        (findings.warnings if doubtful else findings.notes).append(text)
    return chosen


def _require_alike(names_by_kind: dict[str, str], source: str) -> None:
    if len(names_by_kind) > 1:
        raise InputError(
            f"{source}: {listed(sorted(names_by_kind.values()))} seem to be different metrics, which are "
            "never summed; choose with --power-columns, in which * stands for any text"
        )


def _once_a_unit(headers: list[Header]) -> list[Header]:
    """Without `power_kw` where `power_w` came before it."""
    units: dict[tuple[str, ...], str | None] = {}
    bare = [tuple(word for word in words(header.name) if not unit_named(word)) for header in headers]
    return [h for h, name in zip(headers, bare, strict=True) if units.setdefault(name, h.unit) == h.unit]


def _asked_for(headers: list[Header], patterns: str, source: str) -> list[Header]:
    def matching(pattern: str) -> set[str]:
        glob = pattern.strip().lower().replace("[", "[[]")
        return {header.name for header in headers if fnmatchcase(header.name.lower(), glob)}

    names = matching(patterns)  # A name may hold a comma itself.
    for pattern in [] if names else patterns.split(","):
        if not (found := matching(pattern)):
            known = suggestion(pattern, [header.name for header in headers])
            raise InputError(f"{source}: --power-columns: no column of numbers matches {pattern!r}; {known}")
        names |= found
    return [header for header in headers if header.name in names]


def _of_one_quantity(headers: list[Header], inputs: InputSettings) -> list[Header]:
    wants_energy = inputs.power_unit in JOULES or inputs.power_kind in ("interval", "counter")
    for quantity in ("energy", "power", "unstated") if wants_energy else ("power", "energy", "unstated"):
        if found := [header for header in headers if header.quantity == quantity]:
            return [header for header in found if key(header.name) == "powerdraw"] or found
    return []


def _total_or_parts(headers: list[Header], source: str) -> list[Header]:
    named = [set(words(_without_label_keys(header.name))) & _TOTAL for header in headers]
    common = frozenset.intersection(*map(frozenset, named))
    totals = [header for header, found in zip(headers, named, strict=True) if found - common]
    if len(totals) > 1:
        raise InputError(
            f"{source}: {listed([header.name for header in totals])} seem to be totals, which are never "
            "summed with their parts; choose with --power-columns"
        )
    return totals or headers
