"""Opening models of format 1, which skops wrote with the class paths of that release.

What those classes took from their modules' constants is written out here, and must never follow today's values.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from fewlabel.data.schema import Column, Schema
from fewlabel.parts.base import Part, StoredPart
from fewlabel.parts.catalogue import class_named
from fewlabel.preprocessing.encoding import OneHot, Standardiser
from fewlabel.serialisation.skops_files import SkopsFile, Stored
from fewlabel.serialisation.trust import Trust, package_of, sklearn_estimator
from fewlabel.serialisation.unpacking import unfitted_sklearn, with_state
from fewlabel.tabular.frozen import FORESTS, frozen

SHARPNESS = {"sharpness": (0.25, 1.0, 4.0)}
GRAPH = {"neighbours": (5, 15), "damping": (0.01, 0.1), "decay": 4.0, "max_nodes": 5000}
# The settings that `auto` has gained. Only fitting reads them.
AUTO = {"trust": 0.0, "trust_slope": 0.0, "tree_share": 0.0, "student_share": 0.0, "max_tilt": 0.0}
BLEND = {
    "evidence_temperature": 3.0,
    "left_out_temperature": 2.0,
    "least_share": 0.0,
    "max_columns": 500,
}
AUTO_ROWS = "fewlabel.tabular.auto.AutoRows"
TOLERANCES = {"tie_": 1e-9, "unchanged_": 1e-5}
# Each class's name in the catalogue, and the attributes that it has gained since.
PARTS: dict[str, tuple[str, dict[str, Any]]] = {
    "fewlabel.methods.bags.BagLearning": ("bag_learning", {}),
    "fewlabel.methods.choice.ValidatedChoice": ("validated_choice", {}),
    "fewlabel.methods.encoding.TableEncoder": ("table_encoder", {"clip": True, "fences_": None}),
    "fewlabel.methods.rows.MeanEmbedding": ("mean_embedding", {"cleaner_": None}),
    "fewlabel.methods.rows.RowEncoder": ("row_encoder", {}),
    "fewlabel.methods.rows.RowLearning": ("row_learning", {}),
    AUTO_ROWS: ("auto_rows", AUTO),
    "fewlabel.tabular.auto.GaussianProcess": ("gaussian_process", {}),
    "fewlabel.tabular.committee.Committee": ("committee", {}),
    "fewlabel.tabular.kernels.ComponentView": ("component_view", SHARPNESS | {"components": (1, 2, 4, 8, 16, 32)}),
    "fewlabel.tabular.kernels.GraphView": ("graph_view", GRAPH),
    "fewlabel.tabular.kernels.PlainView": ("plain_view", SHARPNESS),
    "fewlabel.tabular.propagation.LabelPropagation": ("label_propagation", {}),
    "fewlabel.tabular.propagation.LabelSpreading": ("label_spreading", {}),
    "fewlabel.tabular.propagation.PoissonLabeler": ("poisson_labeler", {}),
    "fewlabel.tabular.pseudo_label.PseudoLabelClassifier": ("pseudo_label_classifier", {}),
    "fewlabel.tabular.self_training.SelfTraining": ("self_training", {}),
    "fewlabel.tabular.svm.SoftmaxSVC": ("softmax_svm", {}),
    "fewlabel.topology.labelers.ConnectivityLabeler": ("connectivity_labeler", TOLERANCES),
    "fewlabel.topology.labelers.TopologicalLabeler": ("topological_labeler", TOLERANCES),
    "fewlabel.topology.rounds.GrowingLabeler": ("growing_labeler", TOLERANCES),
}
TREE_FIELDS = {
    "children_left": "left_child",
    "children_right": "right_child",
    "feature": "feature",
    "threshold": "threshold",
}


def load_format1(estimator: Path, weights: Path, schema: dict[str, Any], trust: Trust) -> tuple[Any, Schema]:
    file = SkopsFile(estimator)
    foreign = [one for one in file.objects if one.is_plain and package_of(one.module) not in ("fewlabel", "sklearn")]
    trust.require(one.module for one in foreign)  # to name them all at once; each is checked again where it is used
    encoder = next((one for one in file.objects if one.path == "fewlabel.methods.encoding.TableEncoder"), None)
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
        if not isinstance(value, Stored):
            return value
        if value.is_plain and package_of(value.module) == "fewlabel":
            return _migrated(_part(value.path, self._state(value, place, built_in=True) or {}))
        if package_of(value.module) == "sklearn" and built_in and (arrays := _as_arrays(value)):
            return arrays
        if value.is_plain and package_of(value.module) != "sklearn":
            return _migrated(self._users_own(value, place))
        if value.is_plain and not any(name.endswith("_") for name in value.state):
            return unfitted_sklearn(value.module, value.name, self._state(value, place, built_in=False))
        if value.is_plain and (cls := sklearn_estimator(value.module, value.name)):
            return with_state(cls, self._state(value, place, built_in=False))
        return self.trust.load_skops(self.file.excerpt(value))

    def _state(self, stored: Stored, place: str, built_in: bool) -> Any:
        state = self.of(stored.state, place, built_in)
        if isinstance(state, dict) and isinstance(state.get("weights_"), dict) and not state["weights_"]:
            arrays = safetensors.numpy.load_file(self.weights).items()
            state["weights_"] = {key.partition("/")[2]: array for key, array in arrays if key.startswith(f"{place}/")}
        return state

    def _users_own(self, stored: Stored, place: str) -> Any:
        cls = self.trust.find(stored.module, stored.name)
        state = self._state(stored, place, built_in=False)
        bases = [f"{base.__module__}.{base.__name__}" for base in cls.__mro__]
        if gained := next((PARTS[base][1] for base in bases if base in PARTS), None):
            state = gained | state
        if AUTO_ROWS in bases:
            state = _with_members(state)
        if "fewlabel.mil.learner.BagLearner" in bases:
            from fewlabel.serialisation.format1_networks import upgraded

            return upgraded(with_state(cls, state))
        return with_state(cls, state)


def _migrated(estimator: Any) -> Any:
    """Pass a part through its own migration, which takes it from the attributes of format 2 to today's."""
    if isinstance(estimator, Part):
        attributes = vars(estimator)
        settings = {name: value for name, value in attributes.items() if not name.endswith("_")}
        fitted = {name: value for name, value in attributes.items() if name.endswith("_")}
        stored = StoredPart(settings, fitted, format=1, version=None)
        estimator.migrate(stored)
        estimator.__dict__ = stored.settings | stored.fitted
    return estimator


