"""`dataset=bags`: a user's bags, in any of the layouts that are read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewlabel.core.errors import InputError, Question
from fewlabel.core.messages import Message, Phrase, Setting, Settings, joined
from fewlabel.core.wording import some
from fewlabel.data.copies import find_copies
from fewlabel.data.dataset import Dataset
from fewlabel.readers.bags.array_bags import bag_keys, holds_arrays, read_arrays
from fewlabel.readers.bags.bag_files import FEATURE_SUFFIXES, is_features
from fewlabel.readers.bags.bag_search import SeveralSets
from fewlabel.readers.bags.clinical_columns import split_options, with_clinical
from fewlabel.readers.bags.folder_bags import bag_paths, scan_bags
from fewlabel.readers.bags.found_bags import FoundBags
from fewlabel.readers.bags.given_labels import GivenLabels
from fewlabel.readers.bags.joined_slides import by_patient, with_joined_slides
from fewlabel.readers.bags.label_table import Matched
from fewlabel.readers.bags.long_bags import read_long_table
from fewlabel.readers.bags.mat_bags import read_mat_bags
from fewlabel.readers.case_table import BAG_NAME
from fewlabel.readers.columns.subjects import Subjects
from fewlabel.readers.labels import (
    encode_labels,
)
from fewlabel.readers.options import Names, Options, parse_arguments
from fewlabel.readers.per_case import aligned, by_name
from fewlabel.readers.pick_columns import with_sheet
from fewlabel.readers.tables.raw import cell_text
from fewlabel.readers.tables.sources import files_among, is_path, is_table, table_source
from fewlabel.readers.tables.table_files import SPREADSHEETS, existing, stem

PATH, LABEL, LABELS, ID = (Setting(f"dataset.{name}") for name in ("path", "label", "labels", "id"))
AS_IMAGES = Phrase("dataset=images", "read_images")
NO_TABLE = Message("no table is given as ", LABELS)


class Layout(Enum):
    """How bags are stored."""

    ARRAYS = auto()  # a list or dict of them, in memory
    FILES = auto()  # a file of features, or a folder of images, for each
    MAT = auto()  # one MATLAB file
    LONG = auto()  # a table with a row for each instance


def layout_of(source: object) -> Layout:
    """Tell the layout from a path's ending, or from the type of data in memory."""
    if not isinstance(source, Path):
        return Layout.ARRAYS if holds_arrays(source) else Layout.LONG
    if source.is_dir() or source.suffix.lower() in FEATURE_SUFFIXES:
        return Layout.FILES
    return Layout.MAT if source.suffix.lower() == ".mat" else Layout.LONG


