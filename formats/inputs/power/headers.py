"""What the name of a column or series states: a unit, a quantity, and labels."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ...parsing.source_table import key, words

WATTS = {"uW": 1e-6, "mW": 1e-3, "W": 1.0, "kW": 1e3, "MW": 1e6}
JOULES = {"uJ": 1e-6, "J": 1.0, "kJ": 1e3, "MJ": 1e6, "Wh": 3.6e3, "kWh": 3.6e6, "MWh": 3.6e9}
FACTORS = WATTS | JOULES
NODE_WORD = "node|host|server|rack|instance"


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SPELLED = {unit.lower(): unit for unit in FACTORS} | {
    prefix + name + plural: symbol + unit
    for name, unit in {"watt": "W", "joule": "J", "watthour": "Wh"}.items()
    for prefix, symbol in {"": "", "kilo": "k", "mega": "M", "milli": "m", "micro": "u"}.items()
    for plural in ("", "s")
    if symbol + unit in FACTORS
}
_QUANTITIES = word_set("power pwr wattage vermogen leistung puissance energy energie")
_NOT_WATTS = word_set(
    "temp temperature celsius humidity voltage volt volts amp amps ampere amperes hz frequency pf factor rpm "
    "va kva var kvar voltamperes apparent reactive pue percent percentage pct util utilisation utilization "
    "price cost id index unnamed count nodes hosts jobs cores status state quality flag note notes "
    "comment comments remark remarks interval duration seconds year month day hour minute table"
)
_OTHER_UNIT = re.compile(
    r"[(\[]\s*(m?A|k?V|k?VAr?h?|Hz|%|.?[CF]|rpm|m?s|min|[a-z]+/(hr?|s|min))\s*[)\]]|[%°]", re.IGNORECASE
)
_TELLING = _QUANTITIES | {word for word in _SPELLED if len(word) > 1}
_SERIES = re.compile(r'([\w:]*)\s*\{((?:\s*\w+="(?:[^"\\]|\\.)*"\s*,?)*)\}')
_LETTER_IN_BRACKETS = re.compile(r"[(\[]([A-Za-z])[)\]]")

Quantity = Literal["power", "energy", "other", "unstated"]
Labels = dict[str, str]  # By key. The metric's or column's own name has the empty key.


@dataclass(frozen=True)
class Header:
    name: str
    unit: str | None
    quantity: Quantity
    labels: Labels = field(default_factory=dict, compare=False)  # With the host's name taken out.
    host: str | None = None


def unit_named(word: str) -> str | None:
    return word if word in FACTORS else _SPELLED.get(word.lower())


def plain_words(text: str) -> list[str]:
    """The words that say neither that this is power or energy, nor in which unit."""
    return [word for word in words(text) if word not in _TELLING and not unit_named(word)]


def names_other_quantity(text: str) -> bool:
    return bool(_NOT_WATTS & set(words(text)))


def names_gpu(header: Header) -> bool:
    """Apart from its host, whose own name may be gpu01."""
    return bool(header.host or len(header.labels) == 1) and any(
        "gpu" in text.lower() for label, text in header.labels.items() if not label or label.isdigit()
    )


def is_only_a_quantity(text: str) -> bool:
    """Whether a name is surely not power: `Voltage L1`, `Fan rpm` or `Inlet (°C)`, but not `Login nodes`."""
    named = [word for word in words(re.sub(r"\d", " ", text)) if len(word) > 1]
    if set(named) <= _NOT_WATTS | _TELLING or _OTHER_UNIT.search(text):
        return True
    return named[-1] in _NOT_WATTS and not named[-1].endswith("s")


def labels_in(name: str) -> Labels:
    """The parts of `watts{node="a"}`, or of `power | a`, whose keys are their places."""
    if series := _SERIES.fullmatch(name):
        labels = dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', series[2]))
        return {"": labels.pop("__name__", series[1]), **labels}
    parts = [part.strip() for part in re.split(r"\||: ", name)]
    return {str(place): part for place, part in enumerate(parts)} if len(parts) > 1 else {"": name}


def read_headers(names: Sequence[str], labels: Sequence[Labels] = ()) -> list[Header]:
    # Among racks a to z, the last letter of `rack_w` is no unit, and beside a feed (B), (A) is no current.
    letters = {parts[-1] for parts in map(words, names) if parts and re.fullmatch("[a-z]", parts[-1])}
    lettered = not letters <= set("wjavc")
    feeds = any(letter in "Bb" for name in names for letter in _LETTER_IN_BRACKETS.findall(name))
    return [
        Header(name, *_stated(_metric_text(own, feeds), lettered), own)
        for name, own in zip(names, labels or map(labels_in, names), strict=True)
    ]


def _metric_text(labels: Labels, feeds: bool) -> str:
    """The parts of a name that say what is measured. Labels have no say where the metric states its unit."""
    texts = {label: _spelled_out(text, feeds) for label, text in labels.items()}
    own = texts.pop("", "")
    if not texts or _unit_in(own, bare_letter=True):
        return own
    placed = [text for label, text in texts.items() if label.isdigit()]
    if with_unit := [text for text in placed if len(text) > 2 and _unit_in(text, bare_letter=False)]:
        return with_unit[0]
    is_metric = bool(_TELLING & set(words(own)))
    units = [f"({text})" for label, text in texts.items() if "unit" in label.lower()]
    telling = [
        text
        for label, text in texts.items()
        if not re.match(f"job$|{NODE_WORD}", label.lower()) and _tells(text, is_metric)
    ]
    return " ".join([own, *units, *telling] if telling or not placed else placed)


def _tells(text: str, beside_metric: bool) -> bool:
    """Whether a label's value says what is measured. Beside `power` it can only add the unit."""
    if text in FACTORS or (len(text) > 2 and _TELLING & set(words(text))):
        return True
    return not beside_metric and (names_other_quantity(text) or bool(_OTHER_UNIT.search(text)))


