"""The files in a model's folder. model.json describes the fitted parts, and weights.safetensors holds their arrays.

estimator.skops is there only for what those cannot hold of a user's own estimator.
"""

from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.numpy

from fewlabel.core.outputs import Output, Outputs, starts_with, written_in
from fewlabel.serialisation.digests import with_digests
from fewlabel.serialisation.packing import SerialisedParts

ABOUT, ARRAYS, OTHERS, CARD = "model.json", "weights.safetensors", "estimator.skops", "model_card.md"
PARTS = ("method", "decider", "familiarity", "seen")  # the fitted parts, by their names in a Model and in model.json


def model_folder(path: str | PathLike[str]) -> Path:
    """Return the model's own folder, given that or the `out` of a fit."""
    folder = Path(path).expanduser()
    return folder / "model" if (folder / "model" / ABOUT).is_file() else folder


def model_files(folder: Path) -> list[Output]:
    """Return the files that a model of any format may have, model.json first. Others in the folder are the user's."""
    about = Output(folder / ABOUT, starts_with('{\n "format": '))
    # A model from before there were ledgers has only its model.json to show that the other files are fewlabel's.
    are_ours = about.path.is_file() and about.looks_ours(about.path) and about.path not in written_in(folder)
    return [about, *(Output(folder / name, lambda _: are_ours) for name in (ARRAYS, OTHERS, CARD))]


def write_files(folder: Path, outputs: Outputs, about: dict[str, Any], parts: SerialisedParts, card: str) -> Path:
    """Write all the files together, so that no mixture of two models can be loaded, and return their folder."""
    arrays = safetensors.numpy.save(parts.arrays)
    described = with_digests(about | parts.description, {ARRAYS: arrays, OTHERS: parts.skops})
    contents = [described, arrays, parts.skops, card.encode(errors="replace")]
    with outputs.lock:
        folder = outputs.free_place(folder, model_files)
        files = dict(zip(model_files(folder), contents, strict=True))
        outputs.write_together({file: content for file, content in files.items() if content})
        outputs.remove(file for file, content in files.items() if not content)
    return folder