def read_bags(
    path: str | PathLike[str] | pd.DataFrame | Sequence[ArrayLike] | Mapping[Any, ArrayLike] | np.ndarray | None,
    labels: object = None,
    *,
    bag: object = None,
    label: object = None,
    id: object = None,
    outcome: str | None = None,
    event: object = None,
    follow_up: object = None,
    name: str | None = None,
    group: object = None,
    site: object = None,
    order: object = None,
    clinical: Names = None,
    positive: object = None,
    classes: Names = None,
    merge: Names = None,
    drop: Names = None,
    keep: Names = None,
    categorical: Names = None,
    numeric: Names = None,
    missing: Names = None,
    decimal: str | None = None,
    sheet: str | None = None,
    image_size: int | None = None,
    slides: str | PathLike[str] | pd.DataFrame | None = None,
    to_label: bool = False,
) -> Dataset:
    """Read bags of instances, as `dataset=bags` does. The input is never changed.

    Parameters
    ----------
    path : path, DataFrame, or list or dict of arrays
        A folder of feature files or of image folders, a .mat file, or a long table with a row for each instance. Or an
        array for each bag: instances x features, or uint8 images with their channels first or last.
    labels : path, DataFrame, sequence or dict, optional
        A table with each bag's id and label, a dict or Series from ids to labels, or for arrays a sequence in their
        order. None and NaN are unlabelled. So is -1 outside a table, unless the only other label is 1.
    bag : column or sequence, default: the column named bag_id or bag
        The bag of each row of a long table. Otherwise the patients, given as `group` is, whose slides are then joined.
    label : column or sequence, default: the column named label or class
        The labels, in `labels` or else for each row of the long table.
    id : column or sequence, optional
        The column of `labels` that names the bags, or an id for each array. By default the arrays of a dict are named
        by their keys, and those of a list are numbered from 1.
    name : str, default: the stem of the path, or "bags"
        The dataset's name in results.
    group : column, sequence, dict or "none", optional
        The subjects, whose bags stay on one side of each fold. A sequence has one for each array, or each row of a long
        table, and a dict one for each id. By default they are looked for.
    site : column, sequence or dict, optional
        The hospital, batch or scanner of each bag, given as `group` is. It is never a feature.
    order : column, sequence, dict or "none", optional
        The time of each bag, given as `group` is. Folds then test contiguous blocks. By default it is looked for.
    clinical : list of columns, optional
        Columns of the table `labels`, such as age and stage, that join the model where they help it.
    outcome, event, follow_up, positive, classes, merge, missing, sheet : optional
        As for `read_table`.
    drop, keep, numeric, decimal, categorical : optional
        As for `read_table`, for the clinical columns. All but `categorical` also serve the columns of a long table.
    image_size : int, optional
        The side, in pixels, of the square to which images are scaled.
    slides : path or DataFrame, optional
        A table of each patient's slides, where `labels` has a row for each patient.
    to_label : bool, optional
        Whether the data are read for `suggest`. They then need no labels yet, and their table is kept.

    Returns
    -------
    Dataset
        Its `notes` say what was left out or assumed.

    Raises
    ------
    InputError
        If the data cannot be used, or leave open something that changes the result.

    Examples
    --------
    >>> read_bags({"a": np.eye(3), "b": np.ones((5, 3)), "c": np.zeros((2, 3))}, {"a": "tumour", "b": "normal"})
    bags: 3 bags of instances with 3 features; 1 labelled "normal", 1 labelled "tumour" (positive); 1 unlabelled
    """
    options, settings = parse_arguments(locals())
    for_clinical, options = split_options(options)
    source: Any = existing(path, "dataset.path") if is_path(path) else path
    layout = layout_of(source)
    joins_slides = layout is not Layout.LONG and options.bag is not None
    if joins_slides:
        options = by_patient(options)
    given = _given_labels(layout, labels, slides, options)
    _refuse_idle_settings(source, layout, given, options)
    files, subjects = [source], None
    with options.questions:
        if layout is Layout.ARRAYS:
            found, given = _from_arrays(source, given, options)
            matched = given.match(found.ids)
        elif layout is Layout.FILES:
            paths = _paths_of_bags(source, given.has_labels or to_label, image_size)
            matched = given.match(list(paths))  # before the slow scan
            labelled = set(compress(paths, matched.labels))
            found = scan_bags(source, paths, image_size, tables=files_among(*given.tables), needed=labelled)
            matched = matched.take(pd.Index(list(paths)).get_indexer(found.ids))
            files = list(paths.values())
        elif layout is Layout.MAT:
            found = read_mat_bags(source)
            matched = given.match(found.ids)
        else:
            found, matched, subjects = read_long_table(source, given, options)
        name = name or (stem(source) if isinstance(source, Path) else "bags")
        dataset = _dataset(found, matched, subjects, str(name), by_name(options), in_order=layout is not Layout.FILES)
        if matched.clinical is not None:
            kept = pd.Index(found.ids).get_indexer(dataset.ids)
            dataset = with_clinical(dataset, matched.clinical.take(kept), for_clinical)
    dataset = with_joined_slides(dataset) if joins_slides else dataset
    return replace(dataset, settings=settings, inputs=files_among(*files, *given.tables))


def _given_labels(layout: Layout, labels: object, slides: object, options: Options) -> GivenLabels:
    """Sort what is said about whole bags into tables and values. A long table's rows may have values of their own."""
    tables, values = [], {}
    if not is_table(labels):
        values["label"] = labels
    elif labels is not None:
        tables.append(table_source(labels, "dataset.labels"))
    if not tables:
        _refuse_idle(NO_TABLE, slides=slides)
    elif slides is not None:
        tables.append(table_source(slides, "dataset.slides"))
    per_case = options.per_case()
    if "label" in per_case and (labels is not None or layout is not Layout.LONG):
        raise InputError("Give the labels of whole bags as ", LABELS, ". Here ", LABEL, " names a table's column.")
    if "id" in per_case and layout is not Layout.ARRAYS:
        raise InputError("These bags have ids already. Here ", ID, " names a column of ", LABELS, ".")
    for role in ("event", "follow_up", "group", "site", "order"):
        if role in per_case and (layout is not Layout.LONG or isinstance(per_case[role], Mapping)):
            values[role] = per_case[role]
    return GivenLabels(tables, values, options)


