"""Joulie's scheduling classes, inferred from a pod's Kubernetes affinity."""

from typing import Any

from .records import SchedulingClass

PROFILE_LABEL = "joulie.io/power-profile"
_PROFILES = {"performance": "performance", "draining-performance": "performance", "eco": "eco"}


def infer_class(affinity: Any) -> SchedulingClass:
    """The one power profile that the required node affinity allows, or else `general`."""
    required = _child(_child(affinity, "nodeAffinity"), "requiredDuringSchedulingIgnoredDuringExecution")
    allowed: set[str] = set()
    for term in _items(required, "nodeSelectorTerms"):
        allowed |= _allowed_by(term)
    if allowed == {"performance"}:
        return "performance"
    return "eco" if allowed == {"eco"} else "general"


def _allowed_by(term: Any) -> set[str]:
    allowed = set(_PROFILES.values())
    for expression in _items(term, "matchExpressions"):
        if _child(expression, "key") != PROFILE_LABEL:
            continue
        listed = {_PROFILES[value] for value in map(str, _items(expression, "values")) if value in _PROFILES}
        match expression.get("operator"):
            case "In":
                allowed = listed  # Joulie replaces the set here; Kubernetes would intersect.
            case "NotIn":
                allowed -= listed
            case "DoesNotExist":
                allowed = set()
    return allowed


def _child(parent: Any, key: str) -> Any:
    return parent.get(key) if isinstance(parent, dict) else None


def _items(parent: Any, key: str) -> list[Any]:
    child = _child(parent, key)
    return child if isinstance(child, list) else []
