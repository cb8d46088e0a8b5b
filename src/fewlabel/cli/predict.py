"""`fewlabel predict`: apply a saved model to new cases."""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

from fewlabel.data.found_bags import some
from fewlabel.errors import InputError
from fewlabel.files import write_csv
from fewlabel.hashing import digest
from fewlabel.methods.base import Prediction
from fewlabel.models.cases import Cases, read_cases
from fewlabel.models.model import attention_table
from fewlabel.models.storage import load_model


def main(arguments: argparse.Namespace) -> int:
    out: Path = arguments.out
    if out.is_dir() or out.resolve() == arguments.data.resolve():
        raise InputError(
            f"--out {out} is {'a folder' if out.is_dir() else 'your input'}. Give the name of a new CSV file."
        )
    own = []
    if arguments.config_dir:
        sys.path.append(str(arguments.config_dir.resolve()))
        own = [path.stem for path in arguments.config_dir.iterdir() if path.suffix == ".py" or any(path.glob("*.py"))]
    model = load_model(arguments.model, trusted=own)
    cases = read_cases(arguments.data, model.schema)
    prediction = model.infer(cases)
    table = model.prediction_table(cases, prediction)
    write_csv(table, out)
    for note in cases.notes:
        print(note)
    print(f"Predictions: {out} ({some(f'{n} {name}' for name, n in Counter(table.prediction).most_common())})")
    if (attention := attention_table(cases, prediction)) is not None:
        write_csv(attention, path := out.with_name(f"{out.stem}_attention.csv"))
        print(f"Attention:   {path}")
        _write_heatmaps(cases, prediction, list(table.prediction), out.with_name(f"{out.stem}_heatmaps"))
    elif model.schema["kind"] == "bags":
        print("This model turns each bag into a row, so it has no attention. ad_mil and auto have.")
    return 0


def _write_heatmaps(cases: Cases, prediction: Prediction, labels: list[str], folder: Path) -> None:
    placed = [position for position, coords in enumerate(cases.coords or []) if coords is not None]
    if not placed:
        return
    from tqdm import tqdm

    from fewlabel.report.attention_figures import heatmap_figure

    assert cases.coords is not None and prediction.attention is not None
    folder.mkdir(exist_ok=True)
    for position in tqdm(placed, "Heatmaps", leave=False, delay=2, disable=None):
        name = str(cases.ids[position])
        safe = re.sub(r"[^\w .-]|^\.", "_", name)[:100]
        figure = heatmap_figure(cases.coords[position], prediction.attention[position], f"{name}: {labels[position]}")
        figure.savefig(folder / f"{safe if safe == name else f'{safe}-{digest(name)[:6]}'}.png", dpi=120)
    print(f"Heatmaps:    {folder}")
