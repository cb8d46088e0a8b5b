"""What the runner lends to a fit. It is handed from each estimator to those inside it, and is never global."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from pickle import PicklingError
from typing import Any
from zipfile import BadZipFile

import joblib
import numpy as np
from filelock import FileLock

from fewlabel.core.files import replacing
from fewlabel.core.hashing import digest

Weights = dict[str, np.ndarray]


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


@dataclass
class StageCache:
    """Keeps what a label-free stage learnt, so that a fold runs it once for all its budgets and methods."""

    folder: Path
    fingerprint: Callable[[Any], str]  # of a stage's settings and code
    seconds_saved: float = 0.0  # as in SharedFits

    def once(
        self, settings: Any, start: str, context: "FitContext", train: Callable[["FitContext"], Weights]
    ) -> Weights:
        """Return the weights that `train` gives. `start` is a digest of the stage's data and first weights."""
        path = self.folder / f"{digest(self.fingerprint(settings), start)}.npz"
        waiting = time.perf_counter()
        with FileLock(path.with_suffix(".lock")):  # another worker may be on it, for another budget
            began = time.perf_counter()
            self.seconds_saved -= began - waiting
            with suppress(OSError, ValueError, EOFError, KeyError, BadZipFile), np.load(path) as stored:
                weights = dict(stored)
                self.seconds_saved += float(weights.pop("seconds"))
                return weights
            keeping = context.checkpoints and Checkpoints(path.with_suffix(".checkpoints"), context.checkpoints.seconds)
            weights = train(replace(context, checkpoints=keeping))
            with replacing(path) as draft, draft.open("wb") as file:
                np.savez(file, allow_pickle=False, seconds=time.perf_counter() - began, **weights)
            shutil.rmtree(path.with_suffix(".checkpoints"), ignore_errors=True)
            return weights


class Postponed(Exception):
    """Ends a fit that has come to its training, so that the runner can do that for several folds at once."""

    def __init__(self, training: Any) -> None:
        self.training = training


@dataclass(frozen=True)
class Seat:
    """A fold's place in a stack. The fold is fitted twice: to hand over its training, and to take the result."""

    trained: Any = None

    def result_of(self, training: Any) -> Any:
        if self.trained is None:
            raise Postponed(training)
        return self.trained


@dataclass(frozen=True)
class FitContext:
    threads: int | None = None  # None allows every core
    gpu: int = 0  # which of the visible GPUs a network takes, if it takes one
    checkpoints: Checkpoints | None = None
    shared: SharedFits | None = None
    stages: StageCache | None = None
    seat: Seat | None = None
    devices: set[str] | None = None  # collects what the networks ran on, and in which precision

    def note_device(self, text: str) -> None:
        if self.devices is not None:
            self.devices.add(text)
