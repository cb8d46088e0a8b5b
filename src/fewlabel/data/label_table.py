"""Matching a table of labels to bags by their ids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.data import columns
from fewlabel.data.classes import label_key
from fewlabel.data.found_bags import members, one_each, refuse, some
from fewlabel.data.grid import Grid
from fewlabel.data.id_matching import id_column, resolve, slide_key
from fewlabel.data.named_subjects import completed
from fewlabel.data.options import Options
from fewlabel.data.subjects import subject_column


@dataclass(frozen=True)
class Matched:
    labels: list[str]
    groups: list[str] | None


def match_labels(grid: Grid, ids: Sequence[str], options: Options, noun: str = "bags") -> Matched:
    """Return each bag's label and group. A bag with no row is unlabelled. `noun` is what messages call the bags."""
    keys = [slide_key(name) for name in ids]
    alike = [" and ".join(ids[at] for at in same) for same in members(np.array(keys)).values() if len(same) > 1]
    refuse(grid.source, {"ids that differ only in letter case or ending": alike})
    label_at = columns.label_column(grid, options.label)
    id_at = id_column(grid, ids, label_at, noun) if options.id is None else grid.column(options.id, "dataset.id")
    written = grid.text(id_at)
    labels = columns.read_labels(grid, label_at, options)
    rows = members(np.array(resolve(written, ids)))
    named = {written[inside[0]] or f"row {grid.cells.index[inside[0]]}": inside for inside in rows.values()}
    label_of = dict(zip(rows, one_each(grid.source, named, "labels", labels), strict=True))
    wanted = {label_key(name) for name in options.classes or labels} - {""}
    absent = rows.keys() - set(keys)
    lost = [name for key, name in zip(rows, named, strict=True) if key in absent and label_key(label_of[key]) in wanted]
    refuse(f"{grid.source}, by its column {id_at!r}", {"labelled, but with no file": lost})
    unlisted = [name for name, key in zip(ids, keys, strict=True) if key not in rows]
    grid.notes.append(f"Matched {len(ids) - len(unlisted)} {noun} to {grid.source} by its column {id_at!r}.")
    if unlisted:
        grid.notes.append(
            f"{len(unlisted)} {noun} have no row in {grid.source}, and are unlabelled: {some(unlisted, 3)}."
        )
    groups = None
    if group_at := subject_column(grid, options, [id_at, label_at], labels):
        group_of = dict(zip(rows, one_each(grid.source, named, "groups", list(grid.text(group_at))), strict=True))
        groups = completed(keys, group_of)
        if unknown := groups.count(""):
            grid.notes.append(
                f"{unknown} {noun} have no known group, and each counts as its own. A row with a blank label gives one."
            )
    elif options.group is None and unlisted:
        groups = _namesakes(grid, keys, [key for key in rows if key], noun)
    return Matched([label_of.get(key, "") for key in keys], groups)


def _namesakes(grid: Grid, keys: list[str], listed: list[str], noun: str) -> list[str] | None:
    """Where each row is a subject of its own, keep P1-b, which has no row, with P1-a."""
    groups = completed(keys, {key: key for key in listed})
    pairs = [f"{key} with {group}" for key, group in zip(keys, groups, strict=True) if group not in ("", key)]
    if not pairs:
        return None
    grid.notes.append(
        f"{len(pairs)} {noun} with no row stay on one side of each fold with one whose name starts alike: "
        f"{some(pairs, 3)} (dataset.group=none turns it off)."
    )
    return groups
