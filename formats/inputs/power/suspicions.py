"""Signs in the values that a channel is no further load: a copy, a total, or another quantity."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from ...parsing.source_table import Floats, Mask
from .evidence import Evidence

_MAINS_VOLTS = ((98, 130), (197, 253), (270, 285), (370, 425), (465, 495))


@dataclass(frozen=True)
class Suspicion:
    reason: str
    readings: list[Mask]  # The sets of channels that may be the reading, if all together are not.
    use: str = ""  # What the others are, if the first of those sets is safe to take where it alone fits.


def varies(watts: Floats) -> bool:
    return len(watts) > 2 and watts.std() > 1e-6 * abs(watts.mean())


def is_mains_voltage(values: Floats) -> bool:
    return any(low <= values.min() and values.max() <= high for low, high in _MAINS_VOLTS) and (
        values.std() < 0.02 * values.mean()
    )


def is_sum_of(total: Floats, parts: Floats, if_steady: float) -> bool:
    """Apart from a steady loss. Where nothing varies, it must be so to within the share `if_steady`."""
    if total.max() <= 0:
        return False
    excess = total - parts
    follows = varies(total) and excess.std() < 0.2 * total.std()
    return bool(np.median(np.abs(excess) / np.maximum(total, 1e-9)) <= (0.1 if follows else if_steady))


def copies(evidence: Evidence) -> Suspicion | None:
    """One meter under two names. Like nodes may draw the same, but not in every turn of a changing load."""
    if evidence.is_one_a_host:
        return None
    family_of = {number: index for index, family in enumerate(evidence.families) for number in family}
    firsts: dict[bytes, int] = {}
    twins = {}
    for number, watts in enumerate(evidence.watts):
        first = firsts.setdefault(watts.astype(np.float32).tobytes(), number)
        if not watts.any() or family_of[first] == family_of[number]:
            continue
        if varies(watts) or len(evidence.watts) == 2 or _one_node(evidence, first, number):
            twins[number] = first
    if not twins:
        return None
    number, first = next(iter(twins.items()))
    reason = f"{evidence.headers[number].name!r} has the same values as {evidence.headers[first].name!r}"
    return Suspicion(
        f"{reason}, and one meter is never summed twice", [~evidence.mask(list(twins))], "a copy"
    )


def _one_node(evidence: Evidence, *numbers: int) -> bool:
    first, second = (evidence.headers[number] for number in numbers)
    differing = [label for label, text in first.labels.items() if second.labels.get(label) != text]
    return first.host == second.host and (bool(first.host) or len(differing) == 1 < len(first.labels) - 1)


def total_beside_parts(evidence: Evidence) -> Suspicion | None:
    """A feed that is listed beside its outlets, or each node's meter beside its supplies."""
    count = len(evidence.headers)
    largest = evidence.mask([int(evidence.watts.sum(axis=1).argmax())])
    pairs = [(largest, ~largest)] if count > 2 else []
    if len(groups := evidence.groups) > 1:
        pairs += [(group, ~group) for group in groups] + list(permutations(groups, 2))
    if_steady = 0.1 if evidence.shares_nodes and len(groups) > 1 else 0.005 if count > 4 else -1
    for total, parts in pairs:
        if total.sum() > parts.sum() or not is_sum_of(evidence.sum(total), evidence.sum(parts), if_steady):
            continue
        if evidence.is_one_a_host and not (total.sum() == 1 < parts.sum() and varies(evidence.sum(total))):
            continue
        verb = "equals" if total.sum() == 1 else "add up to"
        what = f"the sum of {evidence.names(parts)}" if parts.sum() > 1 else f"about {evidence.names(parts)}"
        reason = f"{evidence.names(total)} {verb} {what}, and a total is never summed with its parts"
        is_plain = total.sum() < parts.sum() and (total | parts).all()
        return Suspicion(reason, [~parts, ~total], "part of a total" if is_plain else "")
    return None


def derived(evidence: Evidence) -> Suspicion | None:
    """Reactive power, cooling at a fixed PUE and another unit are all a fixed share of the real power."""
    groups = [] if evidence.is_one_a_host or len(evidence.groups) < 2 else evidence.groups
    for group, others in [*((group, ~group) for group in reversed(groups)), *permutations(groups, 2)]:
        own, rest = evidence.sum(group), evidence.sum(others)
        if varies(own) and own.min() > 0 < rest.min():
            share = own / rest
            if share.std() / share.mean() < 0.05 * own.std() / own.mean():
                reason = (
                    f"{evidence.names(group)} is always {share.mean():.3g} times {evidence.names(others)}, "
                    "so it seems to be another quantity and no further load"
                )
                return Suspicion(reason, [~group, ~others])
    return None


def voltage(evidence: Evidence) -> Suspicion | None:
    for group in [] if evidence.is_one_a_host or len(evidence.groups) < 2 else evidence.groups:
        unstated = all(evidence.headers[number].quantity == "unstated" for number in np.flatnonzero(group))
        rest = evidence.sum(~group)
        if unstated and all(map(is_mains_voltage, evidence.watts[group])) and rest.std() > 0.03 * rest.mean():
            level = evidence.watts[group].mean()
            return Suspicion(
                f"{evidence.names(group)} states no unit and stays near {level:.0f}, like a voltage", [~group]
            )
    return None


def too_much(evidence: Evidence) -> Suspicion | None:
    """A column unlike the others, without which the sum is one that the hosts can draw."""
    if len(evidence.groups) < 2 or evidence.is_one_a_host or evidence.all_fit:
        return None
    for group in reversed(evidence.groups):
        if group.sum() == 1 and evidence.fits(~group):
            reason = f"the sum is more than the topology can draw ({evidence.site}), but not without "
            return Suspicion(reason + evidence.names(group), [~group])
    return None


CHECKS: tuple[Callable[[Evidence], Suspicion | None], ...] = (
    copies,
    total_beside_parts,
    derived,
    voltage,
    too_much,
)
