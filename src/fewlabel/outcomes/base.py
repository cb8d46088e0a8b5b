"""The interface of an outcome: all that the rest of fewlabel may ask about labels and predictions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from fewlabel.core.messages import Settings
from fewlabel.outcomes.metrics import Baseline, Metric, ScoredRows, Scores, Terms

if TYPE_CHECKING:
    from torch import Tensor

UNLABELED = -1  # the code of a case with no label, as in scikit-learn. Such a case has no stratum either.


class Labels(NamedTuple):
    """A column of labels as it was read."""

    outcome: "Outcome"
    y: np.ndarray  # of the cases that stay
    keep: np.ndarray  # their positions
    notes: tuple[str, ...] = ()


class Narrowed(NamedTuple):
    """What is left when some strata are left out, and the settings by which a user asks for that."""

    outcome: "Outcome"
    y: np.ndarray
    settings: Settings


class Outcome(ABC):
    """What is predicted. It is a value: it holds no case's label, and its fields are stored with records and models.

    `y` is an array with each case's label in the outcome's own form. `predictions` have shape (cases, n_predicted).
    """

    kind: ClassVar[str]  # its name in stored files, and in a method's `outcomes`
    calibration: ClassVar[str]  # the catalogue's name for the part that learns from held-out predictions
    stratum_noun: ClassVar[str]  # what messages call a stratum
    least_per_stratum: ClassVar[int]  # labels that a method needs to train on
    least_labels: ClassVar[int] = 0  # the same, of all strata together
    is_discrete: ClassVar[bool] = True  # the strata are the labels, so a prediction is right or wrong
    curve_slope: ClassVar[float] = 1.0  # of its learning curves, relative to those of classes
    secondary: ClassVar[tuple[Metric, ...]]  # the metrics that are shown beside the headline
    all_metrics: ClassVar[tuple[Metric, ...]] = ()  # that a report may name

    # Labels

    @classmethod
    @abstractmethod
    def read(cls, texts: Sequence[str], source: str, **settings: Any) -> Labels:
        """Read a column of labels, in which blanks are unknown. `source` names it in messages."""

    @abstractmethod
    def texts(self, y: np.ndarray) -> np.ndarray:
        """Return the labels as they are written, and blanks where they are unknown."""

    def label_columns(self, y: np.ndarray) -> dict[str, np.ndarray]:
        """Return the labels as the columns of a table."""
        return {"label": self.texts(y)}

    @abstractmethod
    def known(self, y: np.ndarray) -> np.ndarray:
        """Mark the cases that have a label."""

    @abstractmethod
    def hide(self, y: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Return a copy of `y` in which the marked cases have no label."""

    @abstractmethod
    def summary(self, y: np.ndarray) -> str:
        """Describe the known labels in a few words."""

    @abstractmethod
    def facts(self, y: np.ndarray) -> dict[str, object]:
        """Describe the labels in full, as the lines of `inspect`."""

    # Strata, over which folds and budgets are spread evenly

    @property
    @abstractmethod
    def stratum_names(self) -> Sequence[str]:
        """The name of each stratum, for messages."""

    @abstractmethod
    def strata(self, y: np.ndarray) -> np.ndarray:
        """Return each case's stratum, counted from 0, or UNLABELED."""

    def stratum_sizes(self, y: np.ndarray) -> np.ndarray:
        """Count the labels of each stratum."""
        return np.bincount(self.strata(y)[self.known(y)], minlength=len(self.stratum_names))

    def can_train_on(self, y: np.ndarray) -> bool:
        """Tell whether every stratum has enough labels to train a method."""
        sizes = self.stratum_sizes(y)
        are_several = len(sizes) > 1 or not self.is_discrete
        return are_several and bool(sizes.min() >= self.least_per_stratum and sizes.sum() >= self.least_labels)

    def needed_in_tests(self, y: np.ndarray) -> tuple[np.ndarray, str]:
        """Mark the cases of which every random fold must test one, and say in an adjective what they are."""
        return self.known(y), "labelled"

    def narrowed(self, y: np.ndarray, kept: np.ndarray) -> Narrowed | None:
        """Return the task with only the marked strata, or None if the others cannot be left out."""
        return None

    # Predictions

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The size of a network's last layer."""

    @property
    def n_predicted(self) -> int:
        """The numbers that a method predicts for a case."""
        return self.n_outputs

    def fitted_to(self, y: np.ndarray) -> Self:
        """Return the outcome with what it takes of a method's training labels to scale them, such as their mean."""
        return self

    def network_targets(self, y: np.ndarray) -> np.ndarray:
        """Return the training labels in the form that `network_loss` takes."""
        return y

    @abstractmethod
    def network_loss(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        """Return each case's loss, given a network's last layer. It is 0 where the label is unknown."""

    @abstractmethod
    def from_network(self, outputs: "Tensor") -> "Tensor":
        """Return the predictions that a network's last layer stands for."""

    @abstractmethod
    def decide(self, predictions: np.ndarray) -> np.ndarray:
        """Return the one label that each prediction stands for."""

    def decided_columns(self, decided: np.ndarray) -> dict[str, np.ndarray]:
        """Return what `decide` gave as the columns of a table."""
        return {"prediction": self.texts(decided)}

    @abstractmethod
    def columns(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        """Return any further columns that predictions have."""

    # Scores

    @property
    @abstractmethod
    def metrics(self) -> Mapping[str, Metric]:
        """The metrics that score each fold, by their keys, in the order of results.csv."""

    @property
    def losses(self) -> Mapping[str, Metric]:
        """The further metrics of calibrated predictions, each a mean of the cases' losses."""
        return {}

    @abstractmethod
    def headline(self, example_kind: str) -> Metric:
        """Return the metric that chooses the best method, for a table or for bags."""

    def compared(self, example_kind: str) -> list[Metric]:
        """Return the metrics that get a verdict, the headline first."""
        return list(dict.fromkeys([self.headline(example_kind), *(one for one in self.secondary if not one.has_unit)]))

    @abstractmethod
    def can_score(self, y: np.ndarray) -> bool:
        """Tell whether these labels define every metric."""

    def can_score_alone(self, y: np.ndarray) -> bool:
        """Tell whether a fold with these labels has scores of its own. If not, its repeat's folds are pooled."""
        return self.can_score(y)

    @abstractmethod
    def scores(self, y: np.ndarray, predictions: np.ndarray, decided: np.ndarray | None = None) -> Scores:
        """Score predictions by each of `metrics`. `decided` takes the place of `decide`'s labels."""

    def pseudo_label_scores(self, inferred: np.ndarray, truth: np.ndarray) -> Scores:
        """Score the labels that a method inferred for the unlabelled cases, whose `truth` may be unknown too."""
        return {}

    @abstractmethod
    def terms(self, metric: Metric, rows: ScoredRows) -> Terms:
        """Return what each row adds to one of `metrics`."""

    @abstractmethod
    def misfit(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return how badly each prediction fits its label, by a proper scoring rule."""

    def case_losses(self, metric: Metric, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return each case's value of one of `losses`."""
        raise NotImplementedError

    @abstractmethod
    def baseline(self, metric: Metric) -> Baseline:
        """Return the metric that shows how far a score of `metric` is above guessing, and what guessing scores."""

    def chance(self, metric: Metric) -> float:
        """Return what guessing scores by a metric, or roughly so where its `baseline` is another."""
        return self.baseline(metric).chance

    # Storage

    @abstractmethod
    def stored(self) -> dict[str, Any]:
        """Return the fields that a record or a model keeps of the outcome, as JSON holds them."""

    @classmethod
    @abstractmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        """Take the outcome's own fields out of a record's or a model's."""