def _part(path: str, state: dict[str, Any]) -> Any:
    if path not in PARTS:
        from fewlabel.serialisation.format1_networks import MIGRATIONS  # which imports torch

        return MIGRATIONS[path](state)
    name, gained = PARTS[path]
    if name == "bag_learning":
        gained = {"embedding_": state["embedding"] if hasattr(state["embedding"], "encode_instances") else None}
    return with_state(class_named(name), gained | (_with_members(state) if path == AUTO_ROWS else state))


def _with_members(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of `auto` for rows, whose processes were its own attributes."""
    if "blend_" not in state:  # it is not fitted
        return state
    rest = dict(state)
    fitted = {name: rest.pop(name) for name in ("views_", "processes_", "shares_")}
    settings: dict[str, Any] = BLEND | {"views": {}, "random_state": state["random_state"]}
    members, blend = (
        [_migrated(with_state(class_named("process_blend"), settings | fitted)), rest.pop("ensemble_")],
        rest.pop("blend_"),
    )
    return rest | {
        "members_": members,
        "shares_": np.array([blend, 1 - blend]),
        "tilt_": np.ones(len(state["classes_"])),
    }


def _as_arrays(stored: Stored) -> Any:
    """Return the part that stands for a fitted scikit-learn estimator in a built-in one, if any does."""
    if stored.name == "StandardScaler" and hasattr(stored, "scale_"):
        return _migrated(with_state(Standardiser, {"clip": False, "mean_": stored.mean_, "scale_": stored.scale_}))
    if stored.name == "OneHotEncoder" and hasattr(stored, "categories_"):
        columns = zip(stored.categories_, stored._default_to_infrequent_mappings, strict=True)
        indicators = [np.arange(len(seen)) if shared is None else shared for seen, shared in columns]
        return _migrated(with_state(OneHot, {"categories_": stored.categories_, "indicators_": indicators}))
    if stored.name in FORESTS:
        for tree in (estimator.tree_ for estimator in getattr(stored, "estimators_", ())):
            tree.state |= {name: tree.nodes[field] for name, field in TREE_FIELDS.items()} | {"value": tree.values}
    return frozen(stored.name, stored) if hasattr(stored, "classes_") else None


def _schema(stored: dict[str, Any], encoder: Stored | None) -> Schema:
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
