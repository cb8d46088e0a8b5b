"""What is stored about a cell and about each of its folds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np

from fewlabel.stats.metrics import PREDICTION_METRICS, prediction_scores

OF_THE_DATA = ("dataset.", "protocol.")  # how the settings begin that are not a method's


@dataclass(frozen=True)
class Cell:
    """One dataset, method and set of settings. It is cross-validated as `repeats` x `folds` folds."""

    cell_id: str  # a digest of its name, its method and its folds
    run_key: str  # a digest of its name alone, so that a recomputed cell stays one run in a tracker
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
    code_fingerprint: str  # of the method: its parts, their settings and their libraries
    meanings: dict[str, str]  # the fingerprint of each part, by the name and settings that chose it
    command: str  # runs this cell and its twin alone
    versions: dict[str, str]
    fit_command: str = ""  # trains this cell's method on everything; empty where no command can
    fit_arguments: dict[str, Any] = field(default_factory=dict)  # with which `fewlabel.fit` does the same
    data_text: str = ""  # the data as read: their size, classes, and what was left out
    n_labels: int | None = None  # that the data hold
    design: str = "random"  # of the folds: "random", "given" by the user, or "sites" left out in turn
    test_ratio: float | None = None  # test examples over labelled training ones before any budget; None if random
    cautions: list[str] = field(default_factory=list)  # why its scores may not hold for the unlabelled cases

    @property
    def saw_hidden_labels(self) -> bool:
        """Such a cell is a ceiling for the others, and no rival of theirs."""
        return self.settings.get("method", {}).get("unlabelled") == "revealed"

    @property
    def task(self) -> tuple[str, ...]:
        """Names the data and the protocol, whatever the budget."""
        return self.dataset, *sorted(one for one in self.variant if one.startswith(OF_THE_DATA))

    @property
    def curve(self) -> tuple[str, ...]:
        """Is equal for the cells that differ only in their budget."""
        return self.dataset, self.data_fingerprint, self.method, self.classifier, *self.variant

    @classmethod
    def of_one_test(cls, kind: str, classes: list[str], **names: Any) -> Self:
        """Return a cell that is never stored, for a finished model on one cohort."""
        texts = ("cell_id", "run_key", "pairing", "classifier", "data_fingerprint", "code_fingerprint", "command")
        blank: dict[str, Any] = dict.fromkeys(texts, "") | dict.fromkeys(("labels", "twin_id", "twin_method"))
        blank |= {"variant": [], "seed": 0, "public": False, "settings": {}, "meanings": {}, "versions": {}}
        return cls(**blank | names, folds=1, repeats=1, kind=kind, classes=classes, design="given")


class Splitting(NamedTuple):
    """How the test examples were held out, which decides how uncertain a score is."""

    folds: int
    kind: str = "random"
    given_ratio: float | None = None

    @classmethod
    def of(cls, cell: Cell) -> Self:
        return cls(cell.folds, cell.design, cell.test_ratio)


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
    sites: np.ndarray | None = None  # (n_test,) text
    device: str = ""  # what its networks trained on, and in which precision
    history: dict[str, list[float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    evidence: dict[str, np.ndarray] = field(default_factory=dict)  # attention, and material for figures

    @property
    def predicted(self) -> np.ndarray:
        return self.classes_of(self.probabilities)

    def classes_of(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.argmax(axis=1)

    def scored(self) -> Self:
        return replace(self, scores=prediction_scores(self.y_true, self.probabilities, self.predicted))


@dataclass(frozen=True, kw_only=True)
class ModelRecord(FoldRecord):
    """Predictions as a model gives them: calibrated already, and turned into classes by a rule. It is never stored."""

    decide: Callable[[np.ndarray], np.ndarray]

    def classes_of(self, probabilities: np.ndarray) -> np.ndarray:
        return self.decide(probabilities)


def some_fold_lacks_a_class(records: Iterable[FoldRecord]) -> bool:
    return any(len(np.unique(record.y_true)) < record.probabilities.shape[1] for record in records)


def joined_predictions(records: Sequence[FoldRecord]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return these folds' true classes, probabilities and predicted classes, end to end."""
    y, probabilities, predicted = zip(*((r.y_true, r.probabilities, r.predicted) for r in records), strict=True)
    return np.concatenate(y), np.concatenate(probabilities), np.concatenate(predicted)


@dataclass(frozen=True)
class CellResult:
    """A cell with what the store holds of it.

    A fold that lacks a class cannot be scored alone. If there is one, every record here carries the prediction scores
    of its repeat's pooled predictions in place of those that were stored, so that any mean of them is right.
    """

    cell: Cell
    records: list[FoldRecord]  # by repeat, then fold
    failures: dict[tuple[int, int], str] = field(default_factory=dict)  # (repeat, fold) -> cause, damage included
    superseded: bool = False

    def __post_init__(self) -> None:
        if self.pooled:
            rescored = []
            for folds in self.scored_together():
                scores = prediction_scores(*joined_predictions(folds))
                rescored += [replace(record, scores=record.scores | scores) for record in folds]
            object.__setattr__(self, "records", rescored)

    @cached_property
    def pooled(self) -> bool:
        return some_fold_lacks_a_class(self.records)

    def scored_together(self) -> list[list[FoldRecord]]:
        """Return the folds whose predictions make one score: each fold alone, or if pooled each repeat's."""
        return self.by_repeat() if self.pooled else [[record] for record in self.records]

    def by_repeat(self) -> list[list[FoldRecord]]:
        return [list(folds) for _, folds in groupby(self.records, lambda record: record.repeat)]

    def is_pooled(self, metric: str) -> bool:
        return self.pooled and metric in PREDICTION_METRICS

    def scores(self, metric: str) -> list[float | None]:
        """Return a score for each fold, or for each repeat if it is pooled."""
        records = [folds[0] for folds in self.scored_together()] if self.is_pooled(metric) else self.records
        return [record.scores.get(metric) for record in records]

    @property
    def complete(self) -> bool:
        return len(self.records) == self.cell.folds * self.cell.repeats
