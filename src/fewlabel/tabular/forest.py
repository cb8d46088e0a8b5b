"""Fitted trees as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from fewlabel.parts.base import Part
from fewlabel.tabular.logits import from_logits

MOST_UNCOMPILED = 20_000  # rows x trees, which Python walks in less time than Numba takes to start


class Tree(NamedTuple):
    """One fitted tree. Each array has an entry for each node, and the root is first."""

    left: np.ndarray  # the position of the left child, which is 0 or less for a leaf
    right: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray  # (n_nodes, n_outputs)


@dataclass(eq=False, repr=False)
class FrozenForest(Part):
    """What scikit-learn's extra trees and random forests predict with: the nodes of all trees in a row."""

    roots: np.ndarray  # (n_trees,)
    children: np.ndarray  # (n_nodes, 2): left and right, which come after their parent. Those of a leaf do not.
    features: np.ndarray  # (n_nodes,): the column that a node tests, or a leaf's row in `shares`
    thresholds: np.ndarray  # (n_nodes,): the greatest value that goes left
    shares: np.ndarray  # (n_leaves, n_classes)

    @classmethod
    def of(cls, fitted: Any) -> "FrozenForest":
        """Copy the trees of a fitted forest."""
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        return flatten_trees(
            [Tree(one.children_left, one.children_right, one.feature, one.threshold, one.value[:, 0]) for one in trees]
        )

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the trees' mean probabilities, as (rows, classes)."""
        return self.mean_of_leaves(np.asarray(X, dtype=np.float32))  # the precision in which the trees were grown

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the mean value of regression trees."""
        return self.predict_proba(X)[:, 0]

    def mean_of_leaves(self, X: np.ndarray) -> np.ndarray:
        """Return for each row the mean of `shares` over the leaves that it reaches, one in each tree."""
        walk = _compiled() if len(X) * len(self.roots) > MOST_UNCOMPILED else _mean_shares
        return walk(np.ascontiguousarray(X), self.roots, self.children, self.features, self.thresholds, self.shares)


@dataclass(eq=False, repr=False)
class FrozenBoosting(Part):
    """What scikit-learn's histogram boosters predict with. Two classes have one logit, as a regressor has one value."""

    trees: FrozenForest  # whose shares are what each leaf adds to the logits
    baseline: np.ndarray  # the logits before any tree
    has_log_link: bool = False

    @classmethod
    def of(cls, fitted: Any) -> Self:
        """Copy the trees of a fitted booster, which scikit-learn keeps only in private attributes."""
        trees = []
        for of_a_round in fitted._predictors:
            for tree, own_logit in zip(of_a_round, np.eye(len(of_a_round)), strict=True):
                nodes = tree.nodes
                added = np.outer(nodes["value"], own_logit)
                trees.append(Tree(nodes["left"], nodes["right"], nodes["feature_idx"], nodes["num_threshold"], added))
        return cls(
            flatten_trees(trees), fitted._baseline_prediction, getattr(fitted, "loss", None) in ("poisson", "gamma")
        )

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the probabilities that the sum of the trees gives, as (rows, classes)."""
        return from_logits(self._sums(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return a regressor's values."""
        return np.exp(self._sums(X)[:, 0]) if self.has_log_link else self._sums(X)[:, 0]

    def _sums(self, X: np.ndarray) -> np.ndarray:
        return self.baseline + len(self.trees.roots) * self.trees.mean_of_leaves(np.asarray(X, dtype=float))


def flatten_trees(trees: Sequence[Tree]) -> FrozenForest:
    """Join trees into one forest, whose nodes are numbered through all of them."""
    left, right, features, thresholds, values = (np.concatenate(arrays) for arrays in zip(*trees, strict=True))
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    is_leaf = left <= 0
    children = np.column_stack([left, right]) + roots.repeat(sizes)[:, None]
    return FrozenForest(
        roots=roots,
        children=np.where(is_leaf[:, None], -1, children).astype(np.int32),
        features=np.where(is_leaf, is_leaf.cumsum() - 1, features).astype(np.int32),
        thresholds=thresholds,
        shares=values[is_leaf],
    )


@cache
def _compiled() -> Any:
    from numba import njit

    return njit(cache=True, nogil=True, boundscheck=True)(_mean_shares)  # the arrays come from a file


def _mean_shares(
    X: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    total = np.zeros((len(X), shares.shape[1]))
    for root in roots:
        for row in range(len(X)):
            node = root
            while children[node, 0] > node:
                if X[row, features[node]] <= thresholds[node]:
                    node = children[node, 0]
                else:
                    node = max(children[node, 1], node + 1)  # so that no file can make this loop for ever
            leaf = features[node]
            for code in range(shares.shape[1]):
                total[row, code] += shares[leaf, code]
    return total / len(roots)
