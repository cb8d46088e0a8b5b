"""Opening models of format 1, which skops wrote with the class paths of that release.

What those classes took from their modules' constants is written out here, and must never follow today's values.
Each part is brought to the attributes of format 2, from where its own `migrate` takes over.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from fewlabel.data.schema import Column, Schema
from fewlabel.parts.base import Part, StoredPart
from fewlabel.parts.catalogue import class_named, name_of
from fewlabel.serialisation.format1_networks import NETWORKS, upgraded
from fewlabel.serialisation.skops_files import SkopsFile, SkopsObject
from fewlabel.serialisation.trust import Trust, package_of, sklearn_estimator
from fewlabel.serialisation.unpacking import unfitted_sklearn, with_state
from fewlabel.tabular.forest import Tree, flatten_trees
from fewlabel.tabular.frozen import FORESTS, frozen

SHARPNESS = {"sharpness": (0.25, 1.0, 4.0)}
TOLERANCES = {"tie_": 1e-9, "unchanged_": 1e-5}
# The attributes that parts have gained since, by their names in the catalogue.
GAINED: dict[str, dict[str, Any]] = {
    "table_encoder": {"clip": True, "fences_": None},
    "mean_embedding": {"cleaner_": None},
    "auto_rows": {"trust": 0.0, "trust_slope": 0.0, "tree_share": 0.0, "student_share": 0.0, "max_tilt": 0.0},
    "component_view": SHARPNESS | {"components": (1, 2, 4, 8, 16, 32)},
    "graph_view": {"neighbours": (5, 15), "damping": (0.01, 0.1), "decay": 4.0, "max_nodes": 5000},
    "plain_view": SHARPNESS,
    "connectivity_labeler": TOLERANCES,
    "topological_labeler": TOLERANCES,
    "growing_labeler": TOLERANCES,
}
BLEND = {"evidence_temperature": 3.0, "left_out_temperature": 2.0, "least_share": 0.0, "max_columns": 500, "views": {}}
NODE_FIELDS = ("left_child", "right_child", "feature", "threshold")  # of scikit-learn's trees, in the order of `Tree`


def load_format1(estimator: Path, weights: Path, schema: dict[str, Any], trust: Trust) -> tuple[Any, Schema]:
    """Return the method and the schema of a model, given its two files and the schema that it stored."""
    file = SkopsFile(estimator)
    foreign = [one for one in file.objects if one.is_plain and package_of(one.module) not in ("fewlabel", "sklearn")]
    trust.require(one.module for one in foreign)  # to name them all at once; each is checked again where it is used
    built_in = [one for one in file.objects if package_of(one.module) == "fewlabel"]
    encoder = next((one for one in built_in if one.name == "TableEncoder"), None)
    return _Migration(file, weights, trust).of(file.root, "method", built_in=True), _schema(schema, encoder)


class _Migration:
    def __init__(self, file: SkopsFile, weights: Path, trust: Trust) -> None:
        self.file, self.weights, self.trust = file, weights, trust

    def of(self, value: Any, place: str, built_in: bool) -> Any:
        """Return today's form of the value at this place. `built_in` says whether a built-in part holds it."""
        if type(value) in (list, tuple):
            return type(value)(self.of(item, place, built_in) for item in value)
        if isinstance(value, np.ndarray) and value.dtype == object:
            return np.fromiter(self.of(list(value), place, built_in), dtype=object)
        if isinstance(value, dict):
            return {name: self.of(item, f"{place}.{name}", built_in) for name, item in value.items()}
        if not isinstance(value, SkopsObject):
            return value
        package = package_of(value.module)
        if package == "sklearn" and built_in and (arrays := _as_arrays(value)):
            return arrays
        if not value.is_plain:
            return self.trust.load_skops(self.file.excerpt(value))
        if package == "fewlabel":
            state = self._state(value, place, built_in=True) or {}
            if value.name in NETWORKS:
                return _migrated(NETWORKS[value.name](state))
            return _revived(class_named(_catalogue_name(value.name)), state)
        if package != "sklearn":
            return _revived(self.trust.find(value.module, value.name), self._state(value, place, built_in=False))
        if not any(name.endswith("_") for name in value.state):
            return unfitted_sklearn(value.module, value.name, self._state(value, place, built_in=False))
        if cls := sklearn_estimator(value.module, value.name):
            return with_state(cls, self._state(value, place, built_in=False))
        return self.trust.load_skops(self.file.excerpt(value))

    def _state(self, stored: SkopsObject, place: str, built_in: bool) -> Any:
        """Return an object's attributes. A network's `weights_` are stored empty, and filled from their own file."""
        state = self.of(stored.state, place, built_in)
        if isinstance(state, dict) and isinstance(state.get("weights_"), dict) and not state["weights_"]:
            arrays = safetensors.numpy.load_file(self.weights).items()
            state["weights_"] = {key.partition("/")[2]: array for key, array in arrays if key.startswith(f"{place}/")}
        return state


