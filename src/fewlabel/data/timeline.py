"""Cases that follow each other in time, and so are tested in contiguous blocks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

BLOCKS = 10  # that hold labels
BLOCK_PREFIX = "time block "  # of their names as groups


@dataclass(frozen=True, eq=False)
class Timeline:
    """Where each case lies in time, on a scale whose whole numbers part the blocks."""

    times: np.ndarray  # (n,) in blocks: the labelled cases are spread evenly from 0 to BLOCKS
    subjects: np.ndarray | None  # the groups that the cases have apart from their time

    @classmethod
    def of(cls, places: np.ndarray, subjects: np.ndarray | None, labelled: np.ndarray) -> Self:
        """Make it from `places`, which number the cases in order. A subject's cases all get their middle one's time."""
        codes = np.arange(len(places)) if subjects is None else pd.factorize(subjects)[0]
        turns = pd.Series(places).groupby(codes).median().rank(method="first").to_numpy()[codes]
        known = np.unique(turns[labelled])
        beyond = (turns - turns.clip(known[0], known[-1])) / (np.ptp(known) + 1)
        return cls(BLOCKS * (np.interp(turns, known, (np.arange(len(known)) + 0.5) / len(known)) + beyond), subjects)

    def blocks(self) -> np.ndarray:
        """Return each case's block, as a group's name."""
        numbers = np.floor(self.times).clip(-1, BLOCKS).astype(int)
        return np.char.add(BLOCK_PREFIX, (numbers - numbers.min() + 1).astype(str))

    def beside(self, tested: np.ndarray, folds: int) -> np.ndarray:
        """Mark the tested cases' blocks, and what lies too near them to train on, which is one block in all."""
        margin = min(folds, BLOCKS) / BLOCKS / 2
        starts = np.unique(np.floor(self.times[tested]))
        return (np.abs(self.times[:, None] - (starts + 0.5)) < 0.5 + margin).any(axis=1)
