"""`embedding=prototypes`: a bag's row says which kinds of instance it holds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from fewlabel.checks import check_number
from fewlabel.data.examples import Bags
from fewlabel.outcomes.kinds import OUTCOMES
from fewlabel.parts.base import Part
from fewlabel.preprocessing.encoding import InstanceCleaner, Standardiser

INSTANCES_PER_PROTOTYPE = 4  # at least
MAX_AXES = 256
FLOOR = 0.01  # added to each axis's variance, relative to the mean one


@dataclass(eq=False, repr=False)
class PrototypeEmbedding(TransformerMixin, Part):
    """A bag's row is its greatest cosine to each k-means centre of the training instances, and then its mean.

    Parameters
    ----------
    prototypes : int
        The number of centres, or fewer if there are few instances.
    whitening : float
        The standardised instances' principal axes are divided by this power of their variance: 0.5 whitens fully.
    sample : int
        About how many instances the centres are fitted on. Each bag gives as many as the others, if it has them.
    random_state : int

    Attributes
    ----------
    cleaner_ : InstanceCleaner or None
        None for images.
    scaler_ : Standardiser
    axes_ : ndarray of shape (features, axes)
    prototypes_ : ndarray of shape (prototypes, axes)
        Of unit length.
    """

    outcomes = tuple(OUTCOMES)  # it sees no label

    prototypes: int = 256
    whitening: float = 0.25
    sample: int = 10_000
    random_state: int = 0

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        check_number("embedding.prototypes", self.prototypes, 1, whole=True)
        check_number("embedding.whitening", self.whitening, 0, 0.5)
        check_number("embedding.sample", self.sample, 2, whole=True)

    def fit(self, bags: Bags, y: None = None) -> Self:
        """Whiten a sample of the instances, and cluster their directions."""
        self.cleaner_ = None if bags.are_images else InstanceCleaner().fit(bags)
        instances = self._drawn(bags)
        self.scaler_ = Standardiser().fit(instances)
        with np.errstate(invalid="ignore"):  # constant instances have no variance to share out
            pca = PCA(min(MAX_AXES, *instances.shape), random_state=self.random_state)
            variances = pca.fit(self.scaler_.transform(instances)).explained_variance_
        self.axes_ = pca.components_.T * (variances / (variances.mean() or 1) + FLOOR) ** -self.whitening
        n_centres = int(np.clip(len(instances) // INSTANCES_PER_PROTOTYPE, 1, self.prototypes))
        means = MiniBatchKMeans(n_centres, init="random", n_init=1, max_iter=10, random_state=self.random_state)
        self.prototypes_ = normalize(means.fit(self._directions(instances)).cluster_centers_)
        return self

    def transform(self, bags: Bags) -> np.ndarray:
        """Return a row for each bag, of shape (bags, prototypes + features)."""
        return np.stack([self._row(self._as_rows(bag)) for bag in bags])

    def cosines_of_each(self, instances: np.ndarray) -> np.ndarray:
        """Return each cleaned instance's cosine to each prototype."""
        return self._directions(instances) @ self.prototypes_.T

    def _drawn(self, bags: Bags) -> np.ndarray:
        rng = np.random.default_rng(self.random_state)
        chosen = bags.take(np.sort(rng.permutation(len(bags))[: self.sample]))
        return np.vstack([self._as_rows(instances) for instances in chosen.drawn(self.sample, rng)])

    def _as_rows(self, instances: np.ndarray) -> np.ndarray:
        cleaned = instances if self.cleaner_ is None else self.cleaner_.transform(instances)
        return cleaned.reshape(len(cleaned), -1).astype(np.float64)

    def _directions(self, instances: np.ndarray) -> np.ndarray:
        return normalize(self.scaler_.transform(instances) @ self.axes_)

    def _row(self, instances: np.ndarray) -> np.ndarray:
        return np.concatenate([self.cosines_of_each(instances).max(axis=0), instances.mean(axis=0)])
