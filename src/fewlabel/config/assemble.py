"""From a spec to a method: its parts are built, checked and joined."""

import itertools
from typing import Any

from sklearn.base import BaseEstimator

from fewlabel.config.choices import Choice
from fewlabel.config.naming import Change
from fewlabel.config.nodes import group_of
from fewlabel.config.specs import Spec
from fewlabel.core.errors import InputError
from fewlabel.methods.bags import BagLearning
from fewlabel.methods.base import Method
from fewlabel.methods.choice import ValidatedChoice
from fewlabel.methods.continuous import Regression
from fewlabel.methods.rows import RowLearning
from fewlabel.methods.validation import WithValidation
from fewlabel.outcomes.base import Outcome
from fewlabel.parts.base import estimators_in
from fewlabel.tabular.pseudo_label import PseudoLabelClassifier


def build_method(
    spec: Spec, changes: list[Change], outcome: Outcome, validation: float = 0.0
) -> tuple[Method, dict[str, BaseEstimator]]:
    """Return the method, and its parts by group.

    A list for a setting that takes none makes a method that chooses among the values by validation. The parts are
    then those with the setting's default. `validation` is the share of the labels that its networks validate on.
    """
    tuned = [one for one in changes if isinstance(one.value, list) and not isinstance(one.default, list | tuple)]
    tuned = [one for one in tuned if group_of(one.path) not in ("callbacks", "logger")]
    role = spec["method"].node["role"]

    def joined(parts: dict[str, BaseEstimator]) -> Method:
        method = _joined(parts, role, outcome)
        return WithValidation(method, validation) if validation else method

    grid = {change.name: change.value for change in tuned}
    if empty := [name for name, values in grid.items() if not values]:
        raise InputError(f"{empty[0]}=[] leaves nothing to choose from.")
    parts = _parts(spec, [(change, change.default) for change in tuned])
    method = joined(parts)
    if not tuned:
        return method, parts
    candidates = {}
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        description = " ".join(f"{name}={value}" for name, value in point.items())
        candidates[description] = joined(_parts(spec, [(change, point[change.name]) for change in tuned]))
    return ValidatedChoice(candidates, method), parts


def _parts(spec: Spec, values: list[tuple[Change, Any]]) -> dict[str, BaseEstimator]:
    parts = {}
    for group, choice in spec.items():
        if choice.target is not None:
            own_values = {change.path: value for change, value in values if change.group == group}
            parts[group] = _checked_part(group, choice.with_values(own_values))
    return parts


def _checked_part(group: str, choice: Choice) -> BaseEstimator:
    try:
        part = choice.build()
        for estimator in estimators_in(part):
            if hasattr(estimator, "check"):
                estimator.check()
            elif hasattr(estimator, "_parameter_constraints"):  # scikit-learn's own, which it checks only in fit
                estimator._validate_params()
    except InputError:
        raise
    except Exception as error:  # a user's constructor may raise anything
        raise InputError(f"Cannot use these {group} settings: {error}") from error
    return part


def _joined(parts: dict[str, BaseEstimator], role: str, outcome: Outcome) -> Method:
    method, embedding = parts.get("method"), parts.get("embedding")
    if role == "bags":
        return BagLearning(method, embedding, parts.get("prelabel"))
    if not outcome.is_discrete:
        return RowLearning(Regression(parts.get("classifier", method), uses_unlabelled=role == "rows"), embedding)
    if role == "rows":
        return RowLearning(method, embedding)
    labeler, classifier = (method, parts["classifier"]) if "classifier" in parts else (None, method)
    if not hasattr(classifier, "predict_proba"):
        raise InputError(f"The classifier {type(classifier).__name__} needs a predict_proba method.")
    return RowLearning(PseudoLabelClassifier(labeler, classifier), embedding)
