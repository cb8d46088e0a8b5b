"""to_label.csv: the user's table, with the picks marked."""

import numpy as np
import pandas as pd

from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.data.picks import PICK, ROUND, Picks, Sheet


def sheet_for(dataset: Dataset) -> Sheet:
    """Return the table that the data came with, or else make one."""
    if dataset.sheet is not None:
        return dataset.sheet
    reading, is_table = dataset.reading, isinstance(dataset.examples, Table)
    label, id_at = reading.label or "label", reading.id or "id"
    named = {reading.group or "group": dataset.groups, reading.site or "site": dataset.sites}
    cells = pd.DataFrame({id_at: dataset.ids} | {name: values for name, values in named.items() if values is not None})
    features = dataset.examples if isinstance(dataset.examples, Table) else dataset.examples.clinical
    cells = cells if features is None else cells.join(features.frame, lsuffix=" of the case")
    cells[label] = np.array([*dataset.classes, ""])[dataset.y]
    return Sheet(cells, dataset.ids, label, None if is_table else id_at)


def marked_table(sheet: Sheet, dataset: Dataset, picks: Picks) -> pd.DataFrame:
    """A table of labels gains a row for each case that it lacks."""
    cells, cases = sheet.cells.reset_index(drop=True), sheet.cases
    if sheet.id and len(unlisted := dataset.ids[~pd.Index(dataset.ids).isin(cases)]):
        rows = pd.concat([cells.astype(object), pd.DataFrame({sheet.id: unlisted})], ignore_index=True)
        cells, cases = rows, np.r_[cases, unlisted]
    of_rows = picks.take(pd.Index(dataset.ids).get_indexer(cases))
    return cells.assign(**{PICK: of_rows.kinds, ROUND: pd.Series(of_rows.rounds, dtype="Int64").replace(0, pd.NA)})
