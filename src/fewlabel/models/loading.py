"""Loading a model of any format from its folder. That runs no code from any of its files."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.numpy

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Phrase
from fewlabel.core.versions import versions
from fewlabel.data.schema import Schema
from fewlabel.methods.base import Method
from fewlabel.models.folder import ABOUT, ARRAYS, OTHERS, PARTS, model_folder
from fewlabel.models.model import Card, Model
from fewlabel.outcomes.kinds import stored_outcome
from fewlabel.serialisation.digests import check_description, read_checked
from fewlabel.serialisation.format1 import load_format1
from fewlabel.serialisation.format2 import migrate_format2
from fewlabel.serialisation.packing import FORMAT_VERSION, SerialisedParts
from fewlabel.serialisation.trust import Trust
from fewlabel.serialisation.unpacking import unpack


def load_model(path: str | PathLike[str], trusted: Sequence[str] = ()) -> Model:
    """Load what `fewlabel fit` or `Model.save` wrote. A model whose files have changed since is refused.

    Parameters
    ----------
    path : path
        The model's folder, or the `out` of the fit.
    trusted : list of str
        The modules beyond fewlabel and scikit-learn whose code the model may use, such as `["xgboost"]`.
    """
    folder = model_folder(path)
    if not (folder / ABOUT).is_file():
        fit = Phrase("`fewlabel fit`", "`fit`")
        raise InputError(f"{folder} is not a model: it has no {ABOUT}. ", fit, " writes one to <out>/model.")
    about: Any = None
    try:
        about = json.loads((folder / ABOUT).read_bytes())
        return _read_model(folder, about, Trust(trusted))
    except InputError:
        raise
    except Exception as error:
        message = f"Cannot load the model in {folder}, which may be damaged: {error}"
        raise InputError(message + _version_advice(about)) from error


def _read_model(folder: Path, about: dict[str, Any], trust: Trust) -> Model:
    if about["format"] > FORMAT_VERSION:
        raise InputError(f"{folder} has format {about['format']}, from a newer fewlabel. Upgrade to load it.")
    check_description(folder / ABOUT, about)
    if about["format"] == 1:
        method, schema = load_format1(folder / OTHERS, folder / ARRAYS, about["schema"], trust)
        parts: dict[str, Any] = {}
    else:
        parts = unpack(_read_parts(folder, about), trust)
        method = parts.pop("method")
        schema = Schema.from_dict(about["schema"])
    if not isinstance(method, Method):
        raise ValueError(f"it holds a {type(method).__name__}, and no method")
    card = Card(**about["card"]) if about.get("card") else None
    return Model(method, stored_outcome(about), schema, about["settings"], card=card, folder=folder.resolve(), **parts)


def _read_parts(folder: Path, about: dict[str, Any]) -> SerialisedParts:
    skops = read_checked(folder / OTHERS, about) if about["has_skops"] else None
    arrays = safetensors.numpy.load(read_checked(folder / ARRAYS, about))
    parts = SerialisedParts({name: about[name] for name in PARTS}, arrays, skops, about["needs_trust"], about["format"])
    if about["format"] == 2:
        migrate_format2(parts, about["schema"])
    return parts


def _version_advice(about: Any) -> str:
    match about:
        case {"versions": {"scikit-learn": str(then)}} if then != versions()["scikit-learn"]:
            return f"\n  If it holds estimators that are not built in, it may need scikit-learn {then}, which saved it."
    return ""
