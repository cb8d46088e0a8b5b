"""Matching a table of labels to cases by their ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewlabel.core.spelling import label_key
from fewlabel.core.wording import some
from fewlabel.data.picks import Sheet
from fewlabel.readers.bags.found_bags import refuse_bags, rows_by_value, value_per_bag
from fewlabel.readers.bags.id_matching import id_column, id_keys, resolve
from fewlabel.readers.case_table import CaseTable, by_case
from fewlabel.readers.labels import (
    label_column,
    read_labels,
)
from fewlabel.readers.options import Options
from fewlabel.readers.pick_columns import sheet_of, with_label_column
from fewlabel.readers.tables.raw import RawTable


@dataclass(frozen=True)
class Matched:
    """What is said of each case apart from its features."""

    labels: list[str]  # blank where unlabelled, and empty if none were given
    table: CaseTable
    id: str | None = None  # the column that names the cases in a table of labels
    clinical: RawTable | None = None  # a row for each case
    sheet: Sheet | None = None

    def take(self, positions: np.ndarray) -> "Matched":
        """Return what is said of some of the cases."""
        labels = [self.labels[at] for at in positions] if self.labels else []
        clinical = None if self.clinical is None else self.clinical.take(positions)
        return Matched(labels, self.table.take(positions), self.id, clinical, self.sheet)


class NamedRows:
    """The rows of a table, by the key of the id that each names in the column `id_at`."""

    def __init__(self, raw: RawTable, id_at: str, ids: Sequence[str]) -> None:
        self.raw, self.ids = raw, ids
        self.keys = id_keys(ids)
        written = raw.text(id_at)
        self.rows = rows_by_value(np.array(resolve(written, ids)))
        self.names = {key: written[at[0]] or f"row {raw.cells.index[at[0]]}" for key, at in self.rows.items()}
        self.unlisted = [name for name, key in zip(ids, self.keys, strict=True) if key not in self.rows]

    def id_of_each_row(self) -> np.ndarray:
        """Return for each row the id that it names, or a blank."""
        named = np.full(len(self.raw.cells), "", dtype=object)
        for name, key in zip(self.ids, self.keys, strict=True):
            named[self.rows.get(key, [])] = name
        return named

    def table(self, checked: Sequence[object]) -> RawTable:
        """Return a row for each id, which is empty if it has none. Several must agree in the columns `checked`."""
        rows = {name: self.rows.get(key, np.empty(0, dtype=int)) for name, key in zip(self.ids, self.keys, strict=True)}
        return by_case(self.raw, rows, checked)

    def columns(self, names: Sequence[str]) -> RawTable:
        """Return only these columns, with a row for each id."""
        table = self.table(names)
        cells = table.cells[list(names)].assign(**{name: table.series(name).array for name in names})
        return replace(table, cells=cells, derived={}, notes=[])


def match_labels(raw: RawTable, ids: Sequence[str], options: Options, noun: str = "bags") -> Matched:
    """Return each bag's label and row. A bag with no row is unlabelled. Messages call the bags `noun`."""
    keys = id_keys(ids)
    alike = [" and ".join(ids[at] for at in same) for same in rows_by_value(np.array(keys)).values() if len(same) > 1]
    refuse_bags(raw.source, {"ids that differ only in letter case": alike}, noun)
    raw = with_label_column(raw, options)
    label_at = label_column(raw, options.label)
    id_at = id_column(raw, ids, label_at, noun) if options.id is None else raw.column(options.id, "dataset.id")
    labels = read_labels(raw, label_at, options)
    rows = NamedRows(raw, id_at, ids)
    by_name = {rows.names[key]: inside for key, inside in rows.rows.items()}
    label_of = dict(zip(rows.rows, value_per_bag(raw.source, by_name, "labels", labels), strict=True))

    # A row whose class is left out needs no file.
    wanted = {label_key(name) for name in options.classes or labels} - {""}
    absent = label_of.keys() - set(keys)
    lost = [name for key, name in rows.names.items() if key in absent and label_key(label_of[key]) in wanted]
    if not options.for_model:
        refuse_bags(f"{raw.source}, by its column {id_at!r}", {"labelled, but with no file": lost}, noun)
    raw.notes.append(f"Matched {len(ids) - len(rows.unlisted)} {noun} to {raw.source} by its column {id_at!r}.")
    if lost:
        raw.notes.append(f"{len(lost)} labelled rows of {raw.source} name none of these {noun}: {some(lost, 3)}.")
    if unlisted := rows.unlisted:
        raw.notes.append(
            f"{len(unlisted)} {noun} have no row in {raw.source}, and are unlabelled: {some(unlisted, 3)}."
        )

    clinical = list(dict.fromkeys(raw.columns(options.clinical, "dataset.clinical")))
    listed = np.array([key in rows.rows for key in keys])
    table = CaseTable(rows.table([options.group, options.site]), id_at, label_at, clinical, listed)
    sheet = sheet_of(raw, rows.id_of_each_row(), label_at, id_at)
    columns = rows.columns(clinical) if clinical else None
    return Matched([label_of.get(key, "") for key in keys], table, id_at, columns, sheet)
