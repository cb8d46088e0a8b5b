"""What is stored about a cell and about each of its folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import numpy as np

from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.metrics import Metric, Scores

OF_THE_DATA = ("dataset.", "protocol.")  # how the settings begin that are not a method's
PREVIEW = "preview"  # and a test case's position: the key of its picture or text in a record's evidence
COLUMNS_ALONE = "columns_alone"  # in a record's evidence: the predictions from just the columns beside bags or text
POOL_PREDICTIONS = "pool_predictions"  # in a record's evidence: the labels given to some unlabelled cases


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
    kind: str  # "table", "bags" or "images"
    outcome: Outcome
    public: bool  # built-in data
    twin_id: str | None  # the cell that lacks only the unlabelled data; None unless semi-supervised
    twin_method: str | None
    settings: dict[str, Any]  # resolved, without paths
    data_fingerprint: str
    code_fingerprint: str  # of the method: its parts, their settings and their libraries
    part_fingerprints: dict[str, str]  # of each part, by the name and settings that chose it
    command: str  # runs this cell and its twin alone
    versions: dict[str, str]
    fit_command: str = ""  # trains this cell's method on everything; empty where no command can
    fit_arguments: dict[str, Any] = field(default_factory=dict)  # with which `fewlabel.fit` does the same
    data_text: str = ""  # the data as read: their size, labels, and what was left out
    n_labels: int | None = None  # that the data hold
    design: str = "random"  # of the folds: "random", "given" by the user, or "sites" left out in turn
    test_ratio: float | None = None  # test examples over labelled training ones before any budget; None if random
    cautions: list[str] = field(default_factory=list)  # why its scores may not hold for the unlabelled cases
    subgroups: dict[str, dict[str, str]] = field(default_factory=dict)  # for each column of `by`, the values by id

    @property
    def headline(self) -> Metric:
        """The metric by which it is compared with its rivals."""
        return self.outcome.headline(self.kind)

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
    def of_one_test(cls, kind: str, outcome: Outcome, **names: Any) -> Self:
        """Return a cell that is never stored, for a finished model on one cohort."""
        texts = ("cell_id", "run_key", "pairing", "classifier", "data_fingerprint", "code_fingerprint", "command")
        blank: dict[str, Any] = dict.fromkeys(texts, "") | dict.fromkeys(("labels", "twin_id", "twin_method"))
        blank |= {"variant": [], "seed": 0, "public": False, "settings": {}, "part_fingerprints": {}, "versions": {}}
        return cls(**blank | names, folds=1, repeats=1, kind=kind, outcome=outcome, design="given")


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
    predictions: np.ndarray  # (n_test, n_outputs)
    scores: Scores
    seconds: float
    labelling_seconds: float | None = None
    sites: np.ndarray | None = None  # (n_test,) text
    device: str = ""  # what its networks trained on, and in which precision
    history: dict[str, list[float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    evidence: dict[str, np.ndarray] = field(default_factory=dict)  # attention, and material for figures


def joined_predictions(records: Sequence[FoldRecord]) -> tuple[np.ndarray, np.ndarray]:
    """Return these folds' labels and predictions, end to end."""
    return np.concatenate([one.y_true for one in records]), np.concatenate([one.predictions for one in records])


@dataclass(frozen=True)
class CellResult:
    """A cell with what the store holds of it.

    Some folds cannot be scored alone, such as one that lacks a class. If there is one, every record here carries the
    scores of its repeat's pooled predictions in place of those that were stored, so that any mean of them is right.
    """

    cell: Cell
    records: list[FoldRecord]  # by repeat, then fold
    failures: dict[tuple[int, int], str] = field(default_factory=dict)  # (repeat, fold) -> cause, damage included
    superseded: bool = False
    # Set where the predictions are a finished model's. They are calibrated already, and this turns them into labels.
    rule: Callable[[np.ndarray], np.ndarray] | None = None

    def __post_init__(self) -> None:
        # An older record may lack a metric.
        if self.pooled or any(self.cell.outcome.metrics.keys() - record.scores.keys() for record in self.records):
            object.__setattr__(self, "records", self._with_new_scores())

    def rescored(self) -> Self:
        """Return the result with its scores computed from its predictions."""
        return self if self.pooled else replace(self, records=self._with_new_scores())

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        """Return the one label that each prediction stands for."""
        return (self.rule or self.cell.outcome.decide)(predictions)

    @cached_property
    def pooled(self) -> bool:
        """Whether each repeat's folds are scored together."""
        return not all(self.cell.outcome.can_score_alone(record.y_true) for record in self.records)

    @property
    def complete(self) -> bool:
        """Whether every fold has its record."""
        return len(self.records) == self.cell.folds * self.cell.repeats

    def scored_together(self) -> list[list[FoldRecord]]:
        """Return the folds whose predictions make one score: each fold alone, or if pooled each repeat's."""
        return self.by_repeat() if self.pooled else [[record] for record in self.records]

    def by_repeat(self) -> list[list[FoldRecord]]:
        """Return the records of each repeat."""
        return [list(folds) for _, folds in groupby(self.records, lambda record: record.repeat)]

    def of_repeats(self, repeats: set[int]) -> Self:
        """Return the result with the records of these repeats alone."""
        return replace(self, records=[record for record in self.records if record.repeat in repeats])

    def is_pooled(self, metric: str) -> bool:
        """Tell whether this metric's scores are those of whole repeats."""
        return self.pooled and metric in self.cell.outcome.metrics

    def scores(self, metric: str) -> list[float | None]:
        """Return a score for each fold, or for each repeat if it is pooled."""
        records = [folds[0] for folds in self.scored_together()] if self.is_pooled(metric) else self.records
        return [record.scores.get(metric) for record in records]

    def _with_new_scores(self) -> list[FoldRecord]:
        records = []
        for folds in self.scored_together():
            y, predictions = joined_predictions(folds)
            scores = self.cell.outcome.scores(y, predictions, self.decide(predictions))
            records += [replace(record, scores=record.scores | scores) for record in folds]
        return records
