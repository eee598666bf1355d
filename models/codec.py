"""The stored form of state, journal entries and pipeline elements: a JSON tree, then its arrays.

Unlike a pickle it runs no code when read, and it names classes and fields rather than modules, so
it outlives refactoring. A field added later needs a default.
"""

import dataclasses
import io
import json
import struct
import threading
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from .errors import InputError

VERSION = 1
_MAGIC = b"SHWT"
_HEADER = struct.Struct("<4sHQ")  # Magic, version, length of the JSON tree.
_CLASSES: dict[str, Any] = {}
# NumPy reads an array's header with `ast`, which some CPythons cannot run in two threads (gh-106905).
_READING_ARRAY = threading.Lock()

Class = TypeVar("Class", bound=type)


def stored(cls: Class) -> Class:
    """Lets `encode` take a dataclass or a Pydantic model. Its name becomes part of the format."""
    _CLASSES[cls.__name__] = cls
    return cls


def encode(value: Any) -> bytes:
    blobs: list[Any] = []
    tree = _to_tree(value, blobs)
    text = json.dumps([tree, [len(blob) for blob in blobs]], separators=(",", ":")).encode()
    return b"".join([_HEADER.pack(_MAGIC, VERSION, len(text)), text, *blobs])


def decode(data: bytes) -> Any:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise InputError("this is not state that Shadowatt stored")
    _, version, length = _HEADER.unpack_from(data)
    if version > VERSION:
        raise InputError(f"state of format {version} needs a newer Shadowatt; this one reads {VERSION}")
    position = _HEADER.size + length
    tree, sizes = json.loads(data[_HEADER.size : position])
    blobs = []
    for size in sizes:
        blobs.append(memoryview(data)[position : position + size])
        position += size
    return _from_tree(tree, blobs)


def _to_tree(value: Any, blobs: list[Any]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_to_tree(item, blobs) for item in value]
    if isinstance(value, dict):
        return {"dict": {key: _to_tree(item, blobs) for key, item in value.items()}}
    if isinstance(value, np.ndarray | pa.Table | bytes):
        kind, blob = _to_blob(value)
        blobs.append(blob)
        return {kind: len(blobs) - 1}
    name = type(value).__name__
    if name not in _CLASSES:
        raise TypeError(f"{name} is not marked @stored")
    if isinstance(value, BaseModel):
        return {"model": [name, value.model_dump(mode="json", exclude_unset=True)]}
    fields = {field.name: _to_tree(getattr(value, field.name), blobs) for field in dataclasses.fields(value)}
    return {"object": [name, fields]}


def _to_blob(value: Any) -> tuple[str, Any]:
    if isinstance(value, bytes):
        return "bytes", value
    sink = io.BytesIO()
    if isinstance(value, np.ndarray):
        np.lib.format.write_array(sink, value, allow_pickle=False)
        return "array", sink.getbuffer()
    with pa.ipc.new_stream(sink, value.schema) as writer:
        writer.write_table(value)
    return "table", sink.getbuffer()


def _from_tree(tree: Any, blobs: list[memoryview]) -> Any:
    if isinstance(tree, list):
        return [_from_tree(item, blobs) for item in tree]
    if not isinstance(tree, dict):
        return tree
    ((kind, content),) = tree.items()
    match kind:
        case "dict":
            return {key: _from_tree(item, blobs) for key, item in content.items()}
        case "bytes":
            return bytes(blobs[content])
        case "array":
            with _READING_ARRAY:
                return _aligned(np.lib.format.read_array(io.BytesIO(blobs[content]), allow_pickle=False))
        case "table":
            # The copy aligns the buffers, and frees the table from the rest of the data.
            return pa.ipc.open_stream(bytes(blobs[content])).read_all()
        case "model":
            return _CLASSES[content[0]].model_validate(content[1])
        case _:
            return _CLASSES[content[0]](**{key: _from_tree(item, blobs) for key, item in content[1].items()})


def _aligned(array: np.ndarray) -> np.ndarray:
    """NumPy's format forgets that records were aligned, and to Numba they are then another type."""
    if not array.dtype.names:
        return array
    aligned = np.dtype([(name, array.dtype[name]) for name in array.dtype.names], align=True)
    return array.view(aligned) if aligned == array.dtype else array
