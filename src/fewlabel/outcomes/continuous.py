"""What numbers and survival share: a label is a float or NaN, and a learner gives each case one score."""

from abc import abstractmethod
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.class_labels import FIRST

if TYPE_CHECKING:
    from torch import Tensor


class Response(NamedTuple):
    """Labels as the targets of weighted least squares, which then gives scores."""

    values: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Continuous(Outcome):
    """A score is 0 for the average case, and is about as spread as a standard normal at most.

    A learner calls `fitted_to` on its training labels. That outcome then turns labels into a `working_response`, and
    scores into predictions, so that one learner serves both kinds.
    """

    is_discrete = False
    least_labels = 4
    has_known_noise: ClassVar[bool]  # a response's weights are the inverses of its variances, and not just relative

    def known(self, y: np.ndarray) -> np.ndarray:
        """Mark the cases whose label is not NaN."""
        return ~np.isnan(y)

    def hide(self, y: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Return a copy with NaN for the marked cases."""
        without = y.copy()
        without[hidden] = np.nan
        return without

    @classmethod
    @abstractmethod
    def parsed(cls, texts: list[str]) -> np.ndarray:
        """Return the labels that `texts` wrote."""

    @abstractmethod
    def amounts(self, y: np.ndarray) -> np.ndarray:
        """Return the number in each label."""

    @abstractmethod
    def usual_size(self, y: np.ndarray | None = None) -> float:
        """Return how large these known labels typically are, or else those that the outcome was read from."""

    @property
    def n_outputs(self) -> int:
        """The score."""
        return 1

    @abstractmethod
    def working_response(self, y: np.ndarray, scores: np.ndarray | None = None) -> Response:
        """Return, for known labels, the targets of one Newton step from these scores, or from 0."""

    def with_training_scores(self, y: np.ndarray, scores: np.ndarray) -> Self:
        """Return the outcome with what `from_scores` needs of a fitted learner's scores for its known labels."""
        return self

    @abstractmethod
    def from_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the predictions that scores stand for."""

    @abstractmethod
    def to_scores(self, predictions: np.ndarray) -> np.ndarray:
        """Return the scores that predictions stand for."""

    def from_network(self, outputs: "Tensor") -> "Tensor":
        """Take a network's one output for the score."""
        return outputs.new_tensor(self.from_scores(outputs[:, 0].cpu().numpy()))

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        """Return the first number of each prediction."""
        return predictions[:, 0]

    def columns(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        """There are none beside that number."""
        return {}

    def stored(self) -> dict[str, Any]:
        """Return its kind and its fields."""
        fields = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}
        return {"outcome": self.kind, "outcome_fields": fields}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        """Take its own fields out of a record's or a model's."""
        own = fields.pop("outcome_fields")
        return cls(**{name: tuple(value) if isinstance(value, list) else value for name, value in own.items()})


def as_written(number: float) -> str:
    """Write a number in full and as briefly as possible, or a blank for NaN.

    >>> as_written(12.0), as_written(0.25), as_written(np.nan)
    ('12', '0.25', '')
    """
    return "" if np.isnan(number) else repr(float(number)).removesuffix(".0")


def rounded(number: float, digits: int = 4) -> str:
    """Write a number to so many significant digits, with no exponent.

    >>> rounded(123456.7), rounded(0.000123456)
    ('123500', '0.0001235')
    """
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def refuse_too_few(values: np.ndarray, source: str) -> None:
    """Stop unless the known labels differ."""
    if len(distinct := np.unique(values[~np.isnan(values)])) < 2:
        has = f"only the value {as_written(distinct[0])}" if len(distinct) else "no labels"
        raise InputError(
            f"There is nothing to predict: {source} has {has}. Check ", Setting("dataset.label"), ". ", FIRST
        )
