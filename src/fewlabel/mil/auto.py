"""`auto` for bags."""

from typing import Any, Self

import numpy as np

from fewlabel.data.examples import Bags
from fewlabel.data.labels import UNLABELED
from fewlabel.methods.balance import class_sizes, is_imbalanced, with_equal_priors
from fewlabel.methods.base import Prediction
from fewlabel.methods.part import Part
from fewlabel.methods.rows import RowLearning
from fewlabel.mil.ad_mil import AttentionMIL
from fewlabel.mil.consistency import ConsistencyMIL
from fewlabel.nn.training import make_trainer
from fewlabel.tabular.auto import AutoRows

NETWORK_SHARE = 0.4  # of the blend for bags of features


class AutoBags(Part):
    """For features, blend `auto` on the bags' means with AD-MIL, which gives the attention.

    For images, train `consistency_mil`, and AD-MIL in its place if instance scores cannot fit the labelled bags.
    The network's probabilities are corrected for the classes' sizes.
    """

    class_sizes_: np.ndarray | None = None  # None if they are equal, and in a format 1 model

    def __init__(self, trainer: dict[str, Any] | None = None, random_state: int = 0) -> None:
        self.trainer = trainer
        self.random_state = random_state

    def check(self) -> None:
        make_trainer(self.trainer)

    def network_accelerator(self) -> str:
        return (self.trainer or {}).get("accelerator") or "auto"

    def fit(self, bags: Bags, y: np.ndarray, inferred: np.ndarray | None = None) -> Self:
        settings: dict[str, Any] = {"trainer": self.trainer, "random_state": self.random_state}
        self.network_: AttentionMIL | ConsistencyMIL
        self.rows_ = None
        self.class_sizes_ = class_sizes(y) if is_imbalanced(y) else None
        if not bags.are_images:
            given = y if inferred is None else np.where(inferred, UNLABELED, y)
            self.rows_ = RowLearning(AutoRows(self.random_state)).fit(bags, given)
            notes = ["auto blended ad_mil with auto on the bags' means.", *self.rows_.notes_]
        elif (consistent := self.copy_of(ConsistencyMIL(**settings)).fit(bags, y, inferred)).found_signal_:
            self.network_, self.history_ = consistent, consistent.history_
            self.notes_ = ["auto chose consistency_mil.", *consistent.notes_]
            return self
        else:
            notes = ["auto fell back to ad_mil: instance scores did not fit the labelled bags."]
        known = np.flatnonzero(y != UNLABELED)
        marks = None if inferred is None else inferred[known]
        self.network_ = self.copy_of(AttentionMIL(**settings)).fit(bags.take(known), y[known], marks)
        self.history_, self.notes_ = self.network_.history_, notes
        return self

    def infer(self, bags: Bags) -> Prediction:
        prediction = self.network_.infer(bags)
        if self.class_sizes_ is not None:
            prediction = Prediction(
                with_equal_priors(prediction.probabilities, self.class_sizes_), prediction.attention
            )
        if self.rows_ is None:
            return prediction
        blend = NETWORK_SHARE * prediction.probabilities + (1 - NETWORK_SHARE) * self.rows_.infer(bags).probabilities
        return Prediction(blend, prediction.attention)
