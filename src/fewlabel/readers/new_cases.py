"""Reading new cases so that they match those a model was trained on."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.checks import check_choice
from fewlabel.core.errors import InputError, Question
from fewlabel.core.messages import Message, Option
from fewlabel.core.wording import some
from fewlabel.data.column_names import names_ids, names_subjects
from fewlabel.data.copies import find_copies
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.data.grouping import merge_groups
from fewlabel.data.schema import Schema
from fewlabel.dependence.id_parts import barcode_patients
from fewlabel.readers.as_options import settings_as_options
from fewlabel.readers.bags.array_bags import bag_keys, holds_arrays, read_arrays
from fewlabel.readers.bags.clinical_columns import read_new_clinical, rows_of_new_bags
from fewlabel.readers.bags.folder_bags import ALL_ZERO, NO_INSTANCES, bag_paths, scan_bags
from fewlabel.readers.bags.found_bags import FoundBags, dimensions, rows_by_value
from fewlabel.readers.bags.joined_slides import joined_bags
from fewlabel.readers.bags.long_bags import BAG_NAMES, bag_rows, pack
from fewlabel.readers.bags.mat_bags import read_mat_bags
from fewlabel.readers.case_table import CaseTable, by_case
from fewlabel.readers.columns.by_schema import SchemaReader
from fewlabel.readers.columns.non_features import ROW_NAMES
from fewlabel.readers.columns.sites import site_names
from fewlabel.readers.columns.subjects import column_or_part, group_names
from fewlabel.readers.images.folders import ImageFolder
from fewlabel.readers.images.scanning import scan_images
from fewlabel.readers.pick_columns import with_picks_apart
from fewlabel.readers.tables.layout import LEFT_OUT
from fewlabel.readers.tables.numbers import STYLES
from fewlabel.readers.tables.raw import RawTable
from fewlabel.readers.tables.sources import read_side_table, table_source
from fewlabel.readers.tables.table_files import existing, read_raw
from fewlabel.readers.tables.transposed import Transposed
from fewlabel.readers.user_bags import Layout, layout_of


@dataclass(frozen=True)
class Cases:
    """New cases in the form that a model's method takes, with what else is known of them."""

    examples: Examples
    ids: np.ndarray
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # the notes that bear on how far the predictions can be trusted
    groups: np.ndarray | None = None  # text, spelled as in `Dataset.groups`
    sites: np.ndarray | None = None  # text; blank where it is not known
    has_own_ids: bool = True  # if not, the ids only number the cases
    subgroups: dict[str, np.ndarray] = field(default_factory=dict)  # each case's, by the columns that `by` named

    @property
    def coords(self) -> Sequence[np.ndarray | None] | None:
        """The coordinates of each bag's instances, if they are bags with any."""
        return getattr(self.examples, "coords", None)

    def by_patient(self) -> tuple["Cases", list[np.ndarray]]:
        """Return the cases with each group's slides joined into one bag, and the positions of each one's slides."""
        assert isinstance(self.examples, Bags)
        members = rows_by_value(self.ids if self.groups is None else self.groups)
        slides, doubts = list(members.values()), list(self.doubts)
        if self.groups is None:
            advice = "Give a table of slides and patients as ", Option("clinical"), "."
            doubts.append(Message("The model joins a patient's slides, and here each slide stands alone. ", *advice))
        firsts = self.take(np.array([own[0] for own in slides]))
        bags, ids = joined_bags(self.examples, slides), np.array(list(members))
        return replace(firsts, examples=bags, ids=ids, doubts=doubts), slides

    def take(self, positions: np.ndarray) -> "Cases":
        """Return some of the cases, with the notes on all of them."""
        return replace(
            self,
            examples=self.examples.take(positions),
            ids=self.ids[positions],
            groups=None if self.groups is None else self.groups[positions],
            sites=None if self.sites is None else self.sites[positions],
            subgroups={column: values[positions] for column, values in self.subgroups.items()},
        )


@dataclass(frozen=True)
class NewData:
    """New cases with what they were read from, which may say more about them than a model needs."""

    cases: Cases
    raw: RawTable | None = None  # their table, long or not
    found: FoundBags | None = None  # if they are bags
    rows: dict[str, np.ndarray] | None = None  # of each bag in a long table
    names: RawTable | None = None  # of the files and folders of images

    def table(self, checked: Sequence[object]) -> RawTable:
        """Return a row for each case. The rows of a bag must agree in the columns `checked`."""
        if self.raw is None:
            return self.names or CaseTable.of_names(list(self.cases.ids)).raw
        return self.raw if self.rows is None else by_case(self.raw, self.rows, checked)

    def with_groups_and_sites(self, table: RawTable, group: object, site: object, missing: list[str]) -> Cases:
        """Return the cases with the subjects and sites in these columns of a table, if it has them.

        Bags are also grouped by the patients in their TCGA barcodes, and with their copies.
        """
        ids = list(self.cases.ids)
        group_at, site_at = column_or_part(table, group), table.find(site)
        written = list(table.text(group_at)) if group_at else [""] * len(ids)
        copies = None
        if self.found is not None:
            written = [given or patient for given, patient in zip(written, barcode_patients(ids), strict=True)]
            copies = find_copies(self.found.bags)
        groups = group_names(written, ids) if any(written) else None
        if copies is not None:
            groups = merge_groups(group_names(written, ids), copies)
        return replace(self.cases, groups=groups, sites=site_names(table.text(site_at), missing) if site_at else None)