def _spelled_out(text: str, feeds: bool) -> str:
    text = unicodedata.normalize("NFKC", text).replace("\N{GREEK SMALL LETTER MU}", "u")
    text = re.sub(r"(?i)\bk w", "kW", re.sub(r"(?i)[(\[][A-F][)\]]", "", text) if feeds else text)
    return re.sub(r"(?i)(watt|kw)[-_ ·]?h(ours?)?(?![a-z])", lambda m: m[1] + ("hour" if m[2] else "h"), text)


def _stated(text: str, lettered: bool) -> tuple[str | None, Quantity]:
    parts = set(words(text))
    named = parts & _QUANTITIES
    stated = "energy" if any(word.startswith("energ") for word in named) else "power" if named else None
    if re.search(r"(?i)(/|\bper) ?[km]?wh\b", text):  # A price or a carbon intensity.
        return None, "other"
    if unit := _unit_in(text, bare_letter=bool(stated) or not lettered):
        return unit, "power" if unit in WATTS else "energy"
    if parts & _NOT_WATTS or _OTHER_UNIT.search(text) or re.fullmatch(r"current(a|l?\d)?", key(text)):
        return None, "other"
    return "J" if key(text) == "energyusage" else None, stated or "unstated"


def _unit_in(text: str, bare_letter: bool) -> str | None:
    for bracketed in re.findall(r"[(\[]\s*(?:in )?([A-Za-z]+)\s*[)\]]", text):
        if unit := unit_named(bracketed):
            return unit
    tokens = [*re.findall(r"[^\W_]+", text), *words(text)]
    if camel := re.search(r"(?:[Pp]ower|[Ee]nergy)([kKM]?(?:Wh?|J))$", text):
        tokens.append(camel[1])
    last = words(text)[-1:]
    for token in tokens:
        is_unit = len(token) > 1 or bool(camel) or (bare_letter and [token.lower()] == last)
        if (unit := unit_named(token)) and is_unit:
            return unit
    return None
