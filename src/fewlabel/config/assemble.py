"""From a job's nodes to a dataset and a method."""

import copy
import itertools
from typing import Any, NamedTuple

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from sklearn.base import BaseEstimator, clone

from fewlabel.config.nodes import OBJECT, OPTION, RESERVED, Settings, locate, parameters, put
from fewlabel.core.errors import InputError
from fewlabel.data.dataset import Source
from fewlabel.methods.bags import BagLearning
from fewlabel.methods.base import Method
from fewlabel.methods.choice import ValidatedChoice
from fewlabel.methods.rows import RowLearning
from fewlabel.parts.base import estimators_in
from fewlabel.tabular.pseudo_label import PseudoLabelClassifier


class Change(NamedTuple):
    """A setting that differs from its config file."""

    path: str  # in the spec
    name: str  # as a user would type it
    value: Any
    default: Any

    @property
    def is_choice(self) -> bool:
        """A list for a setting that takes none leaves the choice to validation."""
        return isinstance(self.value, list) and not isinstance(self.default, list | tuple)


def load_source(node: Settings) -> Source:
    if OBJECT in node:
        return node[OBJECT]
    # Called directly: Hydra would read "${...}" in a user's path or column name as an interpolation.
    arguments = {key: value for key, value in node.items() if key not in {"_target_", *RESERVED["dataset"]}}
    source = locate(node["_target_"])(**arguments)
    if not isinstance(source, Source):
        raise InputError(f"{node['_target_']} must return a fewlabel.data.dataset.Dataset.")
    return source


def build_method(spec: Settings, changes: list[Change]) -> tuple[Method, dict[str, BaseEstimator]]:
    """Return the method, and its parts by group. Where validation chooses, the parts are those of its default."""
    choices = [change for change in changes if change.is_choice]
    if empty := [choice.name for choice in choices if not choice.value]:
        raise InputError(f"{empty[0]}=[] leaves nothing to choose from.")
    parts = _parts(spec, {choice.path: choice.default for choice in choices})
    method = _joined(parts, spec["method"]["role"])
    if not choices:
        return method, parts
    by_name = {choice.name: choice.value for choice in choices}
    candidates = {}
    for values in itertools.product(*by_name.values()):
        chosen = dict(zip(by_name, values, strict=True))
        chosen_parts = _parts(spec, {choice.path: chosen[choice.name] for choice in choices})
        description = " ".join(f"{name}={value}" for name, value in chosen.items())
        candidates[description] = _joined(chosen_parts, spec["method"]["role"])
    return ValidatedChoice(candidates, method), parts


def _parts(spec: Settings, values: dict[str, Any]) -> dict[str, BaseEstimator]:
    spec = copy.deepcopy(spec) if values else spec
    for path, value in values.items():
        put(spec, path, value)
    return {group: _estimator(group, node) for group, node in spec.items() if {"_target_", OBJECT} & node.keys()}


def _joined(parts: dict[str, BaseEstimator], role: str) -> Method:
    method, embedding = parts.get("method"), parts.get("embedding")
    if role == "bags":
        return BagLearning(method, embedding, parts.get("prelabel"))
    if role == "rows":
        return RowLearning(method, embedding)
    labeler, classifier = (method, parts["classifier"]) if "classifier" in parts else (None, method)
    if not hasattr(classifier, "predict_proba"):
        raise InputError(f"The classifier {type(classifier).__name__} needs a predict_proba method.")
    return RowLearning(PseudoLabelClassifier(labeler, classifier), embedding)


def _estimator(group: str, node: Settings) -> BaseEstimator:
    try:
        made = _copy(node) if OBJECT in node else instantiate(_arguments(node, node.get("trainer")), _convert_="all")
        if not isinstance(made, BaseEstimator):
            raise InputError(f"{node['_target_']} must be a subclass of scikit-learn's BaseEstimator.")
        for estimator in estimators_in(made):
            if hasattr(estimator, "check"):
                estimator.check()
            elif hasattr(estimator, "_parameter_constraints"):  # scikit-learn's own, which it checks only in fit
                estimator._validate_params()
    except InputError:
        raise
    except (InstantiationException, ValueError) as error:
        raise InputError(f"Cannot use these {group} settings: {error.__cause__ or error}") from error
    return made


def _arguments(node: Settings, trainer: Settings | None) -> Settings:
    """Return a node as Hydra instantiates it, with the trainer's settings given to every target that takes them."""
    if isinstance(node.get("trainer"), dict):  # a network inside a method may have settings of its own
        trainer = (trainer or {}) | node["trainer"]
    skipped = {OPTION, "trainer", *RESERVED["method"]} if "_target_" in node else set()
    arguments = {
        key: _arguments(value, trainer) if isinstance(value, dict) else value
        for key, value in node.items()
        if key not in skipped
    }
    return arguments | ({"trainer": trainer} if "trainer" in parameters(node) else {})


def _copy(node: Settings) -> BaseEstimator:
    made = clone(node[OBJECT])
    for estimator in estimators_in(made):
        if node.get("trainer") and "trainer" in estimator.get_params(deep=False):
            estimator.set_params(trainer=(estimator.trainer or {}) | node["trainer"])
    return made
