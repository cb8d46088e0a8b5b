"""What is stored about a cell and about each of its folds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Cell:
    """One dataset, method and set of settings. It is cross-validated as `repeats` x `folds` folds."""

    cell_id: str  # a digest of `slot` and both fingerprints
    slot: str  # a digest of the settings; of the cells in one slot, the last to be asked for is current
    pairing: str  # equal for cells whose folds have the same test examples and the same given labels
    dataset: str
    method: str
    classifier: str  # empty if the method ignores it
    variant: list[str]  # other settings that were overridden, as key=value, for display
    labels: int | None  # the budget; None keeps all labels
    seed: int
    folds: int
    repeats: int  # as last asked for; when read back, at least as many as have records
    kind: str  # "table" or "bags"
    classes: list[str]  # of two classes the positive one is second
    public: bool  # built-in data
    twin_id: str | None  # the cell that lacks only the unlabelled data; None unless semi-supervised
    twin_method: str | None
    settings: dict[str, Any]  # resolved, without paths
    data_fingerprint: str
    code_fingerprint: str
    command: str  # runs this cell and its twin alone
    versions: dict[str, str]


@dataclass(frozen=True)
class FoldRecord:
    """The predictions and scores of one finished fold."""

    repeat: int
    fold: int
    n_labelled: int
    n_unlabelled: int  # that the method was given
    ids: np.ndarray  # (n_test,) text
    groups: np.ndarray  # (n_test,) text; the ids where there are no groups
    y_true: np.ndarray  # (n_test,)
    probabilities: np.ndarray  # (n_test, n_classes)
    scores: dict[str, float | None]  # None where undefined
    seconds: float
    labelling_seconds: float | None = None
    history: dict[str, list[float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    evidence: dict[str, np.ndarray] = field(default_factory=dict)  # attention, and material for figures


@dataclass(frozen=True)
class CellResult:
    """A cell with what the store holds of it."""

    cell: Cell
    records: list[FoldRecord]  # by repeat, then fold
    failures: dict[tuple[int, int], str] = field(default_factory=dict)  # (repeat, fold) -> cause, damage included
    superseded: bool = False

    @property
    def complete(self) -> bool:
        return len(self.records) == self.cell.folds * self.cell.repeats
