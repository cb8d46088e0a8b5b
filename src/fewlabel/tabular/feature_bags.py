"""What `auto` learns from bags of features."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from fewlabel.checks import check_number
from fewlabel.data.examples import Bags
from fewlabel.methods.base import Prediction
from fewlabel.methods.instance_scores import InstanceShares
from fewlabel.outcomes.base import UNLABELED
from fewlabel.parts.base import Part
from fewlabel.preprocessing.encoding import Standardiser
from fewlabel.tabular.auto import usual_views
from fewlabel.tabular.kernels import PlainView
from fewlabel.tabular.process_blend import ProcessBlend

BLOCK_INSTANCES = 2000  # that are summarised at once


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
class ShapedProcesses(Part):
    """The first stage of `auto` for tables: Gaussian processes, most of whose kernels the unlabelled rows shape."""

    random_state: int = 0

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit on all the rows. -1 in `y` is unlabelled."""
        self.blend_ = ProcessBlend(usual_views(y.max() + 1), random_state=self.random_state).fit(X, y)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the probabilities, as (rows, classes)."""
        return self.blend_.predict_proba(X)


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
        """Return the weighted mean of the members' probabilities.

        An instance's attention is in proportion to the probability that the same blend gives it as a bag of one: that
        of the positive class if there are two, and otherwise that of its bag's class.
        """
        bags = bags.mapped(self.prototypes_.cleaner_.transform)
        probabilities = self._blend(self._summaries(bags), self.trees_.predict_proba(bags))
        shown = probabilities.argmax(axis=1) if probabilities.shape[1] > 2 else np.ones(len(bags), dtype=int)

        def score(X: np.ndarray, owners: np.ndarray) -> np.ndarray:
            summaries = [X.astype(float), np.hstack([X, X], dtype=float), self.prototypes_.cosines_of_each(X)]
            return self._blend(summaries, self.trees_.trees_.predict_proba(X))[np.arange(len(X)), shown[owners]]

        return Prediction(probabilities, InstanceShares(bags, score))

    def _blend(self, summaries: list[np.ndarray], of_trees: np.ndarray) -> np.ndarray:
        of_rows = self.rows_.predict_proba(self.means_scaler_.transform(summaries[0]))
        inputs = zip(self.processes_, self._scaled(*summaries), strict=True)
        others = [process.predict_proba(rows) for process, rows in inputs] + [of_trees]
        return self.rows_share * of_rows + (1 - self.rows_share) * np.mean(others, axis=0)

    def _summaries(self, bags: Bags) -> list[np.ndarray]:
        """Return the bags' means, their features' extremes, and their cosine to each prototype."""
        each = []
        for block in filter(len, map(bags.take, bags.blocks(BLOCK_INSTANCES))):
            X, starts = np.concatenate(list(block)), block.sizes.cumsum() - block.sizes
            means = np.add.reduceat(X, starts, dtype=float) / block.sizes[:, None]
            extremes = np.hstack([np.minimum.reduceat(X, starts), np.maximum.reduceat(X, starts)])
            each.append((means, extremes, np.maximum.reduceat(self.prototypes_.cosines_of_each(X), starts)))
        return [np.concatenate(rows, dtype=float) for rows in zip(*each, strict=True)]

    def _scaled(self, means: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
        """The means keep their own scales, which carry meaning in word counts and learnt features."""
        scaled = (scaler.transform(rows) for scaler, rows in zip(self.scalers_, others, strict=True))
        return [self.means_scaler_.clipped(means), *scaled]
