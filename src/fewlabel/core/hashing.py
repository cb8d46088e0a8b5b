"""Stable digests and seeds."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """Return 16 hex digits that depend only on the values of numeric arrays and JSON-like parts."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).data)
        else:
            plain = part.tolist() if isinstance(part, np.ndarray) else part
            state.update(json.dumps(plain, sort_keys=True).encode())
    return state.hexdigest()[:16]


def text_digest(text: str) -> str:
    """Return a digest of one text, quickly enough for every row of a large table."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def as_numbers(digests: Iterable[str]) -> np.ndarray:
    """Return digests as integers, which are stored and searched as one array."""
    return np.array([int(one[:15], 16) for one in digests], dtype=np.int64)


def derive_seed(*names: str | int) -> int:
    """Return a 31-bit seed that depends on just these names."""
    return int(digest(*names), 16) % 2**31
