"""`protocol.splits`: a user's own splits, as a table with a column of folds or as CLAM's files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError, Question
from fewlabel.core.messages import Setting, Settings
from fewlabel.core.spelling import GAPS, NO, YES, label_key
from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset
from fewlabel.readers.bags.id_matching import NoIdColumn, id_column, id_keys, links, remembered_ids, resolve
from fewlabel.readers.tables.raw import RawTable, name_key
from fewlabel.readers.tables.sources import TableSource, read_side_table

SIDES = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
FOLD_NAMES = ("fold", "folds", "fold_id", "kfold", "cv_fold", "test_fold", "split", "set", "subset", "partition")
ALWAYS_TRAINS = "-1"  # as a fold, as in scikit-learn's PredefinedSplit
_SIDE_OF = {word: side for side, words in SIDES.items() for word in words}
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")


@dataclass(frozen=True)
class GivenSplit:
    """One of the user's splits: the cases that it puts on each side."""

    name: str  # for messages
    train: np.ndarray  # masks over the dataset's cases
    val: np.ndarray
    test: np.ndarray
    has_test: bool  # whether it lists any, in the data or not
    unknown: set[str]  # the names that it lists and the data lack


def split_files(path: Path) -> list[Path]:
    """Return a file, or a folder's tables in the order of their numbers. Of CLAM's three for a split, one is taken."""
    if not path.is_dir():
        return [path]
    tables = {file.stem: file for file in path.glob("[!.~]*") if file.suffix.lower() in _TABLES}
    as_clam = {stem: file for stem, file in tables.items() if re.fullmatch(r"splits_\d+(_bool)?", stem)}
    stems = [stem for stem in as_clam or tables if not (stem.endswith("_bool") and stem[:-5] in tables)]
    return [tables[stem] for stem in sorted(stems, key=_in_natural_order) if not stem.endswith("_descriptor")]


def read_splits(source: TableSource, dataset: Dataset) -> list[GivenSplit]:
    """Read a table of splits, or a folder of them, and find the dataset's cases on each side of each."""
    tables = split_files(source) if isinstance(source, Path) else [source]
    if not tables:
        raise InputError(Setting("protocol.splits"), f": {source} holds no split files, such as splits_0.csv.")
    try:
        raws = [read_side_table(table, [*FOLD_NAMES, *SIDES], "splits") for table in tables]
        return [split for raw in raws for split in _splits_in(raw, dataset)]
    except Question as question:  # its answers are settings of the dataset, which do not reach this table
        raise InputError(question.cause, " Keep one column of ids in the table of splits.") from None


def _splits_in(raw: RawTable, dataset: Dataset) -> Iterator[GivenSplit]:
    of_sides = {side: column for side, words in SIDES.items() if (column := raw.find(*words))}
    if "train" in of_sides and len(of_sides) > 1:
        yield _from_side_columns(raw, of_sides, dataset)
        return
    columns = _fold_columns(raw)
    _refuse_as_features(columns, raw, dataset)
    names = _names(raw, columns, dataset)
    for column in columns:
        cells = _keys(raw, column)
        if set(cells) & _SIDE_OF.keys():
            _refuse_strays(raw, column, ~np.isin(cells, ["", *_SIDE_OF]), "train, val or test")
            sides = np.array([_SIDE_OF.get(cell, "") for cell in cells])
            name = raw.source if len(columns) == 1 else f"{column} of {raw.source}"
            yield _matched(name, {side: names[sides == side] for side in SIDES}, dataset)
            continue
        are_numbers = np.char.isdecimal(cells) | (cells == ALWAYS_TRAINS)
        are_words = ~are_numbers & (cells != "")
        if are_numbers.sum() > are_words.sum():
            _refuse_strays(raw, column, are_words, "a fold's number")
        for fold in sorted(set(cells) - {"", ALWAYS_TRAINS}, key=_in_natural_order):
            listed = {"train": names[(cells != fold) & (cells != "")], "test": names[cells == fold]}
            yield _matched(f"{column} {fold} of {raw.source}", listed, dataset)


def _from_side_columns(raw: RawTable, columns: dict[str, str], dataset: Dataset) -> GivenSplit:
    """Read columns named train, val and test. They list ids, or mark with true the rows that another column names."""
    cells = {side: _keys(raw, column) for side, column in columns.items()}
    if set(np.concatenate(list(cells.values()))) <= {"", *YES, *NO}:
        names = _names(raw, list(columns.values()), dataset)
        return _matched(raw.source, {side: names[np.isin(cells[side], list(YES))] for side in cells}, dataset)
    if "_descriptor." in raw.source:
        raise InputError(
            f"{raw.source} only counts a split's classes. Give its folder as ", Setting("protocol.splits"), "."
        )
    return _matched(raw.source, {side: raw.text(columns[side])[cells[side] != ""] for side in cells}, dataset)