def _refuse_idle_settings(source: object, layout: Layout, given: GivenLabels, options: Options) -> None:
    """Refuse each setting that would do nothing for these data, since the user then expects something else."""
    where = source if isinstance(source, Path) else f"the {type(source).__name__}"
    is_long, may_hold_labels = layout is Layout.LONG, layout in (Layout.LONG, Layout.MAT)

    def refuse(reason: str, *settings: str) -> None:
        _refuse_idle(reason, **{setting: getattr(options, setting) for setting in settings})

    refuse(Message("it names no column of ", Setting("dataset.clinical")), "categorical")
    if not given.tables:
        refuse(NO_TABLE, "clinical")
    if not is_long:
        decimal = [] if options.clinical else ["decimal"]
        refuse(f"{where} is no long table", "drop", "keep", "numeric", *decimal)
    if not any(file.suffix.lower() in SPREADSHEETS for file in files_among(source, *given.tables)):
        refuse("no workbook is read", "sheet")
    if may_hold_labels:
        refuse(f"{where} holds no images", "image_size")
    if given.tables or not (given.has_labels or may_hold_labels):  # bags with no labels are refused later
        return
    if "id" not in options.per_case():
        refuse(NO_TABLE, "id")
    if given.has_labels or not is_long:
        refuse(NO_TABLE, "label")
    if is_long:
        return
    for role in ("event", "follow_up", "group", "site", "order"):
        value = getattr(options, role)
        if not (role in given.values or value == "none" or str(value).startswith(BAG_NAME)):
            refuse(NO_TABLE, role)
    if not given.has_labels:
        refuse(NO_TABLE, "missing", "merge")


def _refuse_idle(reason: str, **settings: object) -> None:
    given = [key for key, value in settings.items() if (bool(value) if isinstance(value, list) else value is not None)]
    if given:
        names = joined(", ", [Setting(f"dataset.{key}") for key in given])
        raise InputError("Leave out ", names, ", which would do nothing: ", reason, ".")


def _from_arrays(source: object, given: GivenLabels, options: Options) -> tuple[FoundBags, GivenLabels]:
    if not given.has_labels and not options.to_label:
        raise InputError("Give the bags' labels as ", LABELS, ", with None for each bag that has none.")
    found, keys = read_arrays(source, options.image_size), bag_keys(source)
    if not found.bags.are_images:
        _refuse_idle("the bags are features, not images", image_size=options.image_size)
    ids = options.per_case().get("id")
    if ids is not None:
        found = replace(found, ids=[cell_text(one) for one in aligned(ids, "id", len(found.ids), keys)])
        given = replace(given, options=replace(options, id=None))
    if bad := [repr(name) for name, count in Counter(found.ids).items() if count > 1 or not name]:
        raise InputError(f"Every bag needs an id of its own, and these are empty or repeat: {some(bad)}.")
    return found, given.for_arrays(keys, found.ids, are_named=ids is not None)


def _paths_of_bags(source: Path, has_labels: bool, image_size: int | None) -> dict[str, Path]:
    """Return the bags in a folder, if they are one cohort and have labels."""
    try:
        paths = bag_paths(source)
    except SeveralSets as sets:
        answers = {f"For {folder.relative_to(source)}": {"path": folder} for folder in sets.folders}
        raise Question(f"{sets.cause} Which should be read?", answers) from sets
    if any(map(is_features, paths.values())):
        _refuse_idle(f"the bags in {source} are features, not images", image_size=image_size)
    if source.is_dir() and has_labels:
        return paths
    scan_bags(source, dict([next(iter(paths.items()))]), image_size)  # says so if these are no bags at all
    advice = Message("the table of their labels as ", Settings({LABELS.key: "labels.csv"}), ".")
    if source.is_file():
        raise InputError(f"{source} is one bag. Give its folder as ", PATH, ", and ", advice)
    if not any(map(is_features, paths.values())):
        advice += Message(" If each image is a case, and the folders are classes, use ", AS_IMAGES, ".")
    raise InputError(f"{source} holds {len(paths)} bags. Give ", advice)


def _dataset(
    found: FoundBags, matched: Matched, subjects: Subjects | None, name: str, options: Options, in_order: bool
) -> Dataset:
    """`subjects` are given if they have been looked for already. `in_order` says whether the bags have an order."""
    labels = matched.labels or found.labels
    outcome, y, kept, notes = encode_labels(labels, name, options)
    bags = found.bags.take(kept)
    table = matched.table.take(kept)
    means = found.mean_frame().take(kept)
    copies = None if options.group == "none" else find_copies(bags)
    subjects = subjects or table.find_subjects([], means, [labels[bag] for bag in kept], options, copies)
    table.raw.notes[:0] = found.notes
    ids = np.array(found.ids)[kept]
    reading = replace(found.reading, id=matched.id)
    dataset = Dataset(name, bags, y, (), ids, outcome=outcome, notes=notes, reading=reading)
    return with_sheet(table.complete(dataset, subjects, means, copies, options, in_order), matched.sheet, options)
