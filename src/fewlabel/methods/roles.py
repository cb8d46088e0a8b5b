"""Telling what kind of method a user's estimator is, where no config says so."""

import warnings

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline

from fewlabel.core.errors import InputError
from fewlabel.data.dataset import Source
from fewlabel.methods.rows import RowEncoder
from fewlabel.outcomes.base import UNLABELED
from fewlabel.parts.base import estimators_in
from fewlabel.parts.catalogue import name_of

TRIAL_ROWS = 60
TRIAL_WIDTH = 20  # where the data are not known
BUILT_IN_CLASSIFIERS = ("softmax_svm", "mlp")


def role_and_use(estimator: BaseEstimator, source: Source | None) -> dict[str, str]:
    """Return the `role` and `unlabelled` that a config would give: the estimator's attributes, or else inferred."""
    role = getattr(estimator, "role", None) or _inferred_role(estimator, source)
    is_supervised = role == "classifier" or (role == "bags" and _is_built_in_supervised(estimator))
    return {"role": role, "unlabelled": getattr(estimator, "unlabelled", "ignored" if is_supervised else "used")}


def _inferred_role(estimator: BaseEstimator, source: Source | None) -> str:
    if hasattr(estimator, "infer"):
        return "bags"
    if source is not None and not source.outcome.is_discrete:
        return "classifier"
    if hasattr(estimator, "predict_proba"):
        return "rows" if _takes_unlabelled_rows(estimator, source) else "classifier"
    if isinstance(estimator, ClassifierMixin):
        return "classifier"
    if type(estimator).__module__.startswith("sklearn."):
        raise InputError(
            f"{type(estimator).__name__} has neither predict_proba nor transduction_, so it is no method. A "
            "labeller needs no Pipeline to scale its rows."
        )
    return "labeler"


def _is_built_in_supervised(learner: BaseEstimator) -> bool:
    if name_of(type(learner)) is None:
        return False
    return hasattr(learner, "uses_unlabelled") and not learner.uses_unlabelled()


def _takes_unlabelled_rows(estimator: BaseEstimator, source: Source | None) -> bool:
    """Tell whether it reads -1 as no label. A plain classifier would learn -1 as a class."""
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if name_of(type(last)):
        return _is_known_semi_supervised(last)
    if not type(last).__module__.startswith("sklearn."):
        return _passes_trial_fit(estimator, source)
    semi_supervised = [one for one in estimators_in(last) if _is_known_semi_supervised(one)]
    if semi_supervised and semi_supervised[0] is not last:
        raise InputError(
            f"{type(last).__name__} would take unlabelled rows for a class, so it cannot hold "
            f"{type(semi_supervised[0]).__name__}. Give that by itself, once for each setting to compare."
        )
    return bool(semi_supervised)


def _is_known_semi_supervised(estimator: BaseEstimator) -> bool:
    name = name_of(type(estimator))
    return name not in (None, *BUILT_IN_CLASSIFIERS) or type(estimator).__module__.startswith("sklearn.semi_supervised")


def _passes_trial_fit(estimator: BaseEstimator, source: Source | None) -> bool:
    """Fit it on noise with two classes and some unlabelled rows, and see whether it finds two classes or three."""
    width = TRIAL_WIDTH
    if source is not None and source.content in ("table", "bags"):  # an encoder's width is not known here
        examples = source.whole().examples
        width = RowEncoder().fit_transform(examples.take(np.arange(len(examples))[:1000])).shape[1]
    y = np.resize([0, 1, UNLABELED], TRIAL_ROWS)
    X = np.random.default_rng(0).normal(size=(TRIAL_ROWS, width)) + y[:, None]
    try:
        return _count_classes(estimator, X, y) == 2
    except Exception as refusal:  # a classifier may refuse -1, but then it takes the labelled rows alone
        try:
            _count_classes(estimator, X[y != UNLABELED], y[y != UNLABELED])
        except Exception:
            raise InputError(
                f"Cannot tell whether {type(estimator).__name__} learns from unlabelled rows, since a trial fit raised "
                f"{refusal!r}. Give its class the attribute role = 'rows' if it does, or role = 'classifier' if not."
            ) from refusal
    return False


def _count_classes(estimator: BaseEstimator, X: np.ndarray, y: np.ndarray) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return clone(estimator).fit(X, y).predict_proba(X).shape[1]
