"""`fewlabel predict`: apply a saved model to new cases."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from fewlabel.cli.applying import model_of, reading_of, rule_of
from fewlabel.core.errors import InputError
from fewlabel.core.outputs import Outputs
from fewlabel.core.screen import print_wrapped
from fewlabel.models.folder import model_files, model_folder
from fewlabel.prediction.class_maps import ClassMaps
from fewlabel.prediction.files import PredictionFiles
from fewlabel.readers.inputs import files_read
from fewlabel.readers.new_cases import read_cases
from fewlabel.readers.tables.table_files import SPREADSHEETS

if TYPE_CHECKING:  # it imports Matplotlib, which a table's prediction does not need
    from fewlabel.prediction.thumbnails import Thumbnails


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    out: Path = arguments.out
    if out.is_dir() or out.suffix.lower() in (*SPREADSHEETS, ".parquet"):
        found = "a folder" if out.is_dir() else "no CSV file"
        raise InputError(f"--out {out} is {found}. Give the name of a new CSV file.")
    given = [path for path in (arguments.data, arguments.clinical, arguments.thumbnails) if path]
    inputs = [file for path in given for file in files_read(path)]
    inputs += [file.path for file in model_files(model_folder(arguments.model))]
    files = PredictionFiles(out)
    outputs = Outputs(out.parent, inputs, "--out")
    outputs.check([files.table])
    if out.is_file() and not files.table.looks_ours(out):
        raise InputError(f"{out} holds other results, not predictions, so it is not replaced. Choose another --out.")
    model = model_of(arguments)
    thumbnails = _thumbnails(arguments)
    rule = rule_of(arguments, model)
    cases = read_cases(arguments.data, model.schema, **reading_of(arguments))
    applied = model.apply(cases, rule)
    class_maps = ClassMaps.of_model(model, rule) if arguments.heatmaps == "classes" else None
    written = files.write(applied, outputs, class_maps, thumbnails)
    drawing = thumbnails.notes if thumbnails else []
    doubts, counts = rule.summary(applied.calibrated)
    print_wrapped(*model.notes, *cases.notes, *cases.doubts, *applied.notes, *drawing, *outputs.notes, *doubts)
    print(f"Predictions: {written.pop('Predictions')} ({counts})")
    for what, path in written.items():
        print(f"{what + ':':13}{path}")
    if model.schema.kind == "bags" and "Attention" not in written:
        instead = " --heatmaps=classes works with any." if model.classes else ""
        print(f"This model turns each bag into a row, so it has no attention, as ad_mil and auto have.{instead}")
    return 0


def _thumbnails(arguments: argparse.Namespace) -> "Thumbnails | None":
    if arguments.thumbnails is None:
        if arguments.thumbnail_scale is not None:
            raise InputError("--thumbnail-scale needs --thumbnails.")
        return None
    from fewlabel.prediction.thumbnails import Thumbnails

    return Thumbnails(arguments.thumbnails, arguments.thumbnail_scale, arguments.data)
