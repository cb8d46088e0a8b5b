"""`dataset=bags`: a user's bags, in any of the layouts that are read."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fewlabel.data import columns
from fewlabel.data.bag_files import FEATURE_SUFFIXES
from fewlabel.data.classes import code_labels
from fewlabel.data.dataset import Dataset
from fewlabel.data.folder_bags import bag_paths, scan_bags
from fewlabel.data.found_bags import FoundBags
from fewlabel.data.label_table import match_labels
from fewlabel.data.long_bags import read_long_table
from fewlabel.data.mat_bags import read_mat_bags
from fewlabel.data.options import Names, Options
from fewlabel.data.subjects import group_names
from fewlabel.data.table_files import existing, read_grid, stem
from fewlabel.errors import InputError


def is_per_bag(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in FEATURE_SUFFIXES


def load_bags(
    path: str | None,
    bag: object = None,
    labels: str | None = None,
    label: object = None,
    id: object = None,
    name: str | None = None,
    group: object = None,
    positive: object = None,
    classes: Names = None,
    drop: Names = None,
    keep: Names = None,
    missing: Names = None,
    decimal: str | None = None,
    sheet: str | None = None,
    image_size: int | None = None,
    merge: Names = None,
    numeric: Names = None,
) -> Dataset:
    options = Options(
        label=label,
        id=id,
        group=group,
        positive=positive,
        classes=classes,
        merge=merge,
        drop=drop,
        keep=keep,
        numeric=numeric,
        missing=missing,
        decimal=decimal,
        sheet=sheet,
    )
    source = existing(path, "dataset.path")
    table = labels and read_grid(existing(labels, "dataset.labels"), columns.expected(label, id, group), sheet)
    if is_per_bag(source):
        paths = bag_paths(source)
        if source.is_file() or not table:
            scan_bags(source, dict([next(iter(paths.items()))]), image_size)  # says so if these are no bags at all
            what = (
                "is one bag. Give its folder as dataset.path, and"
                if source.is_file()
                else f"holds {len(paths)} bags. Give"
            )
            raise InputError(f"{source} {what} the table of their labels as dataset.labels=labels.csv.")
        matched = match_labels(table, list(paths), options)  # before the slow scan
        found = scan_bags(source, paths, image_size)
    else:
        if source.suffix.lower() == ".mat":
            found = read_mat_bags(source)
        else:
            found = read_long_table(source, bag, options, labelled=not table)
        matched = match_labels(table, found.ids, options) if table else None  # type: ignore[assignment]
    if table:
        found = replace(
            found, labels=matched.labels, groups=matched.groups or found.groups, notes=found.notes + table.notes
        )
    return _dataset(found, str(name or stem(source)), positive, classes)


def _dataset(found: FoundBags, name: str, positive: object, classes: Names) -> Dataset:
    coding = code_labels(found.labels, name, positive, classes)
    return Dataset(
        name,
        found.bags.take(coding.keep),
        coding.y,
        coding.classes,
        np.array(found.ids)[coding.keep],
        None if found.groups is None else group_names(found.groups, found.ids)[coding.keep],
        coords=None if found.coords is None else [found.coords[position] for position in coding.keep],
        notes=(*found.notes, *coding.notes),
        reading=found.reading,
    )
