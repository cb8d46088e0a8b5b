"""The columns that `suggest` and `fit` add to a user's table. They are set apart before anything else is read."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Setting
from fewlabel.core.wording import suggestion
from fewlabel.data.dataset import Dataset
from fewlabel.data.picks import CHECK, CHOSEN, PICK, ROUND, SHEET, Picks, Sheet
from fewlabel.readers.inferred_labels import with_sources_apart
from fewlabel.readers.labels import (
    expected_columns,
)
from fewlabel.readers.options import Options
from fewlabel.readers.tables.raw import TEXT, RawTable

KINDS, ROUNDS = "(the picks)", "(their rounds)"  # among a table's derived text
_ESCAPED_FORMULA = r"^'([-=+@])"


def with_picks_apart(raw: RawTable) -> RawTable:
    """Move the columns of picks, and those of labels.csv, out of the cells and into the table's derived text.

    A table that `suggest` wrote also loses the apostrophes that kept its text from running as formulas.
    """
    raw = with_sources_apart(raw)
    pick_at, round_at = raw.find(PICK), raw.find(ROUND)
    if not pick_at:
        if round_at and SHEET in raw.source:
            raise InputError(
                f"{raw.source} has lost its column {PICK!r}, which says which cases may score. Restore it."
            )
        return raw
    kinds = np.array([kind.casefold() for kind in raw.text(pick_at)], dtype=object)
    are_no_picks = ~np.isin(kinds, ("", CHECK, *CHOSEN))
    if round_at and are_no_picks.any():
        raise InputError(f"{raw.first_cell(pick_at, are_no_picks)}. A pick is teach, check, settle or blank.")
    if not round_at and (are_no_picks.any() or (kinds == "").all()):
        return raw  # a column of the user's own
    rounds = raw.text(round_at) if round_at else np.full(len(kinds), "", dtype=object)
    cells = raw.cells.drop(columns=[pick_at, *filter(None, [round_at])])
    for name in [name for name in cells if cells[name].dtype == TEXT]:
        cells[name] = cells[name].str.replace(_ESCAPED_FORMULA, r"\1", regex=True)
    cells.columns = cells.columns.str.replace(_ESCAPED_FORMULA, r"\1", regex=True)
    return replace(raw, cells=cells, derived=raw.derived | {KINDS: kinds, ROUNDS: rounds})


def with_label_column(raw: RawTable, options: Options) -> RawTable:
    """Add an empty column of labels to a table that is yet to be labelled, unless its name may be misspelt."""
    names = expected_columns(options.label)
    is_there = raw.find(*names) or names[0].lstrip("-").isdecimal()  # by name or by position
    if not options.to_label or is_there or (options.label is not None and suggestion(names[0], raw.cells.columns)):
        return raw
    finding = f"{raw.source} has no column {names[0]!r}, so no case has a label."
    raw.notes.append(Message(finding, " If some do, set ", Setting("dataset.label"), "."))
    lacking = [names[0], *([options.event] if isinstance(options.event, str) and not raw.find(options.event) else [])]
    return replace(raw, cells=raw.cells.assign(**dict.fromkeys(lacking, pd.array([""] * len(raw.cells), dtype=TEXT))))


def sheet_of(raw: RawTable, cases: np.ndarray, label: str, id_at: str | None = None) -> Sheet:
    """Return a table of labels with the picks that it marks. `cases` has the id of each row's case."""
    picks = None
    if KINDS in raw.derived:
        rounds = pd.Series(raw.derived[ROUNDS]).str.extract(r"^(\d{1,6})")[0].fillna("0").to_numpy(dtype=int)
        picks = Picks(raw.derived[KINDS], rounds)
    return Sheet(raw.cells, np.asarray(cases, dtype=object), label, id_at, picks)


def with_sheet(dataset: Dataset, sheet: Sheet | None, options: Options) -> Dataset:
    """Add the picks that the sheet marks. The sheet itself is large, and kept only to be written again."""
    if sheet is None:
        return dataset
    is_whole = sheet.label in sheet.cells  # and the labels were not given beside it
    return replace(dataset, picks=sheet.picks_of(dataset.ids), sheet=sheet if options.to_label and is_whole else None)
