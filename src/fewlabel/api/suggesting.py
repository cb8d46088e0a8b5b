"""What to label next: `fewlabel.suggest`, and the steps that it shares with the command."""

from collections import Counter
from dataclasses import dataclass
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.checks import check_number
from fewlabel.core.errors import InputError, in_python_terms
from fewlabel.core.files import csv_bytes
from fewlabel.core.outputs import Output, Outputs
from fewlabel.core.wording import counted, some
from fewlabel.data.dataset import Dataset
from fewlabel.data.picks import CHECK, TEACH, Picks
from fewlabel.labelling.rounds import SHEET, Rounds
from fewlabel.labelling.sheets import marked_table, sheet_for
from fewlabel.labelling.suggestion import next_round, standing_picks
from fewlabel.readers.user_table import read_table

PURPOSES = {TEACH: "to teach the model", CHECK: "drawn at random, to check it"}


@dataclass(frozen=True)
class Suggestion:
    table: pd.DataFrame
    label: str  # its column to fill in
    sentences: list[str]
    path: Path | None = None


@in_python_terms
def suggest(
    data: Any,
    n: int = 20,
    *,
    label: str | None = None,
    check: int | None = None,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    verbose: bool = True,
) -> pd.DataFrame:
    """Return the data's table with the cases to label next marked in the columns `pick` and `pick_round`.

    Parameters
    ----------
    data : Dataset, or a table's path or DataFrame
        Read a Dataset with `to_label=True` if it has no labels yet, or to get back all its table's columns.
    n : int
        How many cases to pick.
    label : str
        The column of labels, if `data` is a table.
    check : int
        How many of them to draw at random, so that they may score a model. By default half, until there are 30 such.
    seed : int
    out : path
        A study's folder. It gets the table as to_label.csv, and remembers the picks for `run`, `fit` and `evaluate`.
    """
    if isinstance(data, Dataset) and label is not None:
        raise InputError("Leave out label: a Dataset has its own.")
    dataset = data if isinstance(data, Dataset) else read_table(data, label, to_label=True)
    outputs = None if out is None else Outputs(Path(out).expanduser(), dataset.inputs, "out=")
    suggestion = suggested(dataset, n, check, seed, outputs)
    if verbose:
        print(*suggestion.sentences, sep="\n")
    return suggestion.table


def suggested(dataset: Dataset, n: int, check: int | None, seed: int, outputs: Outputs | None) -> Suggestion:
    check_number("n", n, 1, whole=True)
    check_number("check", check, 0, n, whole=True, optional=True)
    rounds = outputs and Rounds.read(outputs.folder)
    dataset = rounds.marked(dataset) if rounds else dataset
    positions, kinds = next_round(dataset, n, check, seed)
    earlier, new, sheet = standing_picks(dataset), Picks.none(len(dataset.y)), sheet_for(dataset)
    number = int(earlier.rounds.max()) + 1
    new.kinds[positions], new.rounds[positions] = kinds, number
    table = marked_table(sheet, dataset, new.over(earlier))
    sentences = [f"Round {number}: label {counted(len(positions), 'case')}, those with pick_round {number}."]
    for kind, n_of_kind in Counter(kinds).items():
        sentences.append(f"  {n_of_kind} {PURPOSES[kind]}: {some(dataset.ids[positions[np.array(kinds) == kind]])}")
    if len(positions) < n:
        sentences.append("  No more are left, at one a subject.")
    if not (outputs and rounds):
        return Suggestion(table, sheet.label, sentences)
    with outputs.lock:
        rounds.add_round(number, dataset, positions, kinds)
        rounds.write()
        path = outputs.write(_free_sheet(outputs, number), csv_bytes(table))
    return Suggestion(table, sheet.label, sentences, path)


def _free_sheet(outputs: Outputs, number: int) -> Output:
    """A sheet that was edited, or is the data, is never replaced."""
    names = (SHEET if later == number - 1 else f"{SHEET}_{max(later, 2)}" for later in count(number - 1))
    return next(one for one in (Output(outputs.folder / f"{name}.csv") for name in names) if not outputs.obstacle(one))
