"""What `auto` learns from bags of features without a network."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from fewlabel.checks import check_number
from fewlabel.data.examples import Bags
from fewlabel.methods.base import Prediction
from fewlabel.outcomes.base import UNLABELED
from fewlabel.parts.base import Part
from fewlabel.preprocessing.encoding import Standardiser
from fewlabel.tabular.kernels import PlainView
from fewlabel.tabular.process_blend import ProcessBlend


@dataclass(eq=False, repr=False)
class InstanceTrees(Part):
    """Trees that take each instance to have its bag's class. A bag's probabilities are the mean of its instances'.

    Every class counts equally, and so does every bag within a class.
    """

    sample: int = 3000  # about how many instances they are grown on
    leaf_size: int = 5
    random_state: int = 0

    def fit(self, bags: Bags, y: np.ndarray) -> Self:
        """Grow the trees on a sample of the instances. Every bag must be labelled."""
        drawn = bags.drawn(self.sample, np.random.default_rng(self.random_state))
        sizes = np.array([len(instances) for instances in drawn])
        trees = ExtraTreesClassifier(min_samples_leaf=self.leaf_size, random_state=self.random_state)
        weights = 1 / sizes / np.bincount(y)[y]
        self.trees_ = trees.fit(np.vstack(drawn), y.repeat(sizes), weights.repeat(sizes))
        return self

    def predict_proba(self, bags: Bags) -> np.ndarray:
        """Return each bag's probabilities, as (bags, classes)."""
        blocks = [bags.take(block) for block in bags.blocks(self.sample)]
        return np.vstack([self._pooled(block) for block in blocks if len(block)])

    def _pooled(self, bags: Bags) -> np.ndarray:
        of_instances = self.trees_.predict_proba(np.vstack(list(bags)))
        return np.add.reduceat(of_instances, bags.sizes.cumsum() - bags.sizes) / bags.sizes[:, None]


@dataclass(eq=False, repr=False)
class FeatureBlend(Part):
    """Average learners that each see a bag in another way, since few labels cannot tell which way suits a task.

    Parameters
    ----------
    rows : estimator
        A semi-supervised classifier of the standardised means of all bags.
    prototypes : PrototypeEmbedding
        Fitted on all bags. Its cleaner serves every member.
    trees : InstanceTrees
    rows_share : float
        The others share the rest equally: the trees, and a Gaussian process on each of the labelled bags' `_summaries`.
    """

    rows: Any
    prototypes: Any
    trees: Any
    rows_share: float = 0.1
    random_state: int = 0

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        check_number("method.features.rows_share", self.rows_share, 0, 1)

    def fit(self, bags: Bags, y: np.ndarray) -> Self:
        """Fit the prototypes and `rows` on all the bags, and the other members on the labelled ones."""
        self.prototypes_ = self.copy_of(self.prototypes).fit(bags)
        bags = bags.mapped(self.prototypes_.cleaner_.transform)
        self.means_scaler_ = Standardiser(clip=True)
        means = np.stack([bag.mean(axis=0, dtype=np.float64) for bag in bags])
        self.rows_ = self.copy_of(self.rows).fit(self.means_scaler_.fit_transform(means), y)

        known = np.flatnonzero(y != UNLABELED)
        labelled, labels = bags.take(known), y[known]
        means, *others = self._summaries(labelled)
        self.scalers_ = [Standardiser(clip=True).fit(rows) for rows in others]
        process = ProcessBlend({"features": PlainView()}, random_state=self.random_state)
        self.processes_ = [self.copy_of(process).fit(rows, labels) for rows in self._scaled(means, *others)]
        self.trees_ = self.copy_of(self.trees).fit(labelled, labels)
        return self

    def infer(self, bags: Bags) -> Prediction:
        """Return the weighted mean of the members' probabilities. There is no attention."""
        bags = bags.mapped(self.prototypes_.cleaner_.transform)
        summaries = self._summaries(bags)
        of_rows = self.rows_.predict_proba(self.means_scaler_.transform(summaries[0]))
        inputs = zip(self.processes_, self._scaled(*summaries), strict=True)
        others = [process.predict_proba(rows) for process, rows in inputs] + [self.trees_.predict_proba(bags)]
        return Prediction(self.rows_share * of_rows + (1 - self.rows_share) * np.mean(others, axis=0))

    def _summaries(self, bags: Bags) -> list[np.ndarray]:
        """Return the bags' means, their features' extremes, and their cosine to each prototype."""
        each = [
            (bag.mean(axis=0, dtype=float), np.r_[bag.min(axis=0), bag.max(axis=0)], self.prototypes_.cosines(bag))
            for bag in bags
        ]
        return [np.array(rows, dtype=np.float64) for rows in zip(*each, strict=True)]

    def _scaled(self, means: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
        """The means keep their own scales, which carry meaning in word counts and learnt features."""
        scaled = (scaler.transform(rows) for scaler, rows in zip(self.scalers_, others, strict=True))
        return [self.means_scaler_.clipped(means), *scaled]
