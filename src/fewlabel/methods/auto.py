"""`auto` for bags."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fewlabel.checks import check_number
from fewlabel.data.examples import Bags
from fewlabel.methods.base import Prediction
from fewlabel.methods.continuous import Regression
from fewlabel.methods.rows import RowLearning
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.kinds import CONTINUOUS
from fewlabel.parts.base import Part
from fewlabel.preprocessing.balance import class_sizes, is_imbalanced, with_equal_priors


@dataclass(eq=False, repr=False)
class AutoBags(Part):
    """For features, blend `features` with a network, which gives the attention.

    For images, `image_network` predicts alone if it finds the instances that decide, and is otherwise blended with
    `network`. A network's probabilities are corrected for the classes' sizes.

    Parameters
    ----------
    features : FeatureBlend
    network : BagLearner
        It sees the labelled bags alone.
    image_network : BagLearner
    network_share : float
        The share of `network` in the blend for features.
    even_at : float
        The labels a class at which the two networks count equally for images. The odds of `network` grow as the square
        of the labels, since what the unlabelled bags add fades.

    Attributes
    ----------
    network_ : BagLearner
        The network that gives the attention.
    partner_ : FeatureBlend, BagLearner or None
        What it is blended with.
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
    network_share: float
    even_at: float

    def check(self) -> None:
        """Check the two settings that weigh the blend."""
        check_number("method.network_share", self.network_share, 0, 1)
        check_number("method.even_at", self.even_at)

    def check_shape(self, shape: tuple[int, ...], outcome: Outcome) -> None:
        """Check the networks that such instances would use."""
        self.network.check_shape(shape, outcome)
        if len(shape) > 1:
            self.image_network.check_shape(shape, outcome)

    def fit(self, bags: Bags, y: np.ndarray, inferred: np.ndarray | None = None) -> Self:
        """Fit the learners that suit the instances. `inferred` marks the labels that came from another method."""
        self.partner_: Any = None
        self.class_sizes_ = class_sizes(y) if is_imbalanced(y) else None
        self.share_ = self.network_share
        if bags.are_images:
            self.share_ = float(1 / (1 + (self.even_at / class_sizes(y).mean()) ** 2))
            self.network_ = self.copy_of(self.image_network).fit(bags, y, inferred)
            self.notes_ = ["auto chose contrastive_mil.", *self.network_.notes_]
            if not self.network_.found_signal_:
                self.partner_ = self.network_
                self.network_ = self._supervised(bags, y, inferred)
                self.notes_[0] = "auto blended ad_mil with contrastive_mil, which found no instances to rely on."
        else:
            given = y if inferred is None else self.context.outcome_of(y).hide(y, inferred)
            self.partner_ = self.copy_of(self.features).fit(bags, given)
            self.network_ = self._supervised(bags, y, inferred)
            self.notes_ = ["auto blended ad_mil with learners of the bags' means, extremes, prototypes and instances."]
        self.history_ = self.network_.history_
        return self

    def infer(self, bags: Bags) -> Prediction:
        """Return the blend of the probabilities, with the attention of `network_`."""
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
    """For a number or survival. Blend a learner of the bags' means with a network, which gives the attention.

    Bags of images have no mean that tells much, so there `image_network` predicts alone.

    Parameters
    ----------
    rows : ScoreLearner
    network : BagLearner
        It sees the labelled bags alone.
    image_network : BagLearner
    network_share : float
    """

    outcomes = CONTINUOUS

    rows: Any
    network: Any
    image_network: Any
    network_share: float

    def check(self) -> None:
        """Check the setting that weighs the blend."""
        check_number("method.bag_scores.network_share", self.network_share, 0, 1)

    def check_shape(self, shape: tuple[int, ...], outcome: Outcome) -> None:
        """Check the network that such instances would use."""
        (self.image_network if len(shape) > 1 else self.network).check_shape(shape, outcome)

    def fit(self, bags: Bags, y: np.ndarray) -> Self:
        """Fit the learners that suit the instances."""
        self.means_: RowLearning | None = None
        if bags.are_images:
            self.network_ = self.copy_of(self.image_network).fit(bags, y)
            self.notes_ = ["auto chose contrastive_mil."]
        else:
            known = np.flatnonzero(self.context.outcome_of(y).known(y))
            self.network_ = self.copy_of(self.network).fit(bags.take(known), y[known])
            self.means_ = self.copy_of(RowLearning(Regression(self.rows))).fit(bags, y)
            self.notes_ = ["auto blended ad_mil with Gaussian processes of the bags' means."]
        self.history_ = self.network_.history_
        return self

    def infer(self, bags: Bags) -> Prediction:
        """Return the blend of the predictions, with the network's attention."""
        prediction = self.network_.infer(bags)
        if self.means_ is None:
            return prediction
        blend = self.network_share * prediction.values + (1 - self.network_share) * self.means_.infer(bags).values
        return Prediction(blend, prediction.attention)