def schema_of(dataset: Dataset) -> Schema:
    """Return what a model keeps of its training data, to read new cases the same way and to check them."""
    return dataset.reading.describing(dataset.examples)


def read_cases(
    data: Any,
    schema: Schema,
    accept: Collection[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    clinical: Any = None,
) -> Cases:
    """Read a path, a DataFrame, an array of rows, or a list or dict of bags as arrays.

    `clinical` is a table, as a path or DataFrame, of the bags' ids, with the model's clinical columns or the patients.
    """
    cases = read_new_data(data, schema, accept, decimal, sheet, clinical).cases
    return cases.by_patient()[0] if schema.joins_slides else cases


def read_new_data(
    data: Any, schema: Schema, accept: Collection[str], decimal: str | None, sheet: str | None, clinical: Any
) -> NewData:
    """Do the work of `read_cases`, and keep the table or bags that were read."""
    accept = [accept] if isinstance(accept, str) else accept
    if clinical is None and schema.clinical:
        raise InputError(
            f"This model needs each bag's {some(schema.clinical, 20)}. ",
            Message("Give a table of the bags' ids and these columns as ", Option("clinical"), "."),
        )
    if clinical is not None and not (schema.clinical or (schema.kind != "table" and schema.group)):
        raise InputError(
            "Leave out ", Option("clinical"), ", which would do nothing: this model has no clinical columns."
        )
    new = _read_examples(data, schema, accept, decimal, sheet)
    own = new.table([schema.group, schema.site])
    if clinical is None:
        return replace(new, cases=new.with_groups_and_sites(own, schema.group, schema.site, schema.missing))
    with settings_as_options():
        source = table_source(clinical, "dataset.clinical")
    table = read_side_table(source, list(schema.clinical), "clinical columns", None if new.raw else sheet)
    rows = rows_of_new_bags(table, list(new.cases.ids), schema)
    both = CaseTable(rows.table([schema.group])).with_columns_of(CaseTable(own)).raw
    cases = new.with_groups_and_sites(both, schema.group, schema.site, schema.missing)
    if schema.clinical:
        assert isinstance(cases.examples, Bags)
        columns, doubts = read_new_clinical(rows, schema, accept, decimal)
        cases = replace(cases, examples=replace(cases.examples, clinical=columns), doubts=cases.doubts + doubts)
    elif not column_or_part(table, schema.group):
        raise InputError(
            Option("clinical"), f" would do nothing: {table.source} has no column {schema.group!r} of patients."
        )
    return replace(new, cases=cases)


def check_instances(bags: Bags, schema: Schema) -> None:
    """Refuse bags whose instances have another shape than the model's."""
    shapes = [dimensions(shape) for shape in (bags.instance_shape, schema.instance_shape)]
    if shapes[0] != shapes[1]:
        raise InputError(f"These instances have size {shapes[0]}, and the model was trained on {shapes[1]}.")


def _read_examples(
    data: Any, schema: Schema, accept: Collection[str], decimal: str | None, sheet: str | None
) -> NewData:
    check_choice("The decimal mark", decimal, (None, *STYLES))
    if schema.kind == "images":
        return _images(data, schema)
    if schema.kind == "bags" and (found := _whole_bags(data, schema)):
        check_instances(found.bags, schema)
        are_named = bag_keys(data) is not None if holds_arrays(data) else layout_of(Path(data)) is not Layout.MAT
        doubts = [note for note in found.notes if note.startswith((NO_INSTANCES, ALL_ZERO))]
        notes = [note for note in found.notes if note not in doubts]
        cases = Cases(found.bags, np.array(found.ids), notes, doubts, has_own_ids=are_named)
        return NewData(cases, found=found)
    if not schema.columns:
        raise InputError("This model was not trained on a table. Give a folder of bags like the one it was trained on.")
    raw = with_picks_apart(_raw_table(data, schema, sheet))
    id_at = _id_column(raw, schema)
    if id_at is None and schema.kind == "table":  # only their places name the cases, so an empty one keeps its place
        raw = raw.with_empty_rows()
    reader = SchemaReader(raw, schema, accept, decimal)
    frame = reader.read()
    doubts = [note for note in raw.notes if note.startswith(LEFT_OUT)] + reader.doubts  # those rows get no prediction
    raw.notes[:] = [note for note in raw.notes if note not in doubts]
    if schema.kind == "table":
        ids = raw.text(id_at) if id_at else raw.row_numbers()
        are_named = id_at is not None and not _only_counts_rows(id_at, ids)
        return NewData(Cases(Table(frame, schema.texts), ids, raw.notes, doubts, has_own_ids=are_named), raw)
    rows = bag_rows(raw, raw.find(schema.bag, *BAG_NAMES) or raw.column(schema.bag, "The bag ids"))
    found = pack(raw, rows, frame)
    return NewData(Cases(found.bags, np.array(found.ids), found.notes, doubts), raw, found, rows)


def _images(data: Any, schema: Schema) -> NewData:
    """File names such as 1.jpg recur in every cohort, so they are not taken to tell which images a model has seen."""
    if not isinstance(data, str | PathLike):
        raise InputError("This model was trained on images. Give the path of a folder of images, or of one image.")
    where = existing(data, "the data")
    folder = ImageFolder.read(where)
    images, _ = scan_images(where, folder.paths, schema.image_size, schema)
    found = FoundBags(images, list(folder.paths), folder.classes)
    cases = Cases(images, np.array(found.ids), notes=folder.notes, has_own_ids=False)
    return NewData(cases, found=found, names=folder.table(str(where), schema.id is None).raw)


def _only_counts_rows(column: str, ids: np.ndarray) -> bool:
    """Tell whether ids run 0, 1, 2 or 1, 2, 3, as those of any other file may, under a name that says no more."""
    counts = any(np.array_equal(ids.astype(str), (np.arange(len(ids)) + first).astype(str)) for first in (0, 1))
    return counts and not names_subjects(column)


def _id_column(raw: RawTable, schema: Schema) -> str | None:
    features = {raw.find(name) for name in schema.columns}
    id_like = [name for name in raw.cells if names_ids(name) or re.fullmatch(ROW_NAMES, name)]
    return raw.find(schema.id, *(name for name in id_like if name not in features))


def _whole_bags(data: Any, schema: Schema) -> FoundBags | None:
    """Read bags that are not in a long table."""
    shape = schema.instance_shape
    if isinstance(data, pd.DataFrame):
        return None
    if isinstance(data, str | PathLike):
        path = existing(data, "the data")
        if layout_of(path) is Layout.FILES:
            return scan_bags(path, bag_paths(path), schema.image_size, shape[0] if len(shape) == 3 else None)
        return read_mat_bags(path) if layout_of(path) is Layout.MAT else None
    if not holds_arrays(data):
        raise InputError(f"Give a list of arrays of shape (instances, {some(shape)}); images must be uint8.")
    return read_arrays(data, schema.image_size)


def _raw_table(data: Any, schema: Schema, sheet: str | None) -> RawTable:
    names = list(schema.columns)
    is_one_text = names == list(schema.texts[:1])
    if is_one_text and isinstance(data, str) and " " in data and not Path(data[:200]).suffix[1:].isalnum():
        raise InputError("A single string is taken for a file's path. Give texts as a list.")
    if is_one_text and np.ndim(data) == 1 and not (isinstance(data, pd.Series) and names[0] in data.index):
        data = pd.Series(data).to_frame(names[0])
    if isinstance(data, pd.Series):  # a single case
        data = data.to_frame().T.reset_index(drop=True).infer_objects()
    if isinstance(data, str | PathLike):
        path = existing(data, "the data")
        try:
            raw = read_raw(path, names, sheet, None if schema.transposed else False, like=schema)
        except Transposed:
            raw = read_raw(path, names, sheet, transpose=True)
        except Question as question:  # here its answers are the command's options
            raise question.with_options() from None
    elif isinstance(data, pd.DataFrame):
        raw = RawTable.from_frame(data, "the DataFrame")
    elif np.ndim(data) == 2 and np.shape(data)[1] == len(names):
        return RawTable.from_frame(pd.DataFrame(data, columns=names).infer_objects(), "the array")
    else:
        raise InputError(f"An array must have shape (rows, {len(names)}), with the columns {some(names)}.")
    return raw if schema.width is None else _by_position(raw, schema.width, schema.label_position)


def _by_position(raw: RawTable, width: int, label_position: int | None) -> RawTable:
    """Name the columns of a file like one that had no header, with or without its labels."""
    lacks_labels = raw.cells.shape[1] == width - 1
    places = [str(place) for place in range(width) if not (lacks_labels and place == label_position)]
    if raw.cells.shape[1] != len(places):
        raise InputError(
            f"{raw.source} has {raw.cells.shape[1]} columns. The model needs {width}, or one less without labels."
        )
    return replace(raw, cells=raw.cells.set_axis(places, axis=1))
