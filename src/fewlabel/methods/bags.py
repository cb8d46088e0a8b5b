"""A multiple-instance learner as a method, on bags or on a table's rows as bags of one."""

import time
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.methods.base import Method, Prediction
from fewlabel.methods.rows import RowEncoder, bags_of_one
from fewlabel.outcomes.base import UNLABELED, Outcome
from fewlabel.preprocessing.encoding import TableEncoder


class BagLearning(Method):
    """Fit `learner`, after `prelabeler`, if given, has labelled the unlabelled bags as rows in `embedding`.

    Parameters
    ----------
    learner : estimator
        Has `fit(bags, y)` and `infer(bags)`. It is fitted as `learner_`.
    embedding : estimator, optional
        One that can `encode_instances` is also the learner's frozen encoder, and is kept as `embedding_`.
    prelabeler : estimator, optional
        A labeller of rows.
    """

    def __init__(
        self, learner: BaseEstimator, embedding: BaseEstimator | None = None, prelabeler: BaseEstimator | None = None
    ) -> None:
        self.learner = learner
        self.embedding = embedding
        self.prelabeler = prelabeler

    def check_data(self, examples: Examples, outcome: Outcome) -> None:
        images = isinstance(examples, Bags) and examples.are_images and not hasattr(self.embedding, "encode_instances")
        if hasattr(self.learner, "check_shape"):
            self.learner.check_shape(examples.instance_shape if images else (1,), outcome.n_outputs)  # type: ignore[union-attr]

    def stack_size(self, examples: Examples, n_labels: int, on_gpu: bool) -> int:
        if self.prelabeler is not None or hasattr(self.embedding, "encode_instances"):
            return 1
        if isinstance(examples, Table):  # only their shape is read
            examples = bags_of_one(np.broadcast_to(np.float32(0), examples.frame.shape))
        return self.learner.stack_size(examples, n_labels, on_gpu) if hasattr(self.learner, "stack_size") else 1

    def fit(self, examples: Examples, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        self.table_encoder_ = TableEncoder().fit(examples, y) if isinstance(examples, Table) else None
        self.embedding_ = None
        if self.embedding is not None and hasattr(self.embedding, "encode_instances"):
            self.embedding_ = self.copy_of(self.embedding).fit(self._bags(examples))
        pool = y == UNLABELED
        self.learner_ = self.copy_of(self.learner)
        if self.prelabeler is not None and pool.any():
            X = self.copy_of(RowEncoder(self.embedding)).fit_transform(examples, y)
            start = time.perf_counter()
            labels = self.transduction_ = np.where(pool, self.copy_of(self.prelabeler).fit(X, y).transduction_, y)
            self.labelling_seconds_ = time.perf_counter() - start
            self.learner_.fit(self._bags(examples), labels, inferred=pool & (labels != UNLABELED))
        else:
            self.learner_.fit(self._bags(examples), y)
        self.adopt(self.learner_)
        return self

    def infer(self, examples: Examples) -> Prediction:
        prediction = self.learner_.infer(self._bags(examples))
        return Prediction(prediction.probabilities) if isinstance(examples, Table) else prediction

    def reconstruct(self, instances: np.ndarray) -> np.ndarray | None:
        if hasattr(self.learner_, "reconstruct") and self.embedding_ is None:
            return self.learner_.reconstruct(instances)
        return None

    def _bags(self, examples: Examples) -> Bags:
        if isinstance(examples, Table):
            assert self.table_encoder_ is not None
            examples = bags_of_one(self.table_encoder_.transform(examples))
        return examples if self.embedding_ is None else self.embedding_.encode_instances(examples)
