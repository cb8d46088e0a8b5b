"""Any scikit-learn estimator as a method, on rows or on embedded bags."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from fewlabel.core.hashing import digest
from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.methods.base import Method, Prediction
from fewlabel.methods.continuous import Regression
from fewlabel.outcomes.kinds import OUTCOMES
from fewlabel.parts.base import FrozenEmbedding, Part
from fewlabel.preprocessing.encoding import InstanceCleaner, Standardiser, TableEncoder
from fewlabel.preprocessing.vectors import VectorScaler


def bags_of_one(X: np.ndarray) -> Bags:
    """Make each row a bag of one instance, so that a learner or an embedding of bags can take a table."""
    return Bags.from_packed(X, np.ones(len(X), dtype=int))


class MeanEmbedding(TransformerMixin, Part):
    """A bag's row is the mean of its instances, which `cleaner_` clips. Images need none."""

    outcomes = tuple(OUTCOMES)

    def fit(self, bags: Bags, y: None = None) -> Self:
        """Learn the range to which features are clipped."""
        self.cleaner_ = None if bags.are_images else InstanceCleaner().fit(bags)
        return self

    def transform(self, bags: Bags) -> np.ndarray:
        """Return each bag's mean instance, flattened."""
        cleaner = getattr(self, "cleaner_", None)  # unfitted, it takes plain means
        cleaned = bags if cleaner is None else map(cleaner.transform, bags)
        return np.stack([bag.mean(axis=0, dtype=np.float64).ravel() for bag in cleaned])


class RowEncoder(TransformerMixin, Part):
    """Map examples to standardised rows. Bags go through `embedding`, and so do a table's rows if it is given."""

    def __init__(self, embedding: BaseEstimator | None = None) -> None:
        self.embedding = embedding

    def fit_transform(self, examples: Examples, y: np.ndarray | None = None) -> np.ndarray:
        """Learn the encoding and the scale from these examples, and return their rows."""
        self.table_encoder_ = None
        self.embedding_: Any = None
        if examples.content == "table":
            assert isinstance(examples, Table)
            self.table_encoder_ = TableEncoder().fit(examples, y)
            X = self.table_encoder_.transform(examples)
            if self.embedding is None:
                return X
            examples = bags_of_one(X)
        self.embedding_ = MeanEmbedding() if self.embedding is None else self.copy_of(self.embedding)
        are_vectors = isinstance(self.embedding, FrozenEmbedding) and examples.content != "bags"
        self.scaler_: Standardiser | VectorScaler = VectorScaler() if are_vectors else Standardiser(clip=True)
        return self.scaler_.fit_transform(self.embedding_.fit(examples).transform(examples))

    def transform(self, examples: Examples) -> np.ndarray:
        """Return the rows of new examples, encoded and scaled as the training ones were."""
        if isinstance(examples, Table) and self.table_encoder_ is not None:
            X = self.table_encoder_.transform(examples)
            if self.embedding_ is None:
                return X
            examples = bags_of_one(X)
        assert self.embedding_ is not None
        return self.scaler_.transform(self.embedding_.transform(examples))


class RowLearning(Method):
    """Fit a semi-supervised scikit-learn classifier, which takes UNLABELED in `y`, or else a `Regression`.

    Parameters
    ----------
    learner : estimator
        Fitted on standardised rows, as `learner_`.
    embedding : estimator, optional
        Turns a bag into a row, by default its mean. It is fitted inside `encoder_`.
    """

    outcomes = tuple(OUTCOMES)

    def __init__(self, learner: BaseEstimator, embedding: BaseEstimator | None = None) -> None:
        self.learner = learner
        self.embedding = embedding

    def fit(self, examples: Examples, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Encode the examples and fit the learner. The cells of a fold share the encoding of a table."""
        encoder = self.copy_of(RowEncoder(self.embedding))
        shared = self.context.shared
        if shared and self.embedding is None and isinstance(examples, Table):
            key = digest(_quick_digest(examples), y)
            (encoder, X), _ = shared.once(key, lambda: (encoder, encoder.fit_transform(examples, y)))
            X = X.copy()  # which a user's learner may change
        else:
            X = encoder.fit_transform(examples, y)
        self.encoder_ = encoder
        self.learner_ = self.copy_of(self.learner, encoder.transform).fit(X, y, **self._name_vectors(examples, y))
        self.adopt(self.learner_)
        return self

    def infer(self, examples: Examples) -> Prediction:
        """Return the learner's predictions for the encoded examples."""
        predict = self.learner_.predictions if isinstance(self.learner_, Regression) else self.learner_.predict_proba
        return Prediction(predict(self.encoder_.transform(examples)))

    def _name_vectors(self, examples: Examples, y: np.ndarray) -> dict[str, np.ndarray]:
        """Return the classes' names as rows, for a learner that takes them beside texts. Codes say nothing."""
        names, encoder = self.context.outcome_of(y).stratum_names, self.encoder_
        are_words = all(sum(map(str.isalpha, name)) > 1 for name in names)
        if not (are_words and examples.content == "text" and getattr(self.learner, "takes_name_vectors", False)):
            return {}
        assert encoder.embedding_ is not None
        return {"name_vectors": encoder.scaler_.transform(encoder.embedding_.name_vectors(examples, names))}


def _quick_digest(table: Table) -> str:
    """A table's own digest goes column by column, which a wide one would feel in every fold."""
    numbers = table.frame.select_dtypes("number")
    texts = table.frame.select_dtypes(exclude="number")
    return digest(list(numbers.columns), numbers.to_numpy(), Table(texts).digest() if texts.shape[1] else "")
