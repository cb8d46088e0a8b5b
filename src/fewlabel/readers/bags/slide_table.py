"""Labels in two tables, as STAMP has them: one of patients with their labels, and one of each patient's slides."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from fewlabel.core.errors import InputError, Question
from fewlabel.core.messages import Message, Setting
from fewlabel.core.wording import some
from fewlabel.readers.bags.id_matching import NoIdColumn, id_keys, links, resolve
from fewlabel.readers.bags.label_table import Matched, match_labels
from fewlabel.readers.labels import (
    expected_columns,
    label_column,
)
from fewlabel.readers.options import Options
from fewlabel.readers.tables.raw import TEXT, RawTable
from fewlabel.readers.tables.sources import TableSource, read_side_table
from fewlabel.readers.tables.table_files import read_raw

_NEIGHBOURS = ("*.csv", "*.tsv", "*.xlsx")
_MAX_NEIGHBOURS, _MAX_NEIGHBOUR_BYTES = 20, 2**22


def match_tables(tables: Sequence[TableSource], ids: Sequence[str], options: Options, noun: str) -> Matched:
    """Return the bags' labels and rows, from one table or two."""
    names = expected_columns(options.label, options.id, options.group, options.site)
    raw = read_side_table(tables[0], names, "labels", options.sheet)
    if len(tables) == 2:
        other = read_side_table(tables[1], names, "slides", options.sheet)
        patients, slides = sorted([raw, other], key=lambda table: not _has_labels(table, options))
        return match_labels(_slides_with_patients(patients, slides), ids, options)
    try:
        return match_labels(raw, ids, options, noun)
    except InputError as error:
        lacks_labels = not _has_labels(raw, options)
        if noun != "bags" or not (lacks_labels or isinstance(error, NoIdColumn)):
            raise
        if isinstance(tables[0], Path) and (answers := dict(_partners(tables[0], raw, ids, options))):
            raise Question(error.message + " A table beside it has what it lacks.", answers) from error
        advice = " If there is a table of patients and one of their slides, give the first as "
        second = Message(" and the second as ", Setting("dataset.slides"), ".")
        raise InputError(error.message, advice, Setting("dataset.labels"), second) from error


def _slides_with_patients(patients: RawTable, slides: RawTable) -> RawTable:
    """Return a row for each slide with its patient's cells."""
    in_patients, in_slides = _shared_column(patients, slides)
    names = patients.text(in_patients)
    patient_keys = id_keys(names)
    slide_keys = resolve(slides.text(in_slides), names)
    twice = [column for column in slides.cells.columns if patients.find(column) and column != in_slides]
    left = _as_text(slides).rename(columns={column: f"{column} of {slides.source}" for column in twice})
    right = _as_text(patients).drop(columns=in_patients).set_axis(patient_keys).drop(index="", errors="ignore")
    cells = left.assign(_patient=slide_keys).join(right, on="_patient").drop(columns="_patient").fillna("")
    notes = [*patients.notes, *slides.notes, f"Joined {slides.source} to {patients.source} by {in_slides!r}."]
    notes += _note_on_unmatched(patients, in_patients, patient_keys, slides, set(slide_keys))
    notes += _note_on_unmatched(slides, in_slides, slide_keys, patients, set(patient_keys))
    return RawTable(f"{slides.source} with {patients.source}", cells, notes=notes, subject_columns={in_slides})


def _note_on_unmatched(raw: RawTable, column: str, keys: list[str], other: RawTable, other_keys: set[str]) -> list[str]:
    alone = dict.fromkeys(
        name for name, key in zip(raw.text(column), keys, strict=True) if key and key not in other_keys
    )
    return [f"{len(alone)} patients of {raw.source} have no row in {other.source}: {some(alone, 3)}."] if alone else []


def _as_text(raw: RawTable) -> pd.DataFrame:
    return pd.DataFrame({column: raw.text(column) for column in raw.cells.columns}, raw.cells.index, dtype=TEXT)


def _shared_column(patients: RawTable, slides: RawTable) -> tuple[str, str]:
    """Return the column of patients in each table: of those that both have, the one that links the most."""
    linked = {}  # for each shared column, the patient's row of each slide
    for column in patients.cells.columns:
        if (twin := slides.find(column)) and not column.lower().startswith("unnamed"):
            names = patients.text(column)
            row_of = {key: row for row, key in enumerate(id_keys(names)) if key}
            linked[column, twin] = tuple(row_of.get(key) for key in resolve(slides.text(twin), names))
    counts = {pair: len(set(rows) - {None}) for pair, rows in linked.items()}
    # A column that links by chance, such as each table's own running number, must not win by a few.
    best = [pair for pair, count in counts.items() if 2 * count > max(counts.values())]
    if len({linked[pair] for pair in best}) != 1:
        found = f"{some(column for column, _ in best)} would link them differently" if best else "none does"
        raise InputError(
            f"One column must name the patients in both {patients.source} and {slides.source}, under one heading, "
            f"and {found}. They have: {some(patients.cells.columns)}; and {some(slides.cells.columns)}."
        )
    return best[0]


def _names_bags(raw: RawTable, ids: Sequence[str]) -> bool:
    return any(links(raw, column, ids) for column in raw.cells.columns)


def _has_labels(raw: RawTable, options: Options) -> bool:
    with suppress(InputError):
        return bool(label_column(raw, options.label))
    return False


def _partners(
    path: Path, raw: RawTable, ids: Sequence[str], options: Options
) -> Iterator[tuple[str, dict[str, object]]]:
    """Offer the tables beside this one that make a pair with it."""
    neighbours = sorted({other for pattern in _NEIGHBOURS for other in path.parent.glob(pattern)} - {path})
    has_slides = _names_bags(raw, ids)
    for other in neighbours[:_MAX_NEIGHBOURS]:
        with suppress(InputError, OSError):
            if other.stat().st_size > _MAX_NEIGHBOUR_BYTES:
                continue
            partner = read_raw(other)
            patients, slides = (partner, raw) if has_slides else (raw, partner)
            if not (_has_labels(patients, options) and _names_bags(slides, ids) and _shared_column(patients, slides)):
                continue
            if has_slides:
                yield f"If {other.name} has the patients' labels", {"labels": other, "slides": path}
            else:
                yield f"If {other.name} lists each patient's slides", {"slides": other}
