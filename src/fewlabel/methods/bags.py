"""A multiple-instance learner as a method, on bags or on a table's rows as bags of one."""

import time
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.methods.base import Method, Prediction
from fewlabel.methods.rows import RowEncoder, bags_of_one
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.kinds import OUTCOMES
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

    outcomes = tuple(OUTCOMES)

    def __init__(
        self, learner: BaseEstimator, embedding: BaseEstimator | None = None, prelabeler: BaseEstimator | None = None
    ) -> None:
        self.learner = learner
        self.embedding = embedding
        self.prelabeler = prelabeler

    def check_data(self, examples: Examples, outcome: Outcome) -> None:
        """Have the learner check the instances that it would get. For features, any width will do."""
        if not hasattr(self.learner, "check_shape"):
            return
        if isinstance(examples, Bags) and examples.are_images and not self._encodes_instances():
            self.learner.check_shape(examples.instance_shape, outcome)
        else:
            self.learner.check_shape((1,), outcome)

    def stack_size(self, examples: Examples, n_labels: int, card_bytes: int) -> int:
        """Return the learner's answer, or 1 if a prelabeler or a frozen encoder comes before it."""
        if self.prelabeler is not None or self._encodes_instances() or not hasattr(self.learner, "stack_size"):
            return 1
        if isinstance(examples, Table):  # only their shape is read
            examples = bags_of_one(np.broadcast_to(np.float32(0), examples.frame.shape))
        return self.learner.stack_size(examples, n_labels, card_bytes)

    def fit(self, examples: Examples, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Fit the encoders, have the prelabeler fill in labels if there is one, and fit the learner."""
        bags = self._fit_encoders(examples, y)
        outcome = self.context.outcome_of(y)
        pool = ~outcome.known(y)
        self.learner_ = self.copy_of(self.learner, self._bags)
        if self.prelabeler is not None and pool.any():
            X = self.copy_of(RowEncoder(self.embedding)).fit_transform(examples, y)
            start = time.perf_counter()
            self.transduction_ = np.where(pool, self.copy_of(self.prelabeler).fit(X, y).transduction_, y)
            self.labelling_seconds_ = time.perf_counter() - start
            self.learner_.fit(bags, self.transduction_, inferred=pool & outcome.known(self.transduction_))
        else:
            self.learner_.fit(bags, y)
        self.adopt(self.learner_)
        return self

    def prepare_training(self, examples: Examples, y: np.ndarray, groups: np.ndarray | None = None) -> Any:
        """Fit the encoders, and return the learner's training."""
        self.learner_ = self.copy_of(self.learner)
        return self.learner_.prepare_training(self._fit_encoders(examples, y), y)

    def finish_training(self, training: Any) -> Self:
        """Have the learner keep what was trained."""
        self.adopt(self.learner_.finish_training(training))
        return self

    def infer(self, examples: Examples) -> Prediction:
        """Return the learner's prediction. Rows and whole images are one instance each, and get no attention."""
        prediction = self.learner_.infer(self._bags(examples))
        return prediction if examples.kind == "bags" else Prediction(prediction.values)

    def reconstruct(self, instances: np.ndarray) -> np.ndarray | None:
        """Return the learner's redrawn images, if it was given images and has a decoder."""
        if hasattr(self.learner_, "reconstruct") and self.embedding_ is None:
            return self.learner_.reconstruct(instances)
        return None

    def _encodes_instances(self) -> bool:
        return hasattr(self.embedding, "encode_instances")

    def _fit_encoders(self, examples: Examples, y: np.ndarray) -> Bags:
        """Fit what turns the examples into the learner's bags, and return those."""
        self.table_encoder_ = None
        if isinstance(examples, Table) and not examples.texts:
            self.table_encoder_ = TableEncoder().fit(examples, y)
        self.embedding_: Any = None
        if self.embedding is not None and self._encodes_instances():
            given = examples if self.table_encoder_ is None else self._bags(examples)
            self.embedding_ = self.copy_of(self.embedding).fit(given)
        return self._bags(examples)

    def _bags(self, examples: Examples) -> Bags:
        if isinstance(examples, Table) and self.table_encoder_ is not None:
            examples = bags_of_one(self.table_encoder_.transform(examples))
        bags = examples if self.embedding_ is None else self.embedding_.encode_instances(examples)
        assert isinstance(bags, Bags)
        return bags
