"""A model's folder: model.json, estimator.skops and weights.safetensors. Loading runs no code from any of them."""

import copy
import json
import shutil
import uuid
import zipfile
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import safetensors.numpy
import skops.io
from sklearn.base import BaseEstimator

from fewlabel.data.found_bags import some
from fewlabel.errors import InputError
from fewlabel.methods.base import Method
from fewlabel.models.model import Model

FORMAT_VERSION = 1
# What fitted scikit-learn estimators hold beyond the types that skops trusts by itself.
HELD_TYPES = {"numpy.dtype", "sklearn.tree._tree.Tree"}


def save_model(model: Model, folder: Path, versions: dict[str, str]) -> None:
    """Write the folder whole. One that is there already is replaced only once the new one is complete."""
    method = copy.deepcopy(model.method)
    weights: dict[str, Any] = {}
    for place, network in _networks(method):
        weights |= {f"{place}/{name}": value for name, value in network.weights_.items()}
        network.weights_ = {}
    about = {"classes": model.classes, "schema": model.schema, "settings": model.settings, "versions": versions}
    draft = folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}")
    old = draft.with_name(f"{draft.name}.old")
    draft.mkdir(parents=True)
    try:
        (draft / "model.json").write_text(json.dumps({"format": FORMAT_VERSION, **about}, indent=1))
        skops.io.dump(method, draft / "estimator.skops", compression=zipfile.ZIP_DEFLATED)
        if weights:
            (draft / "weights.safetensors").write_bytes(safetensors.numpy.save(weights))
        if folder.exists():
            folder.rename(old)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    shutil.rmtree(old, ignore_errors=True)


def load_model(path: str | PathLike[str], trusted: Sequence[str] = ()) -> Model:
    """Load what `fewlabel fit` wrote. `trusted` names your own modules, if the model holds classes from them."""
    folder = Path(path).expanduser()
    if (folder / "model" / "model.json").is_file():
        folder /= "model"
    if not (folder / "model.json").is_file():
        raise InputError(f"{folder} is not a model: it has no model.json. `fewlabel fit` writes one to <out>/model.")
    try:
        about = json.loads((folder / "model.json").read_text())
        if about["format"] > FORMAT_VERSION:
            raise InputError(f"{folder} has format {about['format']}, from a newer fewlabel. Upgrade to load it.")
        method = _load_method(folder / "estimator.skops", trusted)
        for place, network in _networks(method):
            weights = safetensors.numpy.load_file(folder / "weights.safetensors").items()
            network.weights_ = {key.partition("/")[2]: value for key, value in weights if key.startswith(f"{place}/")}
        return Model(method, about["classes"], about["schema"], about["settings"])
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot load the model in {folder}, which may be damaged: {error}") from error


def _load_method(path: Path, trusted: Sequence[str]) -> Method:
    types = skops.io.get_untrusted_types(file=path)
    if foreign := [name for name in types if not _is_safe(name) and name.partition(".")[0] not in trusted]:
        raise InputError(
            f"{path} holds types that are not fewlabel's: {some(foreign)}. If they are your own, give their folder as "
            "--config-dir, or their modules as load_model(..., trusted=[...])."
        )
    return skops.io.load(path, trusted=types)


def _is_safe(name: str) -> bool:
    if not name.startswith(("fewlabel.", "sklearn.")) or name in HELD_TYPES:
        return name in HELD_TYPES
    found = resolve_name(name)
    return isinstance(found, type) and issubclass(found, BaseEstimator)


def _networks(value: Any, place: str = "method") -> Iterator[tuple[str, Any]]:
    """Yield the estimators that keep a network's weights, by where they are in the method."""
    if isinstance(value, BaseEstimator):
        if isinstance(vars(value).get("weights_"), dict):
            yield place, value
        value = vars(value)
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _networks(item, f"{place}.{name}")
