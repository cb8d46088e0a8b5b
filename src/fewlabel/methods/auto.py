"""`auto` for bags."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from fewlabel.checks import check_number
from fewlabel.data.examples import Bags
from fewlabel.data.labels import UNLABELED
from fewlabel.methods.balance import class_sizes, is_imbalanced, with_equal_priors
from fewlabel.methods.base import Prediction
from fewlabel.methods.part import Part
from fewlabel.methods.rows import RowLearning


class AutoBags(Part):
    """For features, blend a row method on the bags' means with a network, which gives the attention.

    For images, `image_network` predicts alone if it finds the instances that decide, and is otherwise blended with
    `network`. A network's probabilities are corrected for the classes' sizes.

    Parameters
    ----------
    rows : estimator
        A semi-supervised classifier of rows.
    network : BagLearner
        It sees the labelled bags alone.
    image_network : BagLearner
    network_share : float
        The network's share of the blend.

    Attributes
    ----------
    network_ : BagLearner
        The network that gives the attention.
    partner_ : RowLearning, BagLearner or None
        What it is blended with.
    class_sizes_ : array or None
        None if they are equal.
    history_, notes_
        The network's training curves, and what was chosen.
    """

    def __init__(self, rows: BaseEstimator, network: Any, image_network: Any, network_share: float) -> None:
        self.rows = rows
        self.network = network
        self.image_network = image_network
        self.network_share = network_share

    def check(self) -> None:
        check_number("method.network_share", self.network_share, 0, 1)

    def check_shape(self, shape: tuple[int, ...], n_classes: int) -> None:
        for network in [self.network] if len(shape) == 1 else [self.network, self.image_network]:
            network.check_shape(shape, n_classes)

    def fit(self, bags: Bags, y: np.ndarray, inferred: np.ndarray | None = None) -> Self:
        self.partner_: Any = None
        self.class_sizes_ = class_sizes(y) if is_imbalanced(y) else None
        if bags.are_images:
            self.network_ = self.copy_of(self.image_network).fit(bags, y, inferred)
            self.notes_ = ["auto chose contrastive_mil.", *self.network_.notes_]
            if not self.network_.found_signal_:
                self.partner_, self.network_ = self.network_, self._supervised(bags, y, inferred)
                self.notes_[0] = "auto blended ad_mil with contrastive_mil, which found no instances to rely on."
        else:
            given = y if inferred is None else np.where(inferred, UNLABELED, y)
            self.partner_ = self.copy_of(RowLearning(self.rows)).fit(bags, given)
            self.network_ = self._supervised(bags, y, inferred)
            self.notes_ = ["auto blended ad_mil with auto on the bags' means.", *self.partner_.notes_]
        self.history_ = self.network_.history_
        return self

    def infer(self, bags: Bags) -> Prediction:
        prediction = self._balanced(self.network_, bags)
        if self.partner_ is None:
            return prediction
        other = self._balanced(self.partner_, bags) if bags.are_images else self.partner_.infer(bags)
        blend = self.network_share * prediction.probabilities + (1 - self.network_share) * other.probabilities
        return Prediction(blend, prediction.attention)

    def _balanced(self, network: Any, bags: Bags) -> Prediction:
        prediction = network.infer(bags)
        if self.class_sizes_ is None:
            return prediction
        return Prediction(with_equal_priors(prediction.probabilities, self.class_sizes_), prediction.attention)

    def _supervised(self, bags: Bags, y: np.ndarray, inferred: np.ndarray | None) -> Any:
        known = np.flatnonzero(y != UNLABELED)
        return self.copy_of(self.network).fit(bags.take(known), y[known], None if inferred is None else inferred[known])