def _fold_columns(raw: RawTable) -> list[str]:
    """Return the columns of folds: fold_0, fold_1 and so on, or one with a usual name, or one of train and test."""
    are_sides = [name for name in raw.cells if _holds_only_sides(raw, name)]
    numbered = [name for name in are_sides if re.fullmatch(r"(fold|split)_?\d+", name_key(name))]
    named = [name for name in raw.cells if name_key(name) in FOLD_NAMES]
    columns = numbered or named or are_sides
    if not columns:
        raise InputError(
            f"{raw.source} describes no splits. It needs ids and a column named fold, or columns named train and test. "
            f"Its columns are: {some(raw.cells.columns, 20)}."
        )
    if len(columns) > 1 and not numbered:
        raise InputError(f"Several columns of {raw.source} could give the folds: {some(columns)}. Keep one of them.")
    if not set(_keys(raw, columns[0])) - {"", ALWAYS_TRAINS}:
        raise InputError(f"Column {columns[0]!r} of {raw.source} puts no case in a fold.")
    return columns


def _holds_only_sides(raw: RawTable, column: str) -> bool:
    words = set(_keys(raw, column)) - {""}
    return bool(words) and words <= _SIDE_OF.keys()


def _keys(raw: RawTable, column: str) -> np.ndarray:
    """Return a column's cells in lower case, with blanks for its gaps."""
    codes, written = pd.factorize(raw.text(column))
    return np.array(["" if key in GAPS else key for key in map(label_key, written)], dtype=str)[codes]


def _refuse_strays(raw: RawTable, column: str, strays: np.ndarray, usual: str) -> None:
    if strays.any():
        raise InputError(f"{raw.first_cell(column, strays)}, where other rows hold {usual}. Correct the cell.")


def _refuse_as_features(columns: list[str], raw: RawTable, dataset: Dataset) -> None:
    keys = set(map(name_key, columns))
    if features := [name for name in dataset.reading.columns if name_key(name) in keys]:
        setting = Settings({"dataset.drop": [*dataset.settings.get("drop", []), *features]})
        raise InputError(
            f"{some(map(repr, features))} gives the folds in {raw.source}, and is also a feature of {dataset.name}. "
            "To leave it out, add: ",
            setting,
        )


def _names(raw: RawTable, taken: list[str], dataset: Dataset) -> np.ndarray:
    """Return the cells of the column that names the cases, or else their subjects."""
    if usual := remembered_ids(raw, dataset.reading.id, list(dataset.ids)):
        return raw.text(usual)
    features = raw.present(dataset.reading.columns)  # they match row numbers by chance
    others = RawTable(raw.source, raw.cells.drop(columns=[*taken, *features]))
    try:
        return raw.text(id_column(others, list(dataset.ids), "", "cases"))
    except NoIdColumn:
        subjects = [] if dataset.subjects is None else sorted(set(dataset.subjects))
        if not any(links(others, name, subjects) for name in others.cells):
            raise
        return raw.text(id_column(others, subjects, "", "subjects"))


def _matched(name: str, listed: dict[str, np.ndarray], dataset: Dataset) -> GivenSplit:
    """Find the cases that each side lists, by their ids or else by their subjects."""
    written = np.concatenate(list(listed.values()))
    sides = np.repeat(list(listed), [len(names) for names in listed.values()])
    for names in (one for one in (dataset.ids, dataset.subjects) if one is not None):
        keys = pd.Index(id_keys(names))
        found = pd.Index(resolve(written, names))
        if (known := found.isin(keys)).any():
            train, val, test = (keys.isin(found[sides == side]) for side in SIDES)
            return GivenSplit(name, train, val, test, "test" in sides, set(written[~known]) - {""})
    raise InputError(
        f"{name} names no case of {dataset.name}. It lists {some(written, 3)}, and the ids are {some(dataset.ids, 3)}."
    )


def _in_natural_order(name: str) -> list[str]:
    """Return a key that sorts the numbers in names by their size.

    >>> sorted(["splits_10", "splits_2"], key=_in_natural_order)
    ['splits_2', 'splits_10']
    """
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
