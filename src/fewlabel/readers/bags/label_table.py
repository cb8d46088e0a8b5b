"""Matching a table of labels to bags by their ids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.core.wording import some
from fewlabel.data.classes import label_key
from fewlabel.readers.bags.found_bags import members, one_each, refuse
from fewlabel.readers.bags.id_matching import id_column, resolve, slide_key
from fewlabel.readers.bags.named_subjects import completed
from fewlabel.readers.columns import roles
from fewlabel.readers.columns.subjects import subject_column
from fewlabel.readers.options import Options
from fewlabel.readers.tables.raw import RawTable


@dataclass(frozen=True)
class Matched:
    labels: list[str]
    groups: list[str] | None


def match_labels(raw: RawTable, ids: Sequence[str], options: Options, noun: str = "bags") -> Matched:
    """Return each bag's label and group. A bag with no row is unlabelled. `noun` is what messages call the bags."""
    keys = [slide_key(name) for name in ids]
    alike = [" and ".join(ids[at] for at in same) for same in members(np.array(keys)).values() if len(same) > 1]
    refuse(raw.source, {"ids that differ only in letter case or ending": alike})
    label_at = roles.label_column(raw, options.label)
    id_at = id_column(raw, ids, label_at, noun) if options.id is None else raw.column(options.id, "dataset.id")
    written = raw.text(id_at)
    labels = roles.read_labels(raw, label_at, options)
    rows = members(np.array(resolve(written, ids)))
    named = {written[inside[0]] or f"row {raw.cells.index[inside[0]]}": inside for inside in rows.values()}
    label_of = dict(zip(rows, one_each(raw.source, named, "labels", labels), strict=True))
    wanted = {label_key(name) for name in options.classes or labels} - {""}
    absent = rows.keys() - set(keys)
    lost = [name for key, name in zip(rows, named, strict=True) if key in absent and label_key(label_of[key]) in wanted]
    refuse(f"{raw.source}, by its column {id_at!r}", {"labelled, but with no file": lost})
    unlisted = [name for name, key in zip(ids, keys, strict=True) if key not in rows]
    raw.notes.append(f"Matched {len(ids) - len(unlisted)} {noun} to {raw.source} by its column {id_at!r}.")
    if unlisted:
        raw.notes.append(
            f"{len(unlisted)} {noun} have no row in {raw.source}, and are unlabelled: {some(unlisted, 3)}."
        )
    groups = None
    if group_at := subject_column(raw, options, [id_at, label_at], labels):
        group_of = dict(zip(rows, one_each(raw.source, named, "groups", list(raw.text(group_at))), strict=True))
        groups = completed(keys, group_of)
        if unknown := groups.count(""):
            raw.notes.append(
                f"{unknown} {noun} have no known group, and each counts as its own. A row with a blank label gives one."
            )
    elif options.group is None and unlisted:
        groups = _namesakes(raw, keys, [key for key in rows if key], noun)
    return Matched([label_of.get(key, "") for key in keys], groups)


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
