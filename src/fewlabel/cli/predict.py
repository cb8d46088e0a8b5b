"""`fewlabel predict`: apply a saved model to new cases."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from fewlabel.core.errors import InputError
from fewlabel.core.outputs import Outputs
from fewlabel.core.wording import some
from fewlabel.models.predictions import PredictionFiles
from fewlabel.models.storage import model_files, model_folder, read_model
from fewlabel.readers.inputs import files_read
from fewlabel.readers.new_cases import read_cases
from fewlabel.readers.tables.table_files import SPREADSHEETS


def main(arguments: argparse.Namespace) -> int:
    out: Path = arguments.out
    if out.is_dir() or out.suffix.lower() in (*SPREADSHEETS, ".parquet"):
        raise InputError(
            f"--out {out} is {'a folder' if out.is_dir() else 'no CSV file'}. Give the name of a new CSV file."
        )
    inputs = [*files_read(arguments.data), *(file.path for file in model_files(model_folder(arguments.model)))]
    files, outputs = PredictionFiles(out), Outputs(out.parent, inputs, "--out")
    outputs.check([files.table])
    if out.is_file() and not files.table.looks_ours(out):
        raise InputError(f"{out} holds other results, not predictions, so it is not replaced. Choose another --out.")
    own = []
    if arguments.config_dir:
        sys.path.append(str(arguments.config_dir.resolve()))
        own = [path.stem for path in arguments.config_dir.iterdir() if path.suffix == ".py" or any(path.glob("*.py"))]
    model = read_model(arguments.model, trusted=[*own, *arguments.trust])
    cases = read_cases(arguments.data, model.schema, arguments.accept, arguments.decimal, arguments.sheet)
    prediction = model.infer(cases)
    table = model.prediction_table(cases, prediction)
    written = files.write(table, cases, prediction, outputs)
    for note in (*model.notes, *cases.notes, *cases.doubts, *outputs.notes):
        print(note)
    counts = some(f"{n} {name}" for name, n in Counter(table.prediction).most_common())
    print(f"Predictions: {written.pop('Predictions')} ({counts})")
    for what, path in written.items():
        print(f"{what + ':':13}{path}")
    if model.schema.kind == "bags" and not written:
        print("This model turns each bag into a row, so it has no attention. ad_mil and auto have.")
    return 0
