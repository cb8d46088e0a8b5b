"""Estimators that are given as Python objects, in place of a config's name."""

import inspect
import re
import warnings
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline

from fewlabel.config.compose import Job
from fewlabel.config.nodes import OBJECT, RESERVED, Settings
from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.data.dataset import Source
from fewlabel.methods.rows import RowEncoder
from fewlabel.outcomes.base import UNLABELED
from fewlabel.parts.base import estimators_in
from fewlabel.parts.catalogue import name_of

ESTIMATOR_GROUPS = ("method", "classifier", "embedding", "prelabel")
MAX_SHOWN = 60  # characters of an argument in a cell's name
TRIAL_ROWS = 60
BUILT_IN_CLASSIFIERS = ("softmax_svm", "mlp")


def with_object(job: Job, group: str, name: str, value: object) -> Job:
    """Return the job with a dataset or an estimator in place of that group's config. The dataset comes first."""
    node: Settings = {OBJECT: value}
    if group != "dataset" and not isinstance(value, BaseEstimator):
        made = f" Give an instance, as in {value.__name__}()." if isinstance(value, type) else ""
        raise InputError(f"A {group} must be a config's name or an instance of a scikit-learn BaseEstimator.{made}")
    if group in ("method", "prelabel"):
        node |= _role(value, job.settings["dataset"].get(OBJECT)) | _typed_use(job, group)
    return replace(job, settings=job.settings | {group: node}, choices=job.choices | {group: name})


def _typed_use(job: Job, group: str) -> Settings:
    return {key: value for key, value in job.typed.get(group, {}).items() if key in RESERVED[group]}


def printed_name(job: Job, group: str) -> str:
    """Return the name of the job's config or estimator. One that was given no name has its changed arguments too."""
    name, estimator = job.choices[group], job.settings[group].get(OBJECT)
    if estimator is None or name != type(estimator).__name__:
        return name
    return f"{name}({', '.join(f'{key}={text}' for key, text in changed_arguments(estimator).items())})"


def changed_arguments(estimator: BaseEstimator) -> dict[str, str]:
    """Return, as short texts, the arguments that are not their defaults. They tell two of one class apart."""
    defaults = inspect.signature(type(estimator)).parameters
    arguments = estimator.get_params(deep=False).items()
    usual = {name: _text(parameter.default) for name, parameter in defaults.items()}
    texts = {name: _text(value) for name, value in arguments if name not in ("random_state", "n_jobs")}
    changed = {name: text for name, text in texts.items() if text != usual.get(name, "None") and text != "nan"}
    return {
        name: text if len(text) <= MAX_SHOWN else f"{text[:40]}...{digest(text)[:6]}" for name, text in changed.items()
    }


def _text(value: object) -> str:
    text = value.__repr__(N_CHAR_MAX=10**6) if type(value).__repr__ is BaseEstimator.__repr__ else str(value)  # type: ignore[call-arg]
    return re.sub(
        r"\s+", "", re.sub(r"<(?:function|class) '?(?:[\w<>]+\.)*([\w<>]+?)(?:'| at 0x\w+)>| at 0x\w+", r"\1", text)
    )


def _role(estimator: BaseEstimator, source: Source | None) -> Settings:
    """Return a method's `role` and `unlabelled`: those of its own attributes, or else what its methods show."""
    declared = {key: getattr(estimator, key) for key in ("role", "unlabelled") if hasattr(estimator, key)}
    if "role" in declared:
        role = declared["role"]
    elif hasattr(estimator, "infer"):
        role = "bags"
    elif hasattr(estimator, "predict_proba"):
        role = "rows" if _reads_minus_one_as_unlabelled(estimator, source) else "classifier"
    else:
        role = "classifier" if isinstance(estimator, ClassifierMixin) else "labeler"
        if role == "labeler" and type(estimator).__module__.startswith("sklearn."):
            raise InputError(
                f"{type(estimator).__name__} has neither predict_proba nor transduction_, so it is no method. A "
                "labeller needs no Pipeline to scale its rows."
            )
    ignores = role == "classifier" or (name_of(type(estimator)) and role == "bags" and _is_supervised(estimator))
    return {"role": role, "unlabelled": "ignored" if ignores else "used"} | declared


def _is_supervised(learner: BaseEstimator) -> bool:
    return hasattr(learner, "unlabelled_per_step") and not learner.unlabelled_per_step()


def _reads_minus_one_as_unlabelled(estimator: BaseEstimator, source: Source | None) -> bool:
    """A plain classifier would learn -1 as a class. One that is not known is tried on a few rows of noise."""
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if name := name_of(type(last)):
        return name not in BUILT_IN_CLASSIFIERS
    if type(last).__module__.startswith("sklearn."):
        takes_unlabelled = [one for one in estimators_in(last) if _is_known_semi_supervised(one)]
        if takes_unlabelled and takes_unlabelled[0] is not last:
            raise InputError(
                f"{type(last).__name__} would take unlabelled rows for a class, so it cannot hold "
                f"{type(takes_unlabelled[0]).__name__}. Give that by itself, once for each setting to compare."
            )
        return bool(takes_unlabelled)
    examples = source and source.whole().examples
    width = RowEncoder().fit_transform(examples.take(np.arange(len(examples))[:1000])).shape[1] if examples else 20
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


def _is_known_semi_supervised(estimator: BaseEstimator) -> bool:
    name = name_of(type(estimator))
    return name not in (None, *BUILT_IN_CLASSIFIERS) or type(estimator).__module__.startswith("sklearn.semi_supervised")


def _count_classes(estimator: BaseEstimator, X: np.ndarray, y: np.ndarray) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return clone(estimator).fit(X, y).predict_proba(X).shape[1]
