"""Fitted trees as plain arrays."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax

from fewlabel.parts.base import Part

MOST_UNCOMPILED = 20_000  # rows x trees, which Python walks in less time than Numba takes to start


@dataclass(eq=False, repr=False)
class FrozenForest(Part):
    """What an `ExtraTreesClassifier` or a `RandomForestClassifier` predicts with: the nodes of all trees in a row."""

    roots: np.ndarray  # (n_trees,)
    children: np.ndarray  # (n_nodes, 2): left and right, which come after their parent. Those of a leaf do not.
    features: np.ndarray  # (n_nodes,): the column that a node tests, or a leaf's row in `shares`
    thresholds: np.ndarray  # (n_nodes,): the greatest value that goes left
    shares: np.ndarray  # (n_leaves, n_classes)

    @classmethod
    def of(cls, fitted: Any) -> Self:
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        sizes = [len(tree.feature) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.concatenate([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
        is_leaf = children[:, 0] < 0
        features = np.concatenate([tree.feature for tree in trees])
        return cls(
            roots=roots,
            children=np.where(is_leaf[:, None], -1, children + roots.repeat(sizes)[:, None]).astype(np.int32),
            features=np.where(is_leaf, is_leaf.cumsum() - 1, features).astype(np.int32),
            thresholds=np.concatenate([tree.threshold for tree in trees]),
            shares=np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees]),
        )

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.mean_of_leaves(np.asarray(X, dtype=np.float32))  # the precision in which the trees were grown

    def mean_of_leaves(self, X: np.ndarray) -> np.ndarray:
        walk = _compiled() if len(X) * len(self.roots) > MOST_UNCOMPILED else _mean_shares
        return walk(np.ascontiguousarray(X), self.roots, self.children, self.features, self.thresholds, self.shares)


@dataclass(eq=False, repr=False)
class FrozenBoosting(Part):
    """What a `HistGradientBoostingClassifier` predicts with. Two classes have one logit."""

    trees: FrozenForest  # whose shares are what each leaf adds to the logits
    baseline: np.ndarray

    @classmethod
    def of(cls, fitted: Any) -> Self:
        trees = [tree.nodes for of_a_round in fitted._predictors for tree in of_a_round]
        sizes, nodes, n_logits = list(map(len, trees)), np.concatenate(trees), fitted.n_trees_per_iteration_
        roots, is_leaf = np.cumsum([0, *sizes[:-1]]), nodes["is_leaf"].astype(bool)
        added = np.eye(n_logits)[np.arange(len(trees)).repeat(sizes) % n_logits] * nodes["value"][:, None]
        children = np.column_stack([nodes["left"], nodes["right"]]) + roots.repeat(sizes)[:, None]
        forest = FrozenForest(
            roots=roots,
            children=np.where(is_leaf[:, None], -1, children).astype(np.int32),
            features=np.where(is_leaf, is_leaf.cumsum() - 1, nodes["feature_idx"]).astype(np.int32),
            thresholds=nodes["num_threshold"].copy(),
            shares=added[is_leaf],
        )
        return cls(forest, fitted._baseline_prediction)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        logits = self.baseline + len(self.trees.roots) * self.trees.mean_of_leaves(np.asarray(X, dtype=float))
        return expit(np.hstack([-logits, logits])) if logits.shape[1] == 1 else softmax(logits, axis=1)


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
