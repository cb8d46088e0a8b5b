"""What the runner lends to a fit. It is handed from each estimator to those inside it, and is never global."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np

from fewlabel.core.hashing import digest


@dataclass
class Checkpoints:
    """Where the long fits of one fold keep the files from which it resumes. The runner removes the folder."""

    folder: Path
    seconds: float = 30.0  # between two checkpoints, which is the most work that an interruption loses
    n_fits: int = 0

    def next(self) -> Path:
        """Return the file of the fit that is starting. Fits are numbered in turn, so a rerun gives each the same."""
        self.n_fits += 1
        return self.folder / f"fit{self.n_fits - 1}.ckpt"


@dataclass
class SharedFits:
    """Lets the cells of one fold share identical fits, such as a classifier on identical pseudo-labels."""

    fits: dict[str, tuple[Any, float]] = field(default_factory=dict)
    seconds_saved: float = 0.0  # added back to a fold's time, which must not depend on its neighbours

    def fit(self, fresh: Any, X: np.ndarray, y: np.ndarray, **extra: np.ndarray) -> tuple[Any, float]:
        """Return `fresh` or its equal fitted, which callers must not change, and the seconds that its fit took."""
        try:
            key = digest(joblib.hash([type(fresh), fresh.get_params(deep=False)]), X, y, *extra.values())
        except PicklingError:  # a notebook's class or a lambda, whose fits are not shared
            key = str(id(fresh))
        return self.once(key, lambda: fresh.fit(X, y, **extra))

    def once(self, key: str, compute: Callable[[], Any]) -> tuple[Any, float]:
        if key in self.fits:
            self.seconds_saved += self.fits[key][1]
        else:
            start = time.perf_counter()
            self.fits[key] = compute(), time.perf_counter() - start
        return self.fits[key]


@dataclass(frozen=True)
class FitContext:
    threads: int | None = None  # None allows every core
    gpu: int = 0  # which of the visible GPUs a network takes, if it takes one
    checkpoints: Checkpoints | None = None
    shared: SharedFits | None = None
