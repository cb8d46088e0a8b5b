"""A model's folder. model.json describes the method, and weights.safetensors holds its arrays.

estimator.skops is there only for what those cannot hold of a user's own estimator. Loading runs no code from any.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.numpy

from fewlabel.core.errors import InputError
from fewlabel.core.outputs import Output, Outputs, starts_with, written_in
from fewlabel.core.versions import versions
from fewlabel.data.schema import Schema
from fewlabel.methods.base import Method
from fewlabel.models.model import Card, Model
from fewlabel.serialisation.digests import check_description, read_checked, with_digests
from fewlabel.serialisation.format1 import load_format1
from fewlabel.serialisation.format2 import migrate_format2
from fewlabel.serialisation.packing import FORMAT_VERSION, Packed, pack
from fewlabel.serialisation.trust import Trust
from fewlabel.serialisation.unpacking import unpack

ABOUT, ARRAYS, OTHERS, CARD = "model.json", "weights.safetensors", "estimator.skops", "model_card.md"
COMPANIONS = ("decider", "familiarity", "seen")  # of the method


def model_files(folder: Path) -> list[Output]:
    """Return the files that a model of any format may have, model.json first. Others in the folder are the user's."""
    about = Output(folder / ABOUT, starts_with('{\n "format": '))
    described = about.path.is_file() and about.looks_ours(about.path) and about.path not in written_in(folder)
    return [about, *(Output(folder / name, lambda _: described) for name in (ARRAYS, OTHERS, CARD))]


def save_model(model: Model, folder: Path, outputs: Outputs) -> Path:
    """Write the model and return its folder, which is a new one if the user has changed the model in `folder`.

    Call `outputs.check(model_files(folder))` first to refuse instead. No mixture of two models can ever be loaded.
    """
    packed = pack(model.method, **{name: getattr(model, name) for name in COMPANIONS})
    about = {
        "format": FORMAT_VERSION,
        "classes": model.classes,
        "notes": model.notes,
        "needs_trust": packed.modules,
        "has_skops": packed.skops is not None,
        "versions": versions(),
        "settings": model.settings,
        "schema": _as_fields(model.schema),
        "card": model.card and asdict(model.card),
        **packed.description,
    }
    arrays = safetensors.numpy.save(packed.arrays)
    contents = [
        with_digests(about, {ARRAYS: arrays, OTHERS: packed.skops}),
        arrays,
        packed.skops,
        model.card.text.encode(errors="replace") if model.card else None,
    ]
    with outputs.lock:
        folder = outputs.free_place(folder, model_files)
        files = dict(zip(model_files(folder), contents, strict=True))
        outputs.write_together({file: content for file, content in files.items() if content})
        outputs.remove(file for file, content in files.items() if not content)
    return folder


def _as_fields(schema: Schema) -> dict[str, Any]:
    """As `asdict` gives them, without its deep copies, which take seconds for a wide table."""
    tables = {key: {name: vars(one) for name, one in getattr(schema, key).items()} for key in ("columns", "clinical")}
    return vars(schema) | tables


def model_folder(path: str | PathLike[str]) -> Path:
    """Return the model's own folder, given that or the `out` of `fewlabel fit`."""
    folder = Path(path).expanduser()
    return folder / "model" if (folder / "model" / ABOUT).is_file() else folder


def load_model(path: str | PathLike[str], trusted: Sequence[str] = ()) -> Model:
    """Load what `fewlabel fit` or `Model.save` wrote. A model whose files have changed since is refused.

    Parameters
    ----------
    path : path
        The model's folder, or the `out` of the fit.
    trusted : list of str
        The modules beyond fewlabel and scikit-learn whose code the model may use, such as `["xgboost"]`.
    """
    return read_model(path, trusted)


def read_model(path: str | PathLike[str], trusted: Sequence[str]) -> Model:
    folder = model_folder(path)
    if not (folder / ABOUT).is_file():
        raise InputError(f"{folder} is not a model: it has no {ABOUT}. `fewlabel fit` writes one to <out>/model.")
    about: Any = None
    try:
        about = json.loads((folder / ABOUT).read_bytes())
        if about["format"] > FORMAT_VERSION:
            raise InputError(f"{folder} has format {about['format']}, from a newer fewlabel. Upgrade to load it.")
        check_description(folder / ABOUT, about)
        if about["format"] == 1:
            method, schema = load_format1(folder / OTHERS, folder / ARRAYS, about["schema"], Trust(trusted))
            others = {}
        else:
            others, schema = unpack(_read_packed(folder, about), Trust(trusted)), Schema.from_dict(about["schema"])
            method, others["card"] = others.pop("method"), about["card"] and Card(**about["card"])
        if not isinstance(method, Method):
            raise ValueError(f"it holds a {type(method).__name__}, and no method")
        return Model(method, about["classes"], schema, about["settings"], folder=folder.resolve(), **others)
    except InputError:
        raise
    except Exception as error:
        message = f"Cannot load the model in {folder}, which may be damaged: {error}"
        raise InputError(message + _version_advice(about)) from error


def _version_advice(about: Any) -> str:
    match about:
        case {"versions": {"scikit-learn": str(then)}} if then != versions()["scikit-learn"]:
            return f"\n  If it holds estimators that are not built in, it may need scikit-learn {then}, which saved it."
    return ""


def _read_packed(folder: Path, about: dict[str, Any]) -> Packed:
    skops = read_checked(folder / OTHERS, about) if about["has_skops"] else None
    parts = {name: about[name] for name in ("method", *COMPANIONS)}
    arrays = safetensors.numpy.load(read_checked(folder / ARRAYS, about))
    packed = Packed(parts, arrays, skops, about["needs_trust"], about["format"])
    if about["format"] == 2:
        migrate_format2(packed, about["schema"])
    return packed
