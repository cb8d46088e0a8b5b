"""From a job's settings to a dataset and a method.

A method's config says by its `role` what its `_target_` is:

- `labeler` (the default): fits rows, and its `transduction_` feeds the classifier.
- `rows`: fits rows and predicts by itself.
- `bags`: fits bags and predicts by itself.
- `classifier`: there is no target; the classifier is fitted alone.
- `by_kind`: the config holds one config under `table` and one under `bags`.
"""

import copy
import inspect
import itertools
from collections.abc import Iterator
from functools import reduce
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from sklearn.base import BaseEstimator

from fewlabel.config.compose import Composer, Job, Settings
from fewlabel.config.validate import RESERVED, flatten, locate
from fewlabel.core.checks import check_choice
from fewlabel.core.errors import InputError
from fewlabel.data.dataset import Dataset, GeneratedBags, Source
from fewlabel.methods.bags import BagLearning
from fewlabel.methods.base import Method
from fewlabel.methods.choice import ValidatedChoice
from fewlabel.methods.rows import MeanEmbedding, RowLearning
from fewlabel.study.fold import UNLABELLED_MODES
from fewlabel.tabular.pseudo_label import PseudoLabelClassifier

ROLES = ("labeler", "rows", "bags", "classifier")
SUPERVISED = {"role": "classifier", "unlabelled": "ignored"}


def load_source(settings: Settings) -> Source:
    # Called directly: Hydra would read "${...}" in a user's path or column name as an interpolation.
    arguments = {key: value for key, value in settings.items() if key not in {"_target_", *RESERVED["dataset"]}}
    source = locate(settings["_target_"])(**arguments)
    if not isinstance(source, Dataset | GeneratedBags):
        raise InputError(f"{settings['_target_']} must return a fewlabel.data.dataset.Dataset.")
    return source


def method_spec(settings: Settings, kind: str) -> Settings:
    """Keep only the settings that the method uses on this kind of data."""
    method = _for_kind(settings["method"], kind)
    check_choice("A method's role", method["role"], ROLES)
    check_choice("A method's unlabelled", method["unlabelled"], UNLABELLED_MODES)
    spec = {"method": method}
    if method["role"] in ("labeler", "classifier"):
        spec["classifier"] = settings["classifier"]
    if method["role"] == "bags" and settings["prelabel"]:
        spec["prelabel"] = _for_kind(settings["prelabel"], "table")
        if spec["prelabel"]["role"] not in ("labeler", "rows"):
            raise InputError("prelabel takes a table method that infers labels, such as wasserstein_t0.8 or poisson.")
        spec["method"] = method | {"unlabelled": "used"}
    embedding = locate(settings["embedding"]["_target_"])
    makes_rows = method["role"] != "bags" or "prelabel" in spec
    if embedding is not MeanEmbedding and (makes_rows or hasattr(embedding, "encode_instances")):
        spec["embedding"] = settings["embedding"]
    return spec


def twin_of(settings: Settings, kind: str, name: str) -> tuple[str, Settings] | None:
    """Return the name and spec of the method that lacks only the unlabelled data, or None if it uses none."""
    spec = method_spec(settings, kind)
    if spec["method"]["unlabelled"] != "used":
        return None
    if spec["method"]["role"] in ("labeler", "classifier"):
        return "supervised", spec | {"method": SUPERVISED}
    twin = method_spec(settings | {"prelabel": None}, kind)
    if twin["method"]["unlabelled"] == "ignored":
        return name, twin
    return f"{name}_twin", twin | {"method": twin["method"] | {"unlabelled": "ignored"}}


def overridden(spec: Settings, job: Job, composer: Composer, kind: str) -> dict[str, tuple[Any, Any]]:
    """Return the value and the default of each setting in `spec` that differs from its config file."""
    changes = {}
    for group, node in spec.items():
        usual = composer.defaults(group, job.choices[group])
        usual = _for_kind(usual, kind if group == "method" else "table") if group in ("method", "prelabel") else usual
        if "trainer" in usual:
            usual = usual | {"trainer": composer.defaults()["trainer"]}
        defaults = dict(flatten(usual, f"{group}."))
        for key, value in flatten(node, f"{group}."):
            default = defaults.get(key, _argument_default(node, key.partition(".")[2]))
            if value != default and key.partition(".")[2] not in RESERVED.get(group, ()) and "${" not in str(default):
                changes[key] = value, default
    return changes


def build_method(spec: Settings, changes: dict[str, tuple[Any, Any]]) -> Method:
    """Build the method. A list given for a setting whose default is none is a choice left to validation."""
    lists = {
        key: pair
        for key, pair in changes.items()
        if isinstance(pair[0], list) and not isinstance(pair[1], list | tuple)
    }
    if not lists:
        return _build(spec)
    if empty := [key for key, (values, _) in lists.items() if not values]:
        raise InputError(f"{empty[0]}=[] leaves nothing to choose from.")
    grid = [
        dict(zip(lists, values, strict=True)) for values in itertools.product(*(pair[0] for pair in lists.values()))
    ]
    candidates = {" ".join(f"{key}={value}" for key, value in point.items()): _build(spec, point) for point in grid}
    return ValidatedChoice(candidates, _build(spec, {key: pair[1] for key, pair in lists.items()}))


def check_fits_data(method: Method, source: Source) -> None:
    """Let the parts that suit only some data, such as an image encoder, refuse before anything is trained."""
    examples = source.examples if isinstance(source, Dataset) else source.whole(0).examples
    for part in estimators_in(method):
        if hasattr(part, "check_data"):
            part.check_data(examples, len(source.classes))


def estimators_in(value: Any) -> Iterator[BaseEstimator]:
    if isinstance(value, BaseEstimator):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from estimators_in(item)


def _build(spec: Settings, values: dict[str, Any] | None = None) -> Method:
    spec = copy.deepcopy(spec)
    for key, value in (values or {}).items():
        *parents, last = key.split(".")
        reduce(dict.__getitem__, parents, spec)[last] = value
    parts = {group: _instantiate(group, node) for group, node in spec.items()}
    role = spec["method"]["role"]
    if role == "bags":
        return BagLearning(parts["method"], parts.get("embedding"), parts.get("prelabel"))
    if role != "rows" and not hasattr(parts["classifier"], "predict_proba"):
        raise InputError(f"The classifier {spec['classifier']['_target_']} needs a predict_proba method.")
    learner = parts["method"] if role == "rows" else PseudoLabelClassifier(parts["method"], parts["classifier"])
    return RowLearning(learner, parts.get("embedding"))


def _instantiate(group: str, node: Settings) -> Any:
    if "_target_" not in node:
        return None
    try:
        made = instantiate(
            {key: value for key, value in node.items() if key not in RESERVED.get(group, ())}, _convert_="all"
        )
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


def _for_kind(method: Settings, kind: str) -> Settings:
    return {"role": "labeler", "unlabelled": "used"} | (method[kind] if method.get("role") == "by_kind" else method)


def _argument_default(node: Settings, name: str) -> Any:
    parameter = inspect.signature(locate(node["_target_"])).parameters.get(name) if "_target_" in node else None
    return None if parameter is None or parameter.default is parameter.empty else parameter.default
