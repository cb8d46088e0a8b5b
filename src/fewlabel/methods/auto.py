"""`auto` for bags."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from fewlabel.checks import check_number
from fewlabel.data.examples import Bags
from fewlabel.methods.base import Prediction
from fewlabel.methods.continuous import Regression
from fewlabel.methods.instance_scores import InstanceShares
from fewlabel.methods.rows import RowLearning, bags_of_one
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.kinds import CONTINUOUS, stored_outcome
from fewlabel.parts.base import Part, StoredPart
from fewlabel.preprocessing.balance import class_sizes, is_imbalanced, with_equal_priors


@dataclass(eq=False, repr=False)
class AutoBags(Part):
    """For features, `features` predicts.

    For images, `image_network` predicts alone if it finds the instances that decide, and is otherwise blended with
    `network`. A network's probabilities are corrected for the classes' sizes.

    Parameters
    ----------
    features : FeatureBlend
    network : BagLearner
        It sees the labelled bags alone.
    image_network : BagLearner
    even_at : float
        The labels a class at which the two networks count equally for images. The odds of `network` grow as the square
        of the labels, since what the unlabelled bags add fades.

    Attributes
    ----------
    network_ : BagLearner or None
        The network that gives the attention.
    partner_ : FeatureBlend, BagLearner or None
        What it is blended with, or what predicts where there is no network.
    share_ : float
        The share of `network_` in that blend.
    class_sizes_ : array or None
        None if they are equal.
    history_, notes_
        The network's training curves, and what was chosen.
    """

    features: Any
    network: Any
    image_network: Any
    even_at: float

    for_pixels = ("network", "image_network")  # which a study of features need not make

    @classmethod
    def migrate(cls, stored: StoredPart) -> None:
        """An older model of features was blended with a network, whose share it holds as `share_`."""
        stored.settings.pop("network_share", None)

    def check(self) -> None:
        """Check the setting that weighs the blend."""
        check_number("method.even_at", self.even_at)

    def check_shape(self, shape: tuple[int, ...], outcome: Outcome) -> None:
        """Check the networks that such instances would use."""
        if len(shape) > 1:
            self.network.check_shape(shape, outcome)
            self.image_network.check_shape(shape, outcome)

    def fit(self, bags: Bags, y: np.ndarray, inferred: np.ndarray | None = None) -> Self:
        """Fit the learners that suit the instances. `inferred` marks the labels that came from another method."""
        self.network_: Any = None
        self.partner_: Any = None
        if not bags.are_images:
            given = y if inferred is None else self.context.outcome_of(y).hide(y, inferred)
            self.partner_ = self.copy_of(self.features).fit(bags, given)
            self.notes_ = ["auto blended learners of the bags' means, extremes, prototypes and instances."]
            return self
        self.class_sizes_ = class_sizes(y) if is_imbalanced(y) else None
        self.share_ = float(1 / (1 + (self.even_at / class_sizes(y).mean()) ** 2))
        self.network_ = self.copy_of(self.image_network).fit(bags, y, inferred)
        self.notes_ = ["auto chose contrastive_mil.", *self.network_.notes_]
        if not self.network_.found_signal_:
            self.partner_ = self.network_
            self.network_ = self._supervised(bags, y, inferred)
            self.notes_[0] = "auto blended ad_mil with contrastive_mil, which found no instances to rely on."
        self.history_ = self.network_.history_
        return self

    def infer(self, bags: Bags) -> Prediction:
        """Return the blend of the probabilities, with the attention of `network_`."""
        if self.network_ is None:
            return self.partner_.infer(bags)
        prediction = self._balanced(self.network_, bags)
        if self.partner_ is None:
            return prediction
        other = self._balanced(self.partner_, bags) if bags.are_images else self.partner_.infer(bags)
        blend = self.share_ * prediction.probabilities + (1 - self.share_) * other.probabilities
        return Prediction(blend, prediction.attention)

    def _balanced(self, network: Any, bags: Bags) -> Prediction:
        prediction = network.infer(bags)
        if self.class_sizes_ is None:
            return prediction
        return Prediction(with_equal_priors(prediction.probabilities, self.class_sizes_), prediction.attention)

    def _supervised(self, bags: Bags, y: np.ndarray, inferred: np.ndarray | None) -> Any:
        known = np.flatnonzero(self.context.outcome_of(y).known(y))
        return self.copy_of(self.network).fit(bags.take(known), y[known], None if inferred is None else inferred[known])


@dataclass(eq=False, repr=False)
class AutoBagScores(Part):
    """For a number or survival: a learner of the bags' means, or for bags of images a network.

    Parameters
    ----------
    rows : ScoreLearner
    image_network : BagLearner
    """

    outcomes = CONTINUOUS
    for_pixels = ("image_network",)

    rows: Any
    image_network: Any

    def check_shape(self, shape: tuple[int, ...], outcome: Outcome) -> None:
        """Check the network, if such instances would use it."""
        if len(shape) > 1:
            self.image_network.check_shape(shape, outcome)

    def fit(self, bags: Bags, y: np.ndarray) -> Self:
        """Fit the learner that suits the instances."""
        if bags.are_images:
            self.learner_ = self.copy_of(self.image_network).fit(bags, y)
            self.notes_, self.history_ = ["auto chose contrastive_mil."], self.learner_.history_
        else:
            self.learner_ = self.copy_of(RowLearning(Regression(self.rows))).fit(bags, y)
            self.notes_ = ["auto chose Gaussian processes of the bags' means."]
        self.stored_outcome_ = self.context.outcome_of(y).fitted_to(y).stored()
        return self

    def infer(self, bags: Bags) -> Prediction:
        """Return the prediction. For features, an instance's attention rises with its own score as a bag of one."""
        prediction = self.learner_.infer(bags)
        if bags.are_images:
            return prediction
        outcome: Any = stored_outcome(dict(self.stored_outcome_))

        def score(X: np.ndarray, owners: np.ndarray) -> np.ndarray:
            return expit(outcome.to_scores(self.learner_.infer(bags_of_one(X)).values))

        return Prediction(prediction.values, InstanceShares(bags, score))
