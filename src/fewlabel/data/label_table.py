"""Matching a table of labels to bags by their ids."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.data import columns
from fewlabel.data.classes import label_key
from fewlabel.data.found_bags import members, one_each, refuse, some
from fewlabel.data.grid import Grid
from fewlabel.data.options import Options
from fewlabel.data.subjects import subject_column
from fewlabel.errors import InputError

# Only known endings are removed, because ids hold dots too.
_ENDINGS = re.compile(r"(\.(svs|ndpi|mrxs|scn|vms|bif|czi|dcm|isyntax|qptiff|tiff?|png|jpe?g|h5|hdf5|pt|npy))+$", re.I)


@dataclass(frozen=True)
class Matched:
    labels: list[str]
    groups: list[str] | None


def slide_key(name: str) -> str:
    """
    >>> slide_key("TCGA-01.AB12.svs")
    'tcga-01.ab12'
    """
    return _ENDINGS.sub("", unicodedata.normalize("NFC", name).strip()).casefold()


def match_labels(grid: Grid, ids: Sequence[str], options: Options) -> Matched:
    """Return each bag's label and group. A bag with no row is unlabelled."""
    keys = [slide_key(name) for name in ids]
    refuse(
        grid.source,
        {
            "ids that differ only in letter case or ending": [
                ids[row[0]] for row in members(np.array(keys)).values() if len(row) > 1
            ]
        },
    )
    id_at = _id_column(grid, set(keys), ids) if options.id is None else grid.column(options.id, "dataset.id")
    written = grid.text(id_at)
    label_at = columns.label_column(grid, options.label)
    labels = columns.read_labels(grid, label_at, options)
    rows = members(np.array([slide_key(name) for name in written]))
    named = {written[inside[0]] or f"row {grid.cells.index[inside[0]]}": inside for inside in rows.values()}
    label_of = dict(zip(rows, one_each(grid.source, named, "labels", labels), strict=True))
    wanted = {label_key(name) for name in options.classes or labels} - {""}
    absent = rows.keys() - set(keys)
    lost = [name for key, name in zip(rows, named, strict=True) if key in absent and label_key(label_of[key]) in wanted]
    refuse(grid.source, {"labelled, but with no file": lost})
    if unlisted := [name for name, key in zip(ids, keys, strict=True) if key not in rows]:
        grid.notes.append(
            f"{len(unlisted)} bags have no row in {grid.source}, and are unlabelled: {some(unlisted, 3)}."
        )
    group_at = subject_column(grid, options, [id_at, label_at], labels)
    groups = None
    if group_at:
        group_of = dict(zip(rows, one_each(grid.source, named, "groups", list(grid.text(group_at))), strict=True))
        groups = _complete_groups(grid, keys, group_of)
    return Matched([label_of.get(key, "") for key in keys], groups)


def _id_column(grid: Grid, keys: set[str], ids: Sequence[str]) -> str:
    matches = {column: len(keys & set(map(slide_key, grid.text(column)))) for column in grid.cells.columns}
    best = max(
        matches, key=lambda column: (matches[column] * (not column.lower().startswith("unnamed")), matches[column])
    )
    if not matches[best]:
        raise InputError(
            f"No column of {grid.source} names the bags, whose ids are {some(ids, 3)}. Its first row is: "
            f"{some(grid.text(column)[0] for column in grid.cells.columns)}."
        )
    return (matches.get(usual := grid.find(["slide_id", "bag_id"])) and usual) or best


def _complete_groups(grid: Grid, keys: list[str], group_of: dict[str, str]) -> list[str]:
    """Give a bag with no row the group that its id starts with, so that it stays with its patient."""
    known = {slide_key(group): group for group in group_of.values() if group}
    groups = []
    for key in keys:
        starts = [key[: match.start()] for match in re.finditer(r"[\W_]|$", key)]
        groups.append(group_of.get(key) or next((known[start] for start in reversed(starts) if start in known), ""))
    if unknown := groups.count(""):
        grid.notes.append(
            f"{unknown} bags have no known group, and each counts as its own. A row with a blank label gives one."
        )
    return groups
