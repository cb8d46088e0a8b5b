"""Lets the cells of one fold share identical fits, such as a classifier on identical pseudo-labels."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone

from fewlabel.hashing import digest
from fewlabel.methods.base import Estimator


@dataclass
class SharedFits:
    fits: dict[str, tuple[Any, float]] = field(default_factory=dict)
    seconds_saved: float = 0.0  # added back to a fold's time, which must not depend on its neighbours


_shared: ContextVar[SharedFits | None] = ContextVar("shared_fits", default=None)


@contextmanager
def sharing_fits() -> Iterator[SharedFits]:
    shared = SharedFits()
    token = _shared.set(shared)
    try:
        yield shared
    finally:
        _shared.reset(token)


def shared_fit(estimator: Estimator, X: np.ndarray, y: np.ndarray, **extra: np.ndarray) -> tuple[Estimator, float]:
    """Return a fitted clone, which callers must not change, and the seconds that its fit took."""
    shared = _shared.get() or SharedFits()
    fresh = clone(estimator)
    key = digest(joblib.hash(fresh), X, y, *extra.values())
    if key in shared.fits:
        shared.seconds_saved += shared.fits[key][1]
    else:
        start = time.perf_counter()
        shared.fits[key] = fresh.fit(X, y, **extra), time.perf_counter() - start
    return shared.fits[key]
