"""`dataset=images`: a user's folder of images, of which each is one case."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Setting
from fewlabel.core.spelling import label_key
from fewlabel.core.wording import counted
from fewlabel.data.copies import find_copies
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags
from fewlabel.readers.bags.given_labels import GivenLabels
from fewlabel.readers.bags.label_table import Matched
from fewlabel.readers.images.folders import ImageFolder
from fewlabel.readers.images.scanning import scan_images
from fewlabel.readers.labels import encode_labels
from fewlabel.readers.options import Names, Options, parse_arguments
from fewlabel.readers.per_case import by_name
from fewlabel.readers.pick_columns import with_sheet
from fewlabel.readers.tables.sources import files_among, is_table, table_source
from fewlabel.readers.tables.table_files import existing

GRID = 4  # an image's mean colour on so many squares a side stands for it in the search for subjects


def read_images(
    path: str | PathLike[str] | None,
    labels: object = None,
    *,
    label: object = None,
    id: object = None,
    outcome: str | None = None,
    event: object = None,
    follow_up: object = None,
    name: str | None = None,
    group: object = None,
    site: object = None,
    order: object = None,
    positive: object = None,
    classes: Names = None,
    merge: Names = None,
    keep: Names = None,
    missing: Names = None,
    sheet: str | None = None,
    image_size: int | None = None,
    to_label: bool = False,
) -> Dataset:
    """Read a folder of images, as `dataset=images` does. The input is never changed.

    Parameters
    ----------
    path : path
        A folder for each class, in which loose images and those in `unlabelled` have no label. With `labels`, any
        folder of images.
    labels : path, DataFrame, dict or "none", optional
        A table with each image's file name and label, or a dict or Series from file names to labels. "none" says that
        no image has a label yet, and that the folders are no classes.
    label, id : column, optional
        The columns of `labels` that hold the labels and the file names.
    name : str, default: the folder's name
        The dataset's name in results.
    group : column, dict or "none", optional
        The subjects, whose images stay on one side of each fold. By default they are looked for in `labels`, and in
        the names of files and folders. The column "folder" holds the folders that are no classes.
    site, order : column or dict, optional
        The hospital, batch or scanner of each image, and its time.
    outcome, event, follow_up, positive, classes, merge, keep, missing, sheet : optional
        As for `read_table`.
    image_size : int, default 32
        The side of the square of pixels that a neural method gets. A pretrained encoder reads the files themselves.
    to_label : bool, optional
        Whether the data are read for `suggest`. They then need no labels yet.

    Returns
    -------
    Dataset
        Its `notes` say what was left out or assumed.

    Raises
    ------
    InputError
        If a file is damaged, or the data leave open something that changes the result.
    """
    options, settings = parse_arguments(locals())
    where = existing(path, "dataset.path")
    folder = ImageFolder.read(where)
    has_no_labels = isinstance(labels, str | Path) and str(labels) == "none"
    given = _given_labels(None if has_no_labels else labels, options)
    by_folder = not (has_no_labels or given.has_labels)
    if by_folder and not any(folder.classes) and not to_label:
        raise InputError(
            f"No image in {where} has a label. Put some into a folder for each class, or give a table of file names "
            "and labels as ",
            Setting("dataset.labels"),
            ". To choose which to label first, use suggest.",
        )
    with options.questions:
        if not given.has_labels:
            texts = folder.classes if by_folder else [""] * len(folder.paths)
            given = replace(given, values=given.values | {"label": dict(zip(folder.paths, texts, strict=True))})
        matched = given.match(list(folder.paths), "images")  # before the slow scan
        if not by_folder:
            matched.table.raw.notes.extend(_overruled(folder, matched.labels))
        matched = replace(matched, table=folder.table(str(where), by_folder).with_columns_of(matched.table))
        dataset = _dataset(where, folder, matched, str(name or where.resolve().stem), by_name(options))
    return replace(dataset, settings=settings, inputs=files_among(*folder.paths.values(), *given.tables))


def _given_labels(labels: object, options: Options) -> GivenLabels:
    tables = [table_source(labels, "dataset.labels")] if labels is not None and is_table(labels) else []
    values = options.per_case() | ({} if is_table(labels) else {"label": labels})
    if idle := [key for key in ("label", "id", "sheet") if getattr(options, key) is not None and not tables]:
        advice = ", which would do nothing: no table is given as ", Setting("dataset.labels"), "."
        raise InputError("Leave out ", Setting(f"dataset.{idle[0]}"), *advice)
    return GivenLabels(tables, values, options)


def _overruled(folder: ImageFolder, labels: list[str]) -> list[str]:
    """Return a note if the folders seem to be classes too, and hold images that the given labels leave unlabelled."""
    n_lost = sum(bool(name) and not label for name, label in zip(folder.classes, labels, strict=True))
    if not n_lost or not set(map(label_key, folder.classes)) & set(map(label_key, filter(None, labels))):
        return []
    lost = f"{counted(n_lost, 'image')} in the classes' folders count as unlabelled, since only "
    return [Message(lost, Setting("dataset.labels"), " gives labels. To use them, add them there.")]


def _dataset(where: Path, folder: ImageFolder, matched: Matched, name: str, options: Options) -> Dataset:
    outcome, y, kept, notes = encode_labels(matched.labels, name, options)
    ids = np.array(list(folder.paths))[kept]
    images, reading = scan_images(where, {one: folder.paths[one] for one in ids.tolist()}, options.image_size, None)
    table, colours = matched.table.take(kept), _coarse_colours(images)
    copies = None if options.group == "none" else find_copies(images)
    subjects = table.find_subjects([], colours, [matched.labels[at] for at in kept], options, copies)
    table.raw.notes[:0] = folder.notes
    for number_type, (low, high) in reading.pixel_ranges.items():
        table.raw.notes.append(f"In {number_type} images, {low:g} is read as black and {high:g} as white.")
    reading = replace(reading, id=matched.id)
    dataset = Dataset(name, images, y, (), ids, outcome=outcome, notes=notes, reading=reading)
    return with_sheet(
        table.complete(dataset, subjects, colours, copies, options, in_order=False), matched.sheet, options
    )


def _coarse_colours(images: Bags) -> pd.DataFrame:
    pixels = np.concatenate(list(images))
    rows = np.array_split(pixels, min(GRID, pixels.shape[2]), axis=2)
    squares = [square for row in rows for square in np.array_split(row, len(rows), axis=3)]
    return pd.DataFrame(np.hstack([square.mean(axis=(2, 3)) for square in squares]))
