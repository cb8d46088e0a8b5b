"""The networks of format 1 models, as today's estimators.

The values here are those of the release that wrote such models. They never follow conf/.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fewlabel.parts.catalogue import class_named

Attributes = dict[str, Any]

_RECIPES = {  # for features, grey images and colour images
    "augmentation": ("noise", "affine", "tissue"),
    "likelihood": ("gaussian", "bernoulli", "logistic"),
    "learning_rate": (3e-4, 1e-3, 5e-4),
    "weight_decay": (5e-3, 1e-4, 5e-4),
    "max_instances": (512, 256, 32),
    "instance_drop": (0.1, 0.0, 0.0),
    "alpha": (100.0, 100.0, 1000.0),
    "max_deviations": (8.0, 8.0, 8.0),
}
_LAYERS = {
    "mlp": {"convs": [], "dense": [256, 128, 64], "usual_dropout": 0.2},
    "mnist": {"convs": [[20, 5, 0], [50, 5, 0]], "dense": [500], "usual_dropout": 0.0},
    "colon": {"convs": [[36, 4, 0], [48, 3, 0]], "dense": [512, 512], "usual_dropout": 0.5},
}
_LEARNER_SETTINGS = (
    *("encoder", "dropout", "augment", "learning_rate", "weight_decay", "max_instances", "batch_size"),
    *("trainer", "random_state"),
)
_BOUND_SETTINGS = ("alpha", "weighting", "latent", "likelihood", "kl_warmup", "unlabelled_batch_size")
_CONSISTENCY_DEFAULTS = {
    "consistency": 1.0,
    "confidence": 0.9,
    "start_accuracy": 0.85,
    "teacher_decay": 0.97,
    "unlabelled_batch_size": 16,
}
# Where each layer of an old network now is.
_PLACES = {
    "pool.": "aggregator.pool.",
    "hidden.": "aggregator.hidden.",
    "head.": "aggregator.head.",
    "posterior.": "code.posterior.",
    "decoder.": "objectives.bound.decoder.",
    "likelihood.": "objectives.bound.likelihood.",
    "teacher.0.": "objectives.consistency.teacher.encoder.",
    "teacher.1.": "objectives.consistency.teacher.aggregator.head.",
}


def upgraded(learner: Any) -> Any:
    """Add what a subclass of BagLearner lacks, if it has only the attributes that format 1 stored."""
    attributes = vars(learner)
    for name in ("aggregator", "objectives"):
        attributes.setdefault(name, None)
    learner.recipes = {
        kind: {key: values[position] for key, values in _RECIPES.items()}
        for position, kind in enumerate(("features", "grey", "colour"))
    }
    learner.encoder = _encoder(learner.encoder)
    if "weights_" not in attributes:
        return learner
    shape = learner.instance_shape_ = tuple(learner.instance_shape_)
    kind = "grey" if shape[0] == 1 else "colour"
    if len(shape) == 1:
        kind = "features"
    own = {name: attributes[name] for name in ("learning_rate", "weight_decay", "max_instances")}
    learner.recipe_ = learner.recipes[kind] | {name: value for name, value in own.items() if value is not None}
    learner.encoder_ = learner.encoder.for_shape(shape)
    if kind == "features":  # no value counted as wild
        fences = np.repeat(np.array([[-math.inf], [math.inf]], dtype=np.float32), shape[0], axis=1)
        learner.weights_ = {"inputs.fences": fences, "inputs.replacements": fences} | learner.weights_
    return learner


def _encoder(name: str | None) -> BaseEstimator:
    if name is None:
        choices = {"features": "mlp", "grey": "mnist", "colour": "colon", "other_images": "conv"}
        encoders = {kind: _encoder(choice) for kind, choice in choices.items()}
        return class_named("encoder_by_shape")(**encoders, least_side=20, most_side=36)
    if name == "conv":
        halving = {"first_channels": 16, "most_channels": 128, "last_side": 4, "dense": [128], "usual_dropout": 0.0}
        return class_named("halving_encoder")(**halving)
    return class_named("layers_encoder")(**_LAYERS[name])


def _factory(name: str, **settings: Any) -> partial:
    return partial(class_named(name), **settings)


def _among(old: Attributes, names: Any) -> Attributes:
    return {name: old[name] for name in names if name in old}


def _fitted(old: Attributes) -> Attributes:
    return {name: value for name, value in old.items() if name.endswith("_")}


def _with(estimator: Any, attributes: Attributes) -> Any:
    vars(estimator).update(attributes)
    return estimator


def _learner(old: Attributes, aggregator: partial | None, name: str = "bag_learner", **objectives: partial) -> Any:
    """Return the one neural learner, with the aggregator and the objectives that an old class had built in."""
    if aggregator is not None:
        objectives = {"label": _factory("label_loss"), **objectives}
    learner = class_named(name)(**_among(old, _LEARNER_SETTINGS), aggregator=aggregator, objectives=objectives)
    if "weights_" in old:
        weights = {_placed(layer): values for layer, values in old["weights_"].items()}
        settled = {"aggregator_": aggregator, "objectives_": objectives, "weights_": weights}
        _with(learner, {"found_signal_": True, "notes_": []} | _fitted(old) | settled)
    return upgraded(learner)


def _placed(layer: str) -> str:
    return next((new + layer.removeprefix(old) for old, new in _PLACES.items() if layer.startswith(old)), layer)


def _attention(old: Attributes, head_width: int | None) -> partial:
    settings = {"pooling": "gated", "attention_width": 128} | _among(old, ("pooling", "attention_width"))
    return _factory("attention", **settings, head_width=head_width)


def _attention_mil(old: Attributes) -> BaseEstimator:
    return _learner(old, _attention(old, None))


def _ssmilvae(old: Attributes) -> BaseEstimator:
    return _learner(old, _attention(old, 64), bound=_factory("variational_bound", **_among(old, _BOUND_SETTINGS)))


def _consistency_mil(old: Attributes) -> BaseEstimator:
    settings = _CONSISTENCY_DEFAULTS | _among(old, _CONSISTENCY_DEFAULTS)
    consistency = _factory("consistency", **settings, start_epochs=5, strong_augment=1.5)
    learner = _learner(old, _factory("instance_scores", pooling=old.get("pooling")), consistency=consistency)
    if "weights_" in old:
        usual = "lse" if old["n_classes_"] == 2 and len(old["instance_shape_"]) == 3 else "mean"
        learner.aggregator_ = _factory("instance_scores", pooling=old["pooling"] or usual)
        teacher = "objectives.consistency.teacher."  # which predicts
        taught = {layer: values for layer, values in learner.weights_.items() if layer.startswith(teacher)}
        learner.weights_ |= {layer.removeprefix(teacher): values for layer, values in taught.items()}
    return learner


def _vae_embedding(old: Attributes) -> BaseEstimator:
    settings = dict(zip(_BOUND_SETTINGS, (1.0, "label", old["latent"], None, 0.3, 8), strict=True))
    return _learner(old, None, "vae_embedding", bound=_factory("variational_bound", **settings))


def _auto_bags(old: Attributes) -> BaseEstimator:
    shared = _among(old, ("trainer", "random_state"))
    rows = class_named("row_learning")(class_named("auto_rows")(random_state=old["random_state"]))
    auto = class_named("auto_bags")(rows, _attention_mil(shared), _consistency_mil(shared), 0.0)
    if "network_" not in old:
        return auto
    fitted = _fitted(old)
    return _with(auto, {"class_sizes_": None, "share_": 0.4, "partner_": fitted.pop("rows_")} | fitted)


def _pretrained_embedding(old: Attributes) -> BaseEstimator:
    from fewlabel.encoders.embedding import STRETCHED, PretrainedEmbedding

    return PretrainedEmbedding(old["model"], old["size"], small_side=64, preprocessing=STRETCHED)


# How to make today's part from the attributes of each old class.
NETWORKS: dict[str, Callable[[Attributes], BaseEstimator]] = {
    "AttentionMIL": _attention_mil,
    "SemiSupervisedMILVAE": _ssmilvae,
    "ConsistencyMIL": _consistency_mil,
    "AutoBags": _auto_bags,
    "VAEEmbedding": _vae_embedding,
    "PretrainedEmbedding": _pretrained_embedding,
    "MLP": lambda old: _with(class_named("mlp")(), old),
}
