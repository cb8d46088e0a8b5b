"""`auto` for the vectors of a pretrained encoder, in which a class is mostly one cloud of cases."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from fewlabel.checks import check_number
from fewlabel.methods.labeler import encode_labels
from fewlabel.outcomes.base import UNLABELED
from fewlabel.tabular.base import RowClassifier
from fewlabel.tabular.embedding_em import class_offsets, diffused, discriminant, likely_shares, principal_axes
from fewlabel.tabular.kernel_probe import BLOCK, KernelProbe

NAME_WEIGHTS = np.linspace(0, 6, 31)  # that are tried
LEAST_NAME_WEIGHT = 0.5  # for the note to say that the names count
LEAST_UNLABELLED = 20  # fewer show no shape
DIFFUSED_COLUMNS = 64


@dataclass(eq=False, repr=False)
class AutoEmbeddings(RowClassifier):
    """Blend a kernel probe of the labels with Gaussians that EM fits to all the rows.

    EM starts from the probe, and from a ridge regression on rows that were averaged with their neighbours. For texts,
    each class's name is one more hint, which counts as far as it agrees with the labels.

    Parameters
    ----------
    steps, axes, shrinkage
        EM takes so many steps on so many principal axes. The classes' one covariance is shrunk towards a sphere.
    neighbours : int
    label_share : float
        In EM, the labels together weigh at least this share of the rows.
    even_at : float
        The number of labels at which the probe and the Gaussians count equally.
    max_rows : int
        Of the unlabelled ones, that are used.
    use_names : bool
    random_state : int

    Attributes
    ----------
    probe_ : KernelProbe
    probe_weight_ : float
    linear_ : ndarray of shape (columns + 1, classes)
        The rest of a prediction's logits, from the Gaussians and the names, with the intercepts last.
    notes_ : list of str
    """

    steps: int = 8
    axes: int = 200
    shrinkage: float = 0.3
    neighbours: int = 10
    label_share: float = 0.25
    even_at: float = 100
    max_rows: int = 6000
    use_names: bool = True
    random_state: int = 0

    takes_name_vectors = True

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        for name in ("steps", "axes", "neighbours", "max_rows"):
            check_number(f"method.embeddings.{name}", getattr(self, name), 1, whole=True)
        for name in ("shrinkage", "label_share"):
            check_number(f"method.embeddings.{name}", getattr(self, name), 0.001, 1)
        check_number("method.embeddings.even_at", self.even_at, 1)

    def fit(self, X: ArrayLike, y: ArrayLike, name_vectors: np.ndarray | None = None) -> Self:
        """Fit on centred vectors. `name_vectors` has a row for the name of each class."""
        vectors = check_array(X, dtype=np.float32)
        self.n_features_in_ = vectors.shape[1]
        self.classes_, codes = encode_labels(np.asarray(y))
        pool = np.random.default_rng(self.random_state).permutation(np.flatnonzero(codes == UNLABELED))
        labelled = np.flatnonzero(codes != UNLABELED)
        rows, labels = normalize(vectors[np.r_[labelled, pool[: self.max_rows]]], copy=False), codes[labelled]
        self.notes_: list[str] = []
        names = np.zeros((self.n_features_in_ + 1, len(self.classes_)), dtype=np.float32)
        if self.use_names and name_vectors is not None:
            names = self._fit_names(rows, labels, name_vectors)
        self.probe_ = KernelProbe().fit(rows[: len(labels)], labels)
        # The names fade as the labels grow. The probe's scores have a spread of 1, and are doubled to make logits.
        self.probe_weight_, self.linear_ = 2.0, names * 2.5 / (1 + len(labels) / len(self.classes_) / 8)
        if len(pool) >= LEAST_UNLABELLED:
            share = 1 / (1 + len(labels) / self.even_at)
            self.probe_weight_ *= 1 - share
            self.linear_ = (1 - share) * self.linear_ + share * self._fit_gaussians(rows, labels, names)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each row's probabilities, for classes that are equally common."""
        check_is_fitted(self)
        vectors = check_array(X, dtype=np.float32)
        return np.concatenate(list(map(self._probabilities, np.array_split(vectors, len(vectors) // BLOCK + 1))))

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        rows = normalize(X)
        logits = self.probe_weight_ * self.probe_.scores(rows) + _applied(self.linear_, rows)
        logits[~X.any(axis=1)] = 0  # an empty text
        return softmax(logits.astype(np.float64), axis=1)

    def _fit_names(self, rows: np.ndarray, labels: np.ndarray, name_vectors: np.ndarray) -> np.ndarray:
        """Return the linear function that scores a row's likeness to each name, weighed by the labels' evidence."""
        slopes = normalize(name_vectors - name_vectors.mean(axis=0)).T
        likeness = rows @ slopes
        linear = np.vstack([slopes, -likeness.mean(axis=0)]) / likeness.std(axis=0).clip(1e-6)
        linear -= linear.mean(axis=1, keepdims=True)
        linear /= max(_applied(linear, rows).std(), 1e-6)
        scores, balance = _applied(linear, rows[: len(labels)]), compute_sample_weight("balanced", labels)
        own = np.arange(len(labels)), labels
        evidence = np.array([balance @ log_softmax(weight * scores, axis=1)[own] for weight in NAME_WEIGHTS])
        prior = softmax(-((NAME_WEIGHTS - 1) ** 2) / 2)
        prior[0] += 1  # names are as likely as not to mean nothing
        weight = float(softmax(evidence + np.log(prior)) @ NAME_WEIGHTS)
        if weight >= LEAST_NAME_WEIGHT:
            self.notes_.append("auto also used the classes' names, which agree with the labelled texts.")
        return (weight * linear).astype(np.float32)

    def _fit_gaussians(self, rows: np.ndarray, labels: np.ndarray, names: np.ndarray) -> np.ndarray:
        """Return the log likelihood of each class, as a linear function. The labelled rows come first."""
        n_labels, n_classes = len(labels), len(self.classes_)
        centre = rows.mean(axis=0)
        axes = principal_axes(rows - centre, self.axes)
        X = (rows - centre) @ axes
        of_names, shares = _applied(names, rows), likely_shares(np.bincount(labels))
        logits = self._first_logits(rows, X, labels) + 1.5 * of_names + np.log(shares)

        weights = np.ones(len(X), dtype=np.float32)
        weights[:n_labels] = max(1, self.label_share * len(X) / n_labels)
        moments = (X * weights[:, None]).T @ X
        # Of many classes, one may swallow its neighbours unless the shares are held. Two find their own shares, which
        # those of a few labels would only distort.
        strength = 1 - 2 / n_classes
        for _ in range(self.steps):
            members = softmax(logits, axis=1).astype(np.float32)
            members[:n_labels] = np.eye(n_classes)[labels]
            linear = discriminant(X, members * weights[:, None], moments, self.shrinkage)
            logits = _applied(linear, X) + 0.3 * of_names + np.log(shares)
            offsets = class_offsets(logits, shares, strength)
            logits += offsets
        found = softmax(logits, axis=1).mean(axis=0).clip(1 / len(X))
        slopes = axes @ linear[:-1]
        intercepts = linear[-1] - centre @ slopes + offsets + np.log(shares / found)
        return (np.vstack([slopes, intercepts]) + 0.3 * names).astype(np.float32)

    def _first_logits(self, rows: np.ndarray, X: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the mean of the probe's scores and those of a ridge regression on the diffused rows."""
        n_classes = len(self.classes_)
        scores = _standardised(self.probe_.scores(rows))
        if len(labels) <= self.max_rows:  # beyond that, the graph would cost much and add nothing
            smooth = diffused(X, self.neighbours, max(DIFFUSED_COLUMNS, 2 * n_classes))
            targets, balance = np.eye(n_classes)[labels] - 1 / n_classes, compute_sample_weight("balanced", labels)
            ridge = Ridge(fit_intercept=False).fit(smooth[: len(labels)], targets, balance)
            scores += _standardised(ridge.predict(smooth))
        return 2 * _standardised(scores)


def _applied(linear: np.ndarray, X: np.ndarray) -> np.ndarray:
    return X @ linear[:-1] + linear[-1]


def _standardised(scores: np.ndarray) -> np.ndarray:
    centred = scores - scores.mean(axis=1, keepdims=True)
    return centred / max(centred.std(), 1e-9)
