"""Reading a file of skops as plain data, without skops and without importing anything that it names."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

SCHEMA = "schema.json"
KEY_TYPES = {"str": str, "str_": str, "int": int, "int64": int, "float": float, "float64": float}


@dataclass
class SkopsObject:
    """An object in the file. Its attributes can be read as those of the object itself."""

    node: dict[str, Any]
    state: Any  # what its `__getstate__` gave; None for what only skops can read

    @property
    def module(self) -> str:
        """The module of its class."""
        return self.node["__module__"]

    @property
    def name(self) -> str:
        """The name of its class."""
        return self.node["__class__"]

    @property
    def is_plain(self) -> bool:
        """Whether its class and its state are all that it takes to make it."""
        return self.node["__loader__"] == "ObjectNode"

    def __getattr__(self, attribute: str) -> Any:
        if isinstance(self.state, dict) and attribute in self.state:
            return self.state[attribute]
        raise AttributeError(f"{self.module}.{self.name} has no {attribute}")


class SkopsFile:
    """The value that was saved is `root`. `objects` lists whatever in it is no plain value or array."""

    def __init__(self, path: Path) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
        self._schema = json.loads(self._archive.read(SCHEMA))
        self.objects: list[SkopsObject] = []
        self.root = self._read(self._schema)

    def excerpt(self, stored: SkopsObject) -> bytes:
        """Return a file of skops that holds just this object."""
        schema = json.dumps(stored.node | {key: self._schema[key] for key in ("protocol", "_skops_version")})
        excerpt = io.BytesIO()
        with zipfile.ZipFile(excerpt, "w") as archive:
            archive.writestr(SCHEMA, schema)
            for name in self._archive.namelist():
                if f'"{name}"' in schema:
                    archive.writestr(name, self._archive.read(name))
        return excerpt.getvalue()

    def _read(self, node: dict[str, Any]) -> Any:
        match node["__loader__"], node["__class__"]:
            case "JsonNode", _:
                return json.loads(node["content"])
            case "ListNode", "list":
                return [self._read(item) for item in node["content"]]
            case "TupleNode", "tuple":
                return tuple(self._read(item) for item in node["content"])
            case "DictNode", "dict" if all(key["__class__"] in KEY_TYPES for key in node["key_types"]["content"]):
                items = zip(node["key_types"]["content"], node["content"].items(), strict=True)
                return {KEY_TYPES[kind["__class__"]](key): self._read(item) for kind, (key, item) in items}
            case "NdArrayNode", name if node["type"] == "numpy":
                array = np.load(io.BytesIO(self._archive.read(node["file"])), allow_pickle=False)
                return array if name == "ndarray" else array[()]
            case "NdArrayNode", _ if len(self._read(node["shape"])) == 1:
                return np.fromiter(map(self._read, node["content"]), dtype=object)
        has_state = node["__loader__"] in ("ObjectNode", "TreeNode") and node.get("content") is not None
        stored = SkopsObject(node, self._read(node["content"]) if has_state else None)
        self.objects.append(stored)
        return stored
