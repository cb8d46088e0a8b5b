"""What a study gives a fit beside its data. Each estimator hands it to those inside it, so it is never global."""

import shutil
import time
from collections import Counter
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
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.classes import Classes

ACCELERATORS = ("auto", "cpu", "gpu", "cuda", "mps")  # that a network may ask for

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


@dataclass(frozen=True)
class LogFolder:
    """Where the loggers, the profiler and the kept weights of one fold go. Nothing is made until they write."""

    root: Path
    name: str  # under `root`, or under any other folder that the user names
    _taken: Counter[str] = field(default_factory=Counter)

    def next(self, kind: str = "") -> "LogFolder":
        """Return the folder of a training that is starting. Further ones of its kind in this fold are numbered."""
        self._taken[kind] += 1
        number = str(self._taken[kind]) if self._taken[kind] > 1 else ""
        return LogFolder(self.root, "-".join(filter(None, [self.name, kind, number])))


@dataclass
class SharedFits:
    """Lets the cells of one fold share identical fits, such as a classifier on identical pseudo-labels."""

    fits: dict[str, tuple[Any, float]] = field(default_factory=dict)
    seconds_saved: float = 0.0  # added back to a fold's time, which must not depend on its neighbours

    def fit(self, fresh: Any, X: np.ndarray, y: np.ndarray, **extra: np.ndarray) -> tuple[Any, float]:
        """Return `fresh` fitted, or an equal estimator that was fitted earlier, and the seconds that the fit took.

        Callers must not change the estimator.
        """
        try:
            key = digest(joblib.hash([type(fresh), fresh.get_params(deep=False)]), X, y, *extra.values())
        except PicklingError:  # a notebook's class or a lambda, whose fits are not shared
            key = str(id(fresh))
        return self.once(key, lambda: fresh.fit(X, y, **extra))

    def once(self, key: str, compute: Callable[[], Any]) -> tuple[Any, float]:
        """Return the result of `compute` and the seconds that it took. It is called once for each key."""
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
            folder = path.with_suffix(".checkpoints")
            if context.checkpoints is not None:  # the stage resumes from its own, whichever budget began it
                context = replace(context, checkpoints=Checkpoints(folder, context.checkpoints.seconds))
            weights = train(context)
            with replacing(path) as draft, draft.open("wb") as file:
                np.savez(file, allow_pickle=False, seconds=time.perf_counter() - began, **weights)
            shutil.rmtree(folder, ignore_errors=True)
            return weights


@dataclass(frozen=True)
class FitContext:
    """What a fit is told beside its data. With the defaults, an estimator is fitted on its own, outside any study."""

    outcome: Outcome | None = None  # what `y` holds. Read it by `outcome_of`.
    threads: int | None = None  # None allows every core
    gpu: int = 0  # which of the visible GPUs a network takes, if it takes one
    checkpoints: Checkpoints | None = None
    shared: SharedFits | None = None
    stages: StageCache | None = None
    devices: set[str] | None = None  # collects what the networks ran on, and in which precision
    notes: list[str] | None = None  # collects what went otherwise than planned, for the fold's record
    logs: LogFolder | None = None
    held_out: tuple[Any, np.ndarray] | None = None  # examples as the fit takes them, and their labels, to validate on

    def outcome_of(self, y: np.ndarray) -> Outcome:
        """Return the outcome that these labels are of. If none was given, they are classes that count from 0."""
        return numbered_classes(int(y.max()) + 1) if self.outcome is None else self.outcome

    def note(self, text: str) -> None:
        """Record that the fit took a slower way."""
        if self.notes is not None and text not in self.notes:
            self.notes.append(text)

    def note_device(self, text: str) -> None:
        """Record a device and precision that a network ran on, for the fold's record."""
        if self.devices is not None:
            self.devices.add(text)


def numbered_classes(n_classes: int) -> Classes:
    """Return an outcome for classes whose names are not known."""
    return Classes(tuple(str(code) for code in range(n_classes)))
