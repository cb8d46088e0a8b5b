"""What to label next: `fewlabel.suggest`, and the steps that it shares with the command."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.api.advisers import attention_on, predictions_of
from fewlabel.checks import check_number
from fewlabel.core.errors import InputError
from fewlabel.core.files import csv_bytes
from fewlabel.core.outputs import Output, Outputs
from fewlabel.core.wording import counted, some
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags
from fewlabel.data.picks import CHECK, SETTLE, SHEET, TEACH, Picks
from fewlabel.labelling.case_lists import CaseList
from fewlabel.labelling.instances import instance_table, unusualness
from fewlabel.labelling.rounds import Round, Rounds
from fewlabel.labelling.selector import LABELS_FOR_A_STUDY, lacking_labels
from fewlabel.labelling.sheets import check_no_labels_left_behind, marked_table, sheet_for
from fewlabel.labelling.suggestion import CHECKS_A_CLASS, next_round, scoring_subjects, settling_round, standing_picks
from fewlabel.models.model import Model
from fewlabel.readers.user_table import read_table
from fewlabel.stats.settling import SETTLE_LABELS

PURPOSES = {
    TEACH: "to teach the model",
    CHECK: "drawn at random, to check it",
    SETTLE: "drawn where two models disagree",
}
USUAL_ROUND, MAX_NAMED = 20, 50


@dataclass(frozen=True)
class Request:
    n: int | None
    check: int | None
    settle: Sequence[str | Model] | None
    seed: int
    config_dir: Path | None = None

    def __post_init__(self) -> None:
        check_number("n", self.n, 1, whole=True, optional=True)
        if self.settle and self.check:
            raise InputError("A round either settles or checks. Give one of settle and check.")


@dataclass(frozen=True)
class Suggestion:
    table: pd.DataFrame
    label: str  # its column to fill in
    sentences: list[str]
    path: Path | None = None


def suggest(
    data: Any,
    n: int | None = None,
    *,
    label: str | None = None,
    check: int | None = None,
    settle: Sequence[str | Model] | None = None,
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
        How many cases to pick: by default 20, or 30 to settle.
    label : str
        The column of labels, if `data` is a table.
    check : int
        How many of them to draw at random, so that they may score a model. By default half, until 30 cases may,
        and 3 of each known class.
    settle : two models, or names of methods or of the study's cells
        Draw the cases among those on which they disagree. The next `run` in `out` then says which is more accurate.
    seed : int
    out : path
        A study's folder. It gets the table as to_label.csv, and remembers the picks for `run`, `fit` and `evaluate`.
    """
    if isinstance(data, Dataset) and label is not None:
        raise InputError("Leave out label: a Dataset has its own.")
    if settle and out is None:
        raise InputError("settle needs out, a folder that keeps the two models' predictions until the labels come.")
    dataset = data if isinstance(data, Dataset) else read_table(data, label, to_label=True)
    outputs = None if out is None else Outputs(Path(out).expanduser(), dataset.inputs, "out=")
    suggestion = suggested(dataset, Request(n, check, settle, seed), outputs)
    if verbose:
        print(*suggestion.sentences, sep="\n")
    return suggestion.table


def suggested(dataset: Dataset, asked: Request, outputs: Outputs | None) -> Suggestion:
    rounds = Rounds.read(outputs.folder) if outputs else None
    n_notes, dataset = len(dataset.notes), rounds.marked(dataset) if rounds else dataset
    if outputs and rounds:
        check_no_labels_left_behind(dataset, outputs, rounds.sheets_of_others(dataset))
    n = asked.n or (SETTLE_LABELS if asked.settle else USUAL_ROUND)
    if asked.settle:
        fitted = (
            predictions_of(one, dataset, asked.seed, rounds.folder if rounds else None, asked.config_dir)
            for one in asked.settle
        )
        if len(called := dict(fitted)) != 2:
            raise InputError("settle takes two different models, as in: 'settle=[auto,auto_twin]'")
        positions, head_to_head = settling_round(dataset, n, called, asked.seed)
        kinds = [SETTLE] * len(positions)
    else:
        check_number("check", asked.check, 0, n, whole=True, optional=True)
        (positions, kinds), head_to_head = next_round(dataset, n, asked.check, asked.seed), None
    earlier, new, sheet = standing_picks(dataset), Picks.none(len(dataset.y)), sheet_for(dataset)
    number = int(earlier.rounds.max()) + 1
    new.kinds[positions], new.rounds[positions] = kinds, number
    table = marked_table(sheet, dataset, new.over(earlier))
    sentences = [f"Round {number}: label {counted(len(positions), 'case')}, those with pick_round {number}."]
    for kind, n_of_kind in Counter(kinds).items():
        names = some(dataset.ids[np.sort(positions[np.array(kinds) == kind])], MAX_NAMED)
        sentences.append(f"  {n_of_kind} {PURPOSES[kind]}: {names}")
    if dataset.kind == "table" and not dataset.reading.id:
        sentences.append("  These are numbers of rows, from 1 for the first below the header.")
    if len(positions) < n:
        sentences.append(f"  No more are left{'' if dataset.subjects is None else ', at one a subject'}.")
    if lacking := [name for name, n_more in zip(dataset.classes, lacking_labels(dataset.y), strict=False) if n_more]:
        sentences.append(
            f"  A study needs {LABELS_FOR_A_STUDY} labels of each class, and has fewer of {some(lacking)}."
        )
    unchecked = np.array(dataset.classes)[scoring_subjects(dataset) < CHECKS_A_CLASS]
    if CHECK in kinds and asked.check is None and len(unchecked):
        sentences.append(f"  Checks go on until each class has {CHECKS_A_CLASS}. Fewer so far: {some(unchecked)}.")
    if head_to_head:
        sentences.append(
            f"  {' and '.join(head_to_head.names)} disagree on {head_to_head.disagreement:.1%} of the unlabelled cases."
        )
    sentences += [f"  {note}" for note in dataset.notes[n_notes:]]
    if not outputs:
        return Suggestion(table, sheet.label, sentences)
    with outputs.lock:
        rounds = Rounds.read(outputs.folder)  # again, since another command may have added to it
        free = _free_sheet(outputs, number, rounds.sheets_of_others(dataset))
        rounds.note_labels(dataset)
        rounds.add_round(Round(number, CaseList.of(dataset, positions), kinds, head_to_head, free.path.name))
        rounds.write()
        path = outputs.write(free, csv_bytes(table))
    if isinstance(bags := dataset.examples, Bags):
        picked = bags.take(positions)
        attention = attention_on(picked, dataset, asked.seed)
        weights, by = (attention, "attention") if attention else (unusualness(bags, picked), "unusualness")
        instances = Output(path.with_stem(f"{path.stem}_instances"))
        written = outputs.write(instances, csv_bytes(instance_table(dataset, positions, weights, by)))
        sentences.append(f"  The instances to look at first, by their {by}: {written}")
    return Suggestion(table, sheet.label, sentences, path)


def _free_sheet(outputs: Outputs, number: int, of_others: set[str]) -> Output:
    """A sheet that was edited, is the data, or is of other data, is never replaced."""
    names = (SHEET if later == number - 1 else f"{SHEET}_{max(later, 2)}" for later in count(number - 1))
    sheets = (Output(outputs.folder / f"{name}.csv") for name in names)
    return next(one for one in sheets if one.path.name not in of_others and not outputs.obstacle(one))
