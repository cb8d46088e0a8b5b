"""Matching a table of labels to bags by their ids."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.wording import some
from fewlabel.data.classes import label_key
from fewlabel.data.picks import Sheet
from fewlabel.data.schema import Schema
from fewlabel.readers.bags.found_bags import members, one_each, refuse
from fewlabel.readers.bags.id_matching import id_column, resolve, slide_key
from fewlabel.readers.bags.named_subjects import completed
from fewlabel.readers.columns import roles
from fewlabel.readers.columns.sites import site_column, site_names
from fewlabel.readers.columns.subjects import subject_column
from fewlabel.readers.options import Options
from fewlabel.readers.pick_columns import sheet_of, with_label_column
from fewlabel.readers.tables.raw import TEXT, RawTable


@dataclass(frozen=True)
class Matched:
    """What is known of each case beside its features, with a blank for a gap. None where nothing says."""

    labels: list[str]
    groups: list[str] | None = None
    sites: list[str] | None = None
    reading: Schema = field(default_factory=Schema)  # names the columns that gave them
    clinical: RawTable | None = None  # a row for each case
    sheet: Sheet | None = None


class NamedRows:
    """The rows of a table, by the key of the id that each names in the column `id_at`."""

    def __init__(self, raw: RawTable, id_at: str, ids: Sequence[str]) -> None:
        self.raw, self.keys, written = raw, [slide_key(name) for name in ids], raw.text(id_at)
        self.rows = members(np.array(resolve(written, ids)))
        self.names = {key: written[at[0]] or f"row {raw.cells.index[at[0]]}" for key, at in self.rows.items()}
        self.unlisted = [name for name, key in zip(ids, self.keys, strict=True) if key not in self.rows]

    def by_key(self, what: str, values: Sequence[str]) -> dict[str, str]:
        """Return the one value that the rows of each id give. `what` names the values, should they conflict."""
        named = {self.names[key]: inside for key, inside in self.rows.items()}
        return dict(zip(self.rows, one_each(self.raw.source, named, what, values), strict=True))

    def for_ids(self, what: str, values: Sequence[str]) -> list[str]:
        """Return a value for each id, which is blank if it has no row."""
        value_of = self.by_key(what, values)
        return [value_of.get(key, "") for key in self.keys]

    def cases(self, ids: Sequence[str]) -> np.ndarray:
        """Return for each row the id that it names, or a blank."""
        named = np.full(len(self.raw.cells), "", dtype=object)
        for name, key in zip(ids, self.keys, strict=True):
            named[self.rows.get(key, [])] = name
        return named

    def table(self, columns: Sequence[str]) -> RawTable:
        """Return these columns with a row for each id, under its number in the file. One with no row has blanks."""
        raw = self.raw
        cells = {name: self.for_ids(f"values of {name}", list(raw.text(name))) for name in columns}
        numbers = [raw.cells.index[self.rows[key][0]] if key in self.rows else 0 for key in self.keys]
        return RawTable(raw.source, pd.DataFrame(cells, numbers, dtype=TEXT), nominal=raw.nominal)


def match_labels(raw: RawTable, ids: Sequence[str], options: Options, noun: str = "bags") -> Matched:
    """Return each bag's label, group and site. A bag with no row is unlabelled. Messages call the bags `noun`."""
    keys = [slide_key(name) for name in ids]
    alike = [" and ".join(ids[at] for at in same) for same in members(np.array(keys)).values() if len(same) > 1]
    refuse(raw.source, {"ids that differ only in letter case or ending": alike})
    raw = with_label_column(raw, options)
    label_at = roles.label_column(raw, options.label)
    id_at = id_column(raw, ids, label_at, noun) if options.id is None else raw.column(options.id, "dataset.id")
    site_at = site_column(raw, options, label_at)
    labels, rows = roles.read_labels(raw, label_at, options), NamedRows(raw, id_at, ids)
    label_of = rows.by_key("labels", labels)
    wanted = {label_key(name) for name in options.classes or labels} - {""}
    absent = label_of.keys() - set(keys)
    lost = [name for key, name in rows.names.items() if key in absent and label_key(label_of[key]) in wanted]
    if not options.for_model:
        refuse(f"{raw.source}, by its column {id_at!r}", {"labelled, but with no file": lost})
    raw.notes.append(f"Matched {len(ids) - len(rows.unlisted)} {noun} to {raw.source} by its column {id_at!r}.")
    if lost:
        raw.notes.append(f"{len(lost)} labelled rows of {raw.source} name none of these {noun}: {some(lost, 3)}.")
    if unlisted := rows.unlisted:
        raw.notes.append(
            f"{len(unlisted)} {noun} have no row in {raw.source}, and are unlabelled: {some(unlisted, 3)}."
        )
    groups, clinical = None, list(dict.fromkeys(raw.columns(options.clinical, "dataset.clinical")))
    if group_at := subject_column(raw, options, [id_at, label_at, site_at, *clinical], labels):
        groups = completed(keys, rows.by_key("groups", list(raw.text(group_at))))
        if unknown := groups.count(""):
            raw.notes.append(
                f"{unknown} {noun} have no known group, and each counts as its own. A row with a blank label gives one."
            )
    elif options.group is None and unlisted:
        groups = _namesakes(raw, keys, [key for key in rows.rows if key], noun)
    sites = rows.for_ids("sites", list(site_names(raw.text(site_at), options.missing))) if site_at else None
    missing = list(map(str, options.missing or []))
    reading = Schema(id=id_at, label=label_at, group=group_at, site=site_at, missing=missing)
    _refuse_other_roles(clinical, reading)
    columns = rows.table(clinical) if clinical else None
    sheet = sheet_of(raw, rows.cases(ids), label_at, id_at)
    return Matched([label_of.get(key, "") for key in keys], groups, sites, reading, columns, sheet)


def _refuse_other_roles(clinical: list[str], reading: Schema) -> None:
    for role in ("label", "id", "group", "site"):
        if (column := getattr(reading, role)) in clinical:
            raise InputError(f"dataset.clinical names {column!r}, which is the {role} and never a feature. Remove it.")


def _namesakes(raw: RawTable, keys: list[str], listed: list[str], noun: str) -> list[str] | None:
    """Where each row is a subject of its own, keep P1-b, which has no row, with P1-a."""
    groups = completed(keys, {key: key for key in listed})
    pairs = [f"{key} with {group}" for key, group in zip(keys, groups, strict=True) if group not in ("", key)]
    if not pairs:
        return None
    raw.notes.append(
        f"{len(pairs)} {noun} with no row stay on one side of each fold with one whose name starts alike: "
        f"{some(pairs, 3)} (dataset.group=none turns it off)."
    )
    return groups
