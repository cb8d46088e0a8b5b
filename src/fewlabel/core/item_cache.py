"""A cache on disk of what is slow to compute from one image or text, such as its vector."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
import safetensors.numpy
from filelock import FileLock

from fewlabel.core.cache import cache_folder
from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest

KEYS_A_QUERY = 500
WAIT_SECONDS = 600  # for another command that is writing


def to_bytes(*values: Any) -> bytes:
    """Pack arrays and plain values, without pickle.

    >>> from_bytes(to_bytes(np.arange(2), "a", None))
    [array([0, 1]), 'a', None]
    """
    arrays = {str(at): np.ascontiguousarray(one) for at, one in enumerate(values) if isinstance(one, np.ndarray)}
    plain = json.dumps([None if isinstance(one, np.ndarray) else one for one in values])
    return safetensors.numpy.save(arrays | {"plain": np.frombuffer(plain.encode(), dtype=np.uint8)})


def from_bytes(stored: bytes) -> list[Any]:
    """Return the values that `to_bytes` was given."""
    arrays = safetensors.numpy.load(stored)
    return [arrays.get(str(at), one) for at, one in enumerate(json.loads(arrays["plain"].tobytes()))]


class ItemCache:
    """Bytes by key, in one SQLite file. Its `name` must hold a digest of all else that the values depend on."""

    def __init__(self, name: str) -> None:
        self.path = cache_folder() / f"{name}.sqlite"

    def lock(self, keys: Sequence[str]) -> FileLock:
        """Return a lock to hold while computing these items, so that jobs on the same data share the work."""
        return FileLock(self.path.parent / "locks" / digest(self.path.name, keys))

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Return the values of those keys that have one."""
        return dict(self._select("key, value", keys))

    def lacks(self, keys: Sequence[str]) -> set[str]:
        """Return those keys that have no value."""
        return set(keys) - {key for (key,) in self._select("key", keys)}

    def put(self, values: Mapping[str, bytes]) -> None:
        """Store all of these values, or none."""
        if values:
            with self._connection() as connection, connection:
                connection.executemany("INSERT OR REPLACE INTO items VALUES (?, ?)", values.items())

    def _select(self, columns: str, keys: Sequence[str]) -> Iterator[tuple]:
        with self._connection() as connection:
            for start in range(0, len(keys), KEYS_A_QUERY):
                part = keys[start : start + KEYS_A_QUERY]
                marks = ",".join("?" * len(part))
                yield from connection.execute(f"SELECT {columns} FROM items WHERE key IN ({marks})", part)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=WAIT_SECONDS)) as connection:
                connection.execute("CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, value BLOB)")
                yield connection
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"Cannot use the cache {self.path}: {error}. Delete that file, which is made again, or set "
                "FEWLABEL_CACHE to another folder."
            ) from error