def _catalogue_name(class_name: str) -> str:
    """
    >>> _catalogue_name("PseudoLabelClassifier"), _catalogue_name("SoftmaxSVC")
    ('pseudo_label_classifier', 'softmax_svm')
    """
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", class_name).lower().replace("svc", "svm")


def _revived(cls: type, state: Any) -> Any:
    """Make an object from its attributes, with whatever its class, or the built-in part under it, has gained."""
    names = [name for base in cls.__mro__ if (name := name_of(base))]
    if gained := next((GAINED[name] for name in names if name in GAINED), None):
        state = gained | state
    if "bag_learning" in names:
        embedding = state["embedding"]
        state = {"embedding_": embedding if hasattr(embedding, "encode_instances") else None} | state
    if "auto_rows" in names and "blend_" in state:
        state = _with_members(state)
    made = with_state(cls, state)
    return _migrated(upgraded(made) if "bag_learner" in names else made)


def _migrated(made: Any) -> Any:
    """Pass a part through its own `migrate`."""
    if isinstance(made, Part):
        settings = {name: value for name, value in vars(made).items() if not name.endswith("_")}
        fitted = {name: value for name, value in vars(made).items() if name.endswith("_")}
        stored = StoredPart(settings, fitted, format=1, version=None)
        made.migrate(stored)
        made.__dict__ = stored.settings | stored.fitted
    return made


def _with_members(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a fitted `auto` for rows, whose processes were its own attributes."""
    rest = dict(state)
    fitted = {name: rest.pop(name) for name in ("views_", "processes_", "shares_")}
    processes = _revived(class_named("process_blend"), BLEND | {"random_state": state["random_state"]} | fitted)
    members, share = [processes, rest.pop("ensemble_")], rest.pop("blend_")
    return rest | {
        "members_": members,
        "shares_": np.array([share, 1 - share]),
        "tilt_": np.ones(len(rest["classes_"])),
    }


def _as_arrays(stored: SkopsObject) -> Any:
    """Return the part that stands for a fitted scikit-learn estimator in a built-in one, if any does."""
    if stored.name == "StandardScaler" and hasattr(stored, "scale_"):
        return _revived(class_named("standardiser"), {"clip": False, "mean_": stored.mean_, "scale_": stored.scale_})
    if stored.name == "OneHotEncoder" and hasattr(stored, "categories_"):
        columns = zip(stored.categories_, stored._default_to_infrequent_mappings, strict=True)
        indicators = [np.arange(len(seen)) if shared is None else shared for seen, shared in columns]
        return _revived(class_named("one_hot"), {"categories_": stored.categories_, "indicators_": indicators})
    if not hasattr(stored, "classes_"):
        return None
    if stored.name in FORESTS and getattr(stored, "categorical_features", None) is None:
        return flatten_trees([_tree(estimator.tree_) for estimator in stored.estimators_])
    return frozen(stored.name, stored)


def _tree(stored: SkopsObject) -> Tree:
    left, right, features, thresholds = (stored.nodes[field] for field in NODE_FIELDS)
    return Tree(left, right, features, thresholds, stored.values[:, 0])


def _schema(stored: dict[str, Any], encoder: SkopsObject | None) -> Schema:
    """Format 1 kept only the columns' types. What they held is taken from the fitted encoder; their units are lost."""
    usual = Column(decimal=stored.get("decimal") or ".", unit=None)
    columns = {name: replace(usual, is_text=kind == "text") for name, kind in stored["columns"].items()}
    if encoder is not None and encoder.number_columns_:
        spreads = 3 * encoder.scaler_.var_**0.5
        for name, mean, spread, median in zip(
            encoder.number_columns_, encoder.scaler_.mean_, spreads, encoder.medians_, strict=True
        ):
            sizes = {"low": mean - spread, "high": mean + spread, "magnitude": abs(median) or None, "novelty_rate": 0.1}
            columns[name] = replace(columns[name], **sizes) if spread else replace(columns[name], varies=False)
    if encoder is not None and encoder.text_columns_:
        for name, seen in zip(encoder.text_columns_, encoder.one_hot_.categories_, strict=True):
            rates = {"gap_rate": 0.9 if "" in seen else 0.02, "novelty_rate": 0.02 if len(seen) < 10 else 0.5}
            columns[name] = replace(columns[name], categories=list(filter(None, seen)), varies=len(seen) > 1, **rates)  # type: ignore[arg-type]
    kept = {key: value for key, value in stored.items() if key not in ("decimal", "missing", "columns")}
    return Schema(**kept, columns=columns, missing=list(map(str, stored.get("missing") or [])))
