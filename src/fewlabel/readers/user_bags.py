"""`dataset=bags`: a user's bags, in any of the layouts that are read."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fewlabel.core.checks import some
from fewlabel.core.errors import InputError, Question
from fewlabel.data.classes import code_labels
from fewlabel.data.dataset import Dataset
from fewlabel.data.grouping import joined
from fewlabel.readers.bags.bag_copies import copies
from fewlabel.readers.bags.bag_files import FEATURE_SUFFIXES, is_features
from fewlabel.readers.bags.bag_search import SeveralSets
from fewlabel.readers.bags.folder_bags import bag_paths, scan_bags
from fewlabel.readers.bags.found_bags import FoundBags
from fewlabel.readers.bags.long_bags import read_long_table
from fewlabel.readers.bags.mat_bags import read_mat_bags
from fewlabel.readers.bags.named_subjects import barcode_patients
from fewlabel.readers.bags.slide_table import match_tables
from fewlabel.readers.columns.subjects import group_names
from fewlabel.readers.options import Names, Options
from fewlabel.readers.tables.table_files import SPREADSHEETS, existing, stem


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
    slides: str | None = None,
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
    tables = _table_paths(labels, slides)
    is_mat = source.suffix.lower() == ".mat"
    if is_per_bag(source) or is_mat:
        _refuse_idle(f"{source} is no long table", bag=bag, drop=drop, keep=keep, numeric=numeric, decimal=decimal)
    if not any(file.suffix.lower() in SPREADSHEETS for file in (source, *tables)):
        _refuse_idle("no workbook is read", sheet=sheet)
    if is_per_bag(source):
        paths = _cohort(source, tables, image_size)
        matched, notes = match_tables(tables, list(paths), options)  # before the slow scan
        found = scan_bags(source, paths, image_size, tables=tables)
    else:
        _refuse_idle(f"{source} holds no images", image_size=image_size)
        if not tables:
            _refuse_idle("no dataset.labels is given", id=id)
        if is_mat and not tables:
            column = None if group == "none" else group
            _refuse_idle("no dataset.labels is given", label=label, group=column, missing=missing, merge=merge)
        found = read_mat_bags(source) if is_mat else read_long_table(source, bag, options, labelled=not tables)
        if tables:
            matched, notes = match_tables(tables, found.ids, options)
    groupings = [found.groups]
    if tables:
        found = replace(found, labels=matched.labels, notes=found.notes + notes)
        groupings = [matched.groups] if group is not None else [matched.groups, found.groups]
    return _dataset(found, groupings, str(name or stem(source)), options)


def _table_paths(labels: str | None, slides: str | None) -> list[Path]:
    """Return the label table, and the table of slides if there is one."""
    if not labels:
        _refuse_idle("no dataset.labels is given", slides=slides)
    return [existing(path, f"dataset.{key}") for key, path in {"labels": labels, "slides": slides}.items() if path]


def _refuse_idle(reason: str, **settings: object) -> None:
    if given := [f"dataset.{key}" for key, value in settings.items() if value is not None and value != []]:
        raise InputError(f"Leave out {some(given)}, which would do nothing: {reason}.")


def _cohort(source: Path, tables: list[Path], image_size: int | None) -> dict[str, Path]:
    """Return the bags in a folder, if they are one cohort and have a table of labels."""
    try:
        paths = bag_paths(source)
    except SeveralSets as sets:
        answers = {f"For {folder.relative_to(source)}": {"path": folder} for folder in sets.folders}
        raise Question(f"{sets.cause} Which should be read?", answers) from sets
    if any(map(is_features, paths.values())):
        _refuse_idle(f"the bags in {source} are features, not images", image_size=image_size)
    if source.is_file() or not tables:
        scan_bags(source, dict([next(iter(paths.items()))]), image_size)  # says so if these are no bags at all
        what = (
            "is one bag. Give its folder as dataset.path, and" if source.is_file() else f"holds {len(paths)} bags. Give"
        )
        raise InputError(f"{source} {what} the table of their labels as dataset.labels=labels.csv.")
    return paths


def _subjects(
    found: FoundBags, groupings: list[list[str] | None], group: object
) -> tuple[np.ndarray | None, list[str]]:
    """Merge the groups that tables gave with those that the bags' names and contents show. Return them, and notes."""
    given = [group_names(groups, found.ids) for groups in groupings if groups is not None]
    if group == "none" and not given:
        return None, []
    groups = joined(*given) if given else group_names([""] * len(found.ids), found.ids)
    copy_of = np.array(found.ids)
    for positions in copies(found.bags, found.content_keys):
        copy_of[positions] = found.ids[positions[0]]
    evidence = {"are copies of each other": copy_of}
    if group is None:
        evidence["have one patient's TCGA barcode"] = group_names(barcode_patients(found.ids), found.ids)
    notes = []
    for reason, grouping in evidence.items():
        merged = joined(groups, grouping)
        if (merged != groups).any():
            together = some(np.array(found.ids)[merged == merged[(merged != groups).argmax()]], 3)
            notes.append(
                f"Bags that {reason}, such as {together}, stay on one side of each fold "
                "(dataset.group=none turns it off)."
            )
        groups = merged
    return groups if given or notes else None, notes


def _dataset(found: FoundBags, groupings: list[list[str] | None], name: str, options: Options) -> Dataset:
    coding = code_labels(found.labels, name, options.positive, options.classes)
    groups, notes = _subjects(found, groupings, options.group)
    return Dataset(
        name,
        found.bags.take(coding.keep),
        coding.y,
        coding.classes,
        np.array(found.ids)[coding.keep],
        None if groups is None else groups[coding.keep],
        coords=None if found.coords is None else [found.coords[position] for position in coding.keep],
        notes=(*found.notes, *notes, *coding.notes),
        reading=found.reading,
    )
