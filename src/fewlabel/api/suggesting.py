"""What to label next: `fewlabel.suggest`, and the steps that it shares with the command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.api.advisers import attention_on, predictions_of
from fewlabel.checks import check_number
from fewlabel.config.arguments import jobs_from_arguments
from fewlabel.config.embeddings import encoder_for_picking
from fewlabel.core.errors import InputError
from fewlabel.core.files import csv_bytes
from fewlabel.core.messages import Phrase, for_python
from fewlabel.core.outputs import Output, Outputs
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags
from fewlabel.data.picks import SETTLE, SHEET, Picks
from fewlabel.labelling.case_lists import CaseList
from fewlabel.labelling.instances import instance_table, unusualness
from fewlabel.labelling.round_summary import round_summary
from fewlabel.labelling.rounds import Round, Rounds
from fewlabel.labelling.sheets import check_no_labels_left_behind, marked_table, sheet_for
from fewlabel.labelling.suggestion import next_round, settling_round, standing_picks
from fewlabel.models.model import Model
from fewlabel.parts.base import FrozenEmbedding
from fewlabel.readers.user_table import read_table
from fewlabel.report.labelling_page import labelling_page
from fewlabel.stats.settling import SETTLE_LABELS, HeadToHead

USUAL_ROUND = 20


@dataclass(frozen=True)
class Request:
    """What a round of picks is asked to hold. The fields are the arguments of `suggest`."""

    n: int | None
    check: int | None
    settle: Sequence[str | Model] | None
    seed: int
    embedding: FrozenEmbedding | None  # by whose vectors images and texts are picked
    config_dir: Path | None = None

    def __post_init__(self) -> None:
        check_number("n", self.n, 1, whole=True, optional=True)
        if self.settle and self.check:
            raise InputError("A round either settles or checks. Give one of settle and check.")
        check_number("check", self.check, 0, self.size, whole=True, optional=True)

    @property
    def size(self) -> int:
        """How many cases to pick."""
        return self.n or (SETTLE_LABELS if self.settle else USUAL_ROUND)


@dataclass(frozen=True)
class Suggestion:
    """The table with a round's picks marked, what to say of them, and where the table was written."""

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
    settings: Mapping[str, Any] | None = None,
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
        A study's folder. It gets the table as to_label.csv and a page to fill it in, to_label.html. It remembers the
        picks for `run`, `fit` and `evaluate`.
    settings : dict
        Of the encoder by which images or texts are picked, such as `{"embedding.model": "my_folder"}`.
    """
    if isinstance(data, Dataset) and label is not None:
        raise InputError("Leave out label: a Dataset has its own.")
    if settle and out is None:
        raise InputError("settle needs out, a folder that keeps the two models' predictions until the labels come.")
    dataset = data if isinstance(data, Dataset) else read_table(data, label, to_label=True)
    outputs = None if out is None else Outputs(Path(out).expanduser(), dataset.inputs, "out=")
    (job,) = jobs_from_arguments({"dataset": dataset}, settings)
    suggestion = suggested(dataset, Request(n, check, settle, seed, encoder_for_picking(job, dataset)), outputs)
    if verbose:
        print(*map(for_python, suggestion.sentences), sep="\n")
    return suggestion.table


def suggested(dataset: Dataset, asked: Request, outputs: Outputs | None) -> Suggestion:
    """Pick a round of cases. With `outputs`, the earlier rounds there count, and this one joins them."""
    n_notes = len(dataset.notes)
    if outputs:
        rounds = Rounds.read(outputs.folder)
        dataset = rounds.marked(dataset)
        check_no_labels_left_behind(dataset, outputs, rounds.sheets_of_others(dataset))
    if asked.settle:
        positions, head_to_head = _settling(dataset, asked, outputs.folder if outputs else None)
        kinds = [SETTLE] * len(positions)
    else:
        positions, kinds = next_round(dataset, asked.size, asked.check, asked.seed, asked.embedding)
        head_to_head = None
    earlier = standing_picks(dataset)
    picked = Round(int(earlier.rounds.max()) + 1, CaseList.of(dataset, positions), kinds, head_to_head)
    picks = Picks.none(len(dataset.y))
    picks.kinds[positions], picks.rounds[positions] = kinds, picked.number
    sheet = sheet_for(dataset)
    table, cases = marked_table(sheet, dataset, picks.over(earlier))
    sentences = round_summary(dataset, picked, positions, asked.size, asked.check)
    sentences += ["  " + note for note in dataset.notes[n_notes:]]
    if not outputs:
        return Suggestion(table, sheet.label, sentences)
    content = csv_bytes(table)
    path = _write_round(dataset, picked, content, outputs)
    weights = None
    if isinstance(bags := dataset.examples, Bags) and dataset.kind == "bags":
        picked_bags = bags.take(positions)
        attention = attention_on(picked_bags, dataset, asked.seed)
        weights = attention or unusualness(bags, picked_bags)
        measure = "attention" if attention else "unusualness"
        instances = csv_bytes(instance_table(dataset, positions, weights, measure))
        written = outputs.write(Output(path.with_stem(f"{path.stem}_instances")), instances)
        sentences.append(f"  The instances to look at first, by their {measure}: {written}")
    page = labelling_page(dataset, table, content.decode(), cases, sheet.label, path.name, positions, weights)
    sentences.append(f"  To label them in a browser, open {outputs.write(Output(path.with_suffix('.html')), page)}")
    return Suggestion(table, sheet.label, sentences, path)


def _settling(dataset: Dataset, asked: Request, folder: Path | None) -> tuple[np.ndarray, HeadToHead]:
    if not dataset.outcome.is_discrete:
        raise InputError(
            "settle counts which of two models is right more often. No number or risk is just right or wrong."
        )
    rivals = () if isinstance(asked.settle, str | Model | None) else asked.settle
    predicted = dict(
        predictions_of(one, dataset, asked.seed, folder, asked.config_dir, asked.embedding) for one in rivals
    )
    if len(predicted) != 2:
        example = Phrase("'settle=[auto,auto_twin]'", "settle=['auto', 'auto_twin']")
        raise InputError("settle takes two different models, as in: ", example)
    return settling_round(dataset, asked.size, predicted, asked.seed)


def _write_round(dataset: Dataset, picked: Round, table: bytes, outputs: Outputs) -> Path:
    """Add the round to the study's, and write its table under the first name that is free.

    A table that was edited, is the data, or is of other data, is never replaced.
    """
    with outputs.lock:
        rounds = Rounds.read(outputs.folder)  # again, since another command may have added to it
        of_others = rounds.sheets_of_others(dataset)
        names = chain([SHEET], (f"{SHEET}_{number}" for number in count(max(picked.number, 2))))
        sheets = (Output(outputs.folder / f"{name}.csv") for name in names)
        free = next(one for one in sheets if one.path.name not in of_others and not outputs.obstacle(one))
        rounds.note_labels(dataset)
        rounds.add_round(replace(picked, sheet=free.path.name))
        rounds.write()
        return outputs.write(free, table)
