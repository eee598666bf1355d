"""JSON, JSON lines and YAML, in which a key occurs once and nesting is limited."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from ...models import limits
from ...models.errors import InputError
from .text import read_text

_TOO_DEEP = f"it is nested deeper than the limit of {limits.MAX_NESTING} levels"


def read_json(path: Path) -> Any:
    """A document that people write: a topology."""
    return _within_limits(parse_json(read_text(path, limits.MAX_MESSAGE_BYTES), path), str(path))


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{path}: {place}: not valid JSON: {_json_problem(error)}") from None
    except RecursionError:
        raise InputError(f"{path}: {_TOO_DEEP}") from None
    except ValueError as error:
        place = "" if "\n" in text.strip() else f"line {first_line}: "
        raise InputError(f"{path}: {place}{error}") from None


def json_line(line: str, path: Path, number: int) -> dict[str, Any]:
    if line.lstrip().startswith("[") or line.strip() == "{":
        raise InputError(f"{path}: line {number}: write one whole JSON object a line, not a list")
    record = _within_limits(parse_json(line, path, number), f"{path}: line {number}")
    if not isinstance(record, dict):
        raise InputError(f"{path}: line {number}: write one JSON object a line, not {line[:40]!r}")
    return record


def _json_problem(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].lstrip()
    if after.startswith(("//", "/*", "#")):
        return "remove the comment"
    if after.startswith("```"):
        return "remove the code fence"
    if re.match(r",\s*([]}]|$)", after) or (before.endswith(",") and after[:1] in ("]", "}")):
        return "remove the comma after the last item"
    return f"{error.msg} at {after[:20]!r}" if after else "it ends too soon"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(pairs)
    if len(document) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is given twice; keep one")
    return document


class _Loader(yaml.SafeLoader):
    """Leaves `off`, `no`, `007` and dates as text, for the schema to read, and reads 1e3 as a number."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else []:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                problem = f"the key {key.value!r} is given twice; keep one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value) if isinstance(key, yaml.ScalarNode) else None)
        return super().construct_mapping(node, deep)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and implicit[0] and re.fullmatch(r"[-+]?\d+\.?\d*[eE][-+]?\d+", value):
            return "tag:yaml.org,2002:float"
        tag = super().resolve(kind, value, implicit)
        surprising = (
            tag.endswith((":timestamp", ":value"))
            or (tag.endswith(":bool") and value.lower() not in ("true", "false"))
            or (tag.endswith((":int", ":float")) and re.search(r"^[-+]?0\d|:", value))
        )
        return self.DEFAULT_SCALAR_TAG if surprising else tag


def read_yaml(path: Path) -> Any:
    text = read_text(path, limits.MAX_MESSAGE_BYTES).replace("\N{NO-BREAK SPACE}", " ")
    try:
        _expanded_size(yaml.compose(text, _Loader), path)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = str(error.problem)
        hint = (
            "; indent with spaces" if r"'\t'" in problem else "; remove the code fence" * ("'`'" in problem)
        )
        raise InputError(f"{path}: line {line}: not valid YAML: {problem}{hint}") from None
    except RecursionError:
        raise InputError(f"{path}: {_TOO_DEEP}") from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # An explicit !!tag's value.
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None


def _expanded_size(node: Any, path: Path, depth: int = 0) -> int:
    """Aliases and merges are expanded on loading, so a few lines can stand for billions of values."""
    if depth > limits.MAX_NESTING:
        raise InputError(f"{path}: {_TOO_DEEP}")
    size = 1
    for child in node.value if isinstance(node, yaml.CollectionNode) else []:
        size += _expanded_size(child[1] if isinstance(child, tuple) else child, path, depth + 1)
        if size > limits.MAX_DOCUMENT_VALUES:
            raise InputError(f"{path}: it holds over the limit of {limits.MAX_DOCUMENT_VALUES:,} values")
    return size


def _within_limits(document: Any, source: str) -> Any:
    level = [document]
    for _ in range(limits.MAX_NESTING + 1):
        parents = [value for value in level if isinstance(value, dict | list)]
        level = [child for part in parents for child in (part.values() if isinstance(part, dict) else part)]
        if not level:
            return document
    raise InputError(f"{source}: {_TOO_DEEP}")
