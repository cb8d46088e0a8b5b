"""to_label.csv: the user's table, with the picks marked."""

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.outputs import Output, Outputs
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.data.picks import PICK, ROUND, SHEET, Picks, Sheet
from fewlabel.readers.tables.raw import name_key
from fewlabel.readers.tables.table_files import read_raw


def sheet_for(dataset: Dataset) -> Sheet:
    """Return the table that the data came with, or else make one."""
    if dataset.sheet is not None:
        return dataset.sheet
    reading = dataset.reading
    label, id_at = reading.label or "label", reading.id or "id"
    named = {reading.group or "group": dataset.subjects, reading.site or "site": dataset.sites}
    cells = pd.DataFrame({id_at: dataset.ids} | {name: values for name, values in named.items() if values is not None})
    features = dataset.examples if isinstance(dataset.examples, Table) else dataset.examples.clinical
    if features is not None:
        cells = cells.rename(columns={name: f"{name} of the case" for name in cells if name in features.frame})
        cells = cells.join(features.frame)
    cells[label] = dataset.outcome.texts(dataset.y)
    return Sheet(cells, dataset.ids, label, None if dataset.kind == "table" else id_at)


def check_no_labels_left_behind(dataset: Dataset, outputs: Outputs, of_others: set[str]) -> None:
    """Refuse to ask again for labels that were typed into a sheet, while the data are another file that lacks them."""
    label = sheet_for(dataset).label
    n_known = 0 if dataset.picks is None else np.count_nonzero(dataset.picks.kinds[dataset.labelled] != "")
    for path in sorted(outputs.folder.glob(f"{SHEET}*.csv")):
        if path.name in of_others or any(map(path.samefile, dataset.inputs)):
            continue
        cells = read_raw(path, [PICK]).cells if outputs.obstacle(Output(path)) else pd.DataFrame()
        n_typed = (cells[[label, PICK]] != "").all(axis=1).sum() if {label, PICK} <= set(cells) else 0
        if n_typed > n_known:
            raise InputError(
                f"{path} has labels for {n_typed} picks, and {dataset.name} for {n_known}. Give that file as the "
                "data, or copy its labels into yours. If you do not want them, move it out of the folder."
            )


def marked_table(sheet: Sheet, dataset: Dataset, picks: Picks) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the sheet with the columns that mark the picks, and the id of each row's case.

    A table of labels gains a row for each case that it lacks.
    """
    sheet = sheet.with_rows_for(dataset.ids)
    cells, cases = sheet.cells.reset_index(drop=True), sheet.cases
    if own := [name for name in cells if name_key(name) in (PICK, ROUND)]:
        raise InputError(
            f"{dataset.name} has a column {own[0]!r} of its own, and {SHEET}.csv marks the picks in columns named "
            f"{PICK} and {ROUND}. Rename yours."
        )
    of_rows = picks.take(pd.Index(dataset.ids).get_indexer(cases))
    rounds = pd.Series(of_rows.rounds, dtype="Int64").replace(0, pd.NA)
    return cells.assign(**{PICK: of_rows.kinds, ROUND: rounds}), cases
