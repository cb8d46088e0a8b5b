"""A model's folder: model.json, estimator.skops and weights.safetensors. Loading runs no code from any of them."""

import copy
import json
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import safetensors.numpy
import skops.io
from sklearn.base import BaseEstimator

from fewlabel.core.checks import some
from fewlabel.core.errors import InputError
from fewlabel.core.outputs import Output, Outputs, starts_with, written_in
from fewlabel.data.schema import Schema
from fewlabel.methods.base import Method
from fewlabel.models.format1 import migrated_schema
from fewlabel.models.model import Model

FORMAT_VERSION = 2
# What fitted scikit-learn estimators hold beyond the types that skops trusts by itself.
HELD_TYPES = {"numpy.dtype", "sklearn.tree._tree.Tree"}


def model_files(folder: Path) -> list[Output]:
    """Return the description, the estimator and the weights. Other files in the folder are the user's."""
    about = Output(folder / "model.json", starts_with('{\n "format": '))
    parts = (folder / "estimator.skops", folder / "weights.safetensors")
    described = about.path.is_file() and about.looks_ours(about.path) and about.path not in written_in(folder)
    return [about, *(Output(path, lambda _: described) for path in parts)]


def save_model(model: Model, folder: Path, versions: dict[str, str], outputs: Outputs) -> Path:
    """Write the model and return its folder, which is a new one if the user has changed the model in `folder`.

    Call `outputs.check(model_files(folder))` first to refuse instead. No mixture of two models can ever be loaded.
    """
    method = copy.deepcopy(model.method)
    weights: dict[str, Any] = {}
    for place, network in _networks(method):
        weights |= {f"{place}/{name}": value for name, value in network.weights_.items()}
        network.weights_ = {}
    about = {"classes": model.classes, "schema": asdict(model.schema), "settings": model.settings, "versions": versions}
    contents = [
        json.dumps({"format": FORMAT_VERSION, **about}, indent=1).encode(),
        skops.io.dumps(method, compression=zipfile.ZIP_DEFLATED),
        *([safetensors.numpy.save(weights)] if weights else []),
    ]
    with outputs.lock:
        folder = outputs.free_place(folder, model_files)
        files = model_files(folder)
        outputs.write_together(dict(zip(files, contents, strict=False)))
        outputs.remove(files[len(contents) :])
    return folder


def model_folder(path: str | PathLike[str]) -> Path:
    """Return the model's own folder, given that or the `out` of `fewlabel fit`."""
    folder = Path(path).expanduser()
    return folder / "model" if (folder / "model" / "model.json").is_file() else folder


def load_model(path: str | PathLike[str], trusted: Sequence[str] = ()) -> Model:
    """Load what `fewlabel fit` wrote. `trusted` names your own modules, if the model holds classes from them."""
    folder = model_folder(path)
    if not (folder / "model.json").is_file():
        raise InputError(f"{folder} is not a model: it has no model.json. `fewlabel fit` writes one to <out>/model.")
    try:
        about = json.loads((folder / "model.json").read_bytes())
        if about["format"] > FORMAT_VERSION:
            raise InputError(f"{folder} has format {about['format']}, from a newer fewlabel. Upgrade to load it.")
        method = _load_method(folder / "estimator.skops", trusted)
        for place, network in _networks(method):
            weights = safetensors.numpy.load_file(folder / "weights.safetensors").items()
            network.weights_ = {key.partition("/")[2]: value for key, value in weights if key.startswith(f"{place}/")}
        schema = migrated_schema(about["schema"], method) if about["format"] == 1 else Schema.from_dict(about["schema"])
        return Model(method, about["classes"], schema, about["settings"])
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
