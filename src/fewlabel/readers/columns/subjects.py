"""Finding the column that says which rows are of one subject, from the structure of its values.

Labels never decide. They can only raise a question, where a column may name subjects and has one label to a value.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fewlabel.core.errors import Question
from fewlabel.data.labels import UNLABELED
from fewlabel.data.spelling import GAPS, label_key
from fewlabel.readers.columns.column_names import names_ids, names_subject_ids, names_subjects
from fewlabel.readers.columns.resemblance import Resemblance
from fewlabel.readers.columns.subject_signs import SMALL, STEM, Candidate
from fewlabel.readers.options import Options
from fewlabel.readers.tables.raw import TEXT, RawTable

NESTED = 6  # groups of a finer column that a subject may hold without being, say, a hospital
EDGE = 25  # in a wide table, a column with no telling name is looked at only this near to an edge


@dataclass(frozen=True)
class Subjects:
    column: str | None = None
    id_columns: list[str] = field(default_factory=list)  # it and others that name subjects or their parts


def subject_column(raw: RawTable, options: Options, taken: Sequence[str | None], labels: Sequence[str]) -> str | None:
    """Return the column of subjects in a table of labels. `taken` are the columns of the bags' ids and labels."""
    ids = list(filter(None, taken[:1]))
    return find_subjects(raw, options, [name for name in raw.cells if name not in taken], labels, None, ids).column


def find_subjects(
    raw: RawTable,
    options: Options,
    names: Sequence[str],
    labels: Sequence[str],
    features: pd.DataFrame | None,
    ids: Collection[str] = (),
    copies: np.ndarray | None = None,
) -> Subjects:
    """Look among the columns `names`, of which `ids` are known to be ids.

    `features` has a row for each of the table's, if the table holds any, and `copies` a code that copies share.
    """
    candidates = _candidates(raw, options, names, features, ids)
    found = [candidate for candidate in candidates if candidate.names_subjects()]
    id_columns = [one.name for one in found if one.is_named or (one.is_code and one.is_serial)]
    if options.group == "none" and not raw.has("none"):
        return Subjects(None, id_columns)
    if options.group is not None:
        return Subjects(raw.column(options.group, "dataset.group"), id_columns)
    if not found:
        _ask_if_unclear(raw, options, candidates, labels, copies)
        return Subjects()
    chosen = _widest(raw, found)
    if chosen.is_written_once_a_block:
        raise Question(
            f"Column {chosen.name!r} of {raw.source} seems to name each subject on its first row alone. Fill it in "
            "on every row, so that a subject's rows can stay on one side of each fold.",
            {"If the rows are independent": {"group": "none"}},
        )
    name = chosen.name if raw.has_header else f"column {chosen.name}"
    raw.notes.append(f"Examples with the same {name} stay on one side of each fold (dataset.group=none turns it off).")
    parts = [one.name for one in found if (one.is_code or one.name in id_columns) and one.lies_within(chosen)]
    return Subjects(chosen.name, list(dict.fromkeys([chosen.name, *parts])))


def remembered_subjects(raw: RawTable, name: str | None) -> str | None:
    """Return the column that gives a new table's subjects as `name` gave those of the training table, if it has one."""
    column = None if name is None else raw.find([name.removesuffix(STEM)])
    if column is None or not str(name).endswith(STEM):
        return column
    raw.derived[column + STEM] = _stems(pd.Series(raw.text(column), dtype=TEXT)).to_numpy(dtype=object)
    return column + STEM


def group_names(written: Sequence[str], ids: Sequence[str]) -> np.ndarray:
    """Return each example's group in one of its spellings. An example with no group is a group of its own."""
    keys = {group: group_key(group) for group in sorted(set(written), reverse=True)}
    spelling = {key: group.strip() for group, key in keys.items() if key not in GAPS}
    return np.array([spelling.get(keys[group], f"(alone) {name}") for group, name in zip(written, ids, strict=True)])


def group_key(name: str) -> str:
    """Return what all spellings of a subject's name share."""
    return re.sub(r"^0+(?=\d+$)", "", label_key(name))


def _candidates(
    raw: RawTable, options: Options, names: Sequence[str], features: pd.DataFrame | None, ids: Collection[str]
) -> list[Candidate]:
    """Return the columns that are worth a look, and the stems of the ids."""
    declared = [*(options.keep or []), *(options.numeric or []), *(options.categorical or [])]
    declared_features = set(raw.columns(declared, "dataset.keep"))
    near_an_edge = {*names[:EDGE], *names[-EDGE:]}
    resemblance = None if features is None else Resemblance(features)
    candidates = []
    for name in names:
        is_id = names_ids(name) or (name in ids and _holds_only_numbers(raw.series(name)))  # words may be free text
        stands_out = is_id or name in near_an_edge or names_subjects(name)
        if names_subject_ids(name) or (stands_out and name not in declared_features):
            cells = features[name] if features is not None and name in features else raw.cells[name]
            if not _is_fine_measurement(cells):
                candidates.append(Candidate(name, cells, is_id, resemblance))
    for name in ids:
        cells = pd.Series(raw.text(name), dtype=TEXT)  # pandas reads ids such as 7.1 and 7.2 as numbers
        if (stems := _stems(cells)).nunique() < cells.nunique():
            raw.derived[name + STEM] = stems.to_numpy(dtype=object)
            candidates.append(Candidate(name + STEM, stems, False, resemblance))
    return [candidate for candidate in candidates if candidate.n_groups]


def _holds_only_numbers(cells: pd.Series) -> bool:
    return cells.dtype != TEXT or bool(cells.str.fullmatch(r"\d*").all())


def _is_fine_measurement(cells: pd.Series) -> bool:
    """Tell whether the values have fractions, and most differ."""
    sample = cells.iloc[:2000]
    return cells.dtype.kind == "f" and bool((cells % 1 > 0).any()) and 2 * sample.nunique() > len(sample)


def _stems(ids: pd.Series) -> pd.Series:
    """Return ids without a file's ending and their last part. Of a TCGA barcode, the patient's part is kept."""
    plain = ids.str.replace(r"\.[A-Za-z]\w{1,3}$", "", regex=True)
    patients = plain.str.extract(r"^(TCGA-\w\w-\w{4})", expand=False)
    return patients.fillna(plain.str.replace(r"(.)[-_. ][^-_. ]+$", r"\1", regex=True))


def _widest(raw: RawTable, found: list[Candidate]) -> Candidate:
    """Of columns such as slide and patient, return the one that holds the others. Ask if none plainly does."""
    named = [one for one in found if one.is_named_as_subject]
    if named:
        chosen = min(named, key=lambda one: one.n_groups)
    else:
        chosen = max(found, key=lambda one: (one.n_groups, one.is_code))
    for other in sorted(found, key=lambda one: -one.n_groups):
        if other.lies_within(chosen):
            continue
        groups_nothing = chosen.mean_size == 1
        if chosen.lies_within(other) and chosen.n_groups <= NESTED * other.n_groups:
            if groups_nothing or not named:
                chosen = other
        elif not named or (groups_nothing and other.mean_size <= 2 * SMALL):
            raise Question(
                f"Columns {chosen.name!r} and {other.name!r} of {raw.source} both look like ids that repeat. The "
                "rows of one subject must stay on one side of each fold.",
                {f"If {one.name!r} names the subjects": {"group": one.name} for one in (chosen, other)},
            )
    return chosen


def _ask_if_unclear(
    raw: RawTable, options: Options, candidates: list[Candidate], labels: Sequence[str], copies: np.ndarray | None
) -> None:
    y = pd.factorize(np.array([label or None for label in labels]))[0]
    if copies is not None:  # they are kept together anyway, and would make every column look like an id
        y[pd.Series(copies).duplicated()] = UNLABELED
        n_originals = len(set(copies))
        candidates = [one for one in candidates if n_originals > 1.25 * one.n_groups]
    for candidate in sorted(candidates, key=lambda one: not one.looks_like_ids):
        if reason := candidate.reason_to_ask(y):
            answers: dict[str, dict[str, object]] = {"If it names subjects": {"group": candidate.name}}
            if candidate.resemblance is None or candidate.is_stem or candidate.is_date:  # it can be no feature
                answers["If the rows are independent"] = {"group": "none"}
            else:
                answers["If it is a feature of independent rows"] = options.adding("keep", [candidate.name])
            raise Question(
                f"Rows of {raw.source} with the same value in column {candidate.name!r} {reason}. If they are of one "
                "subject, a model could pass by recognising the subject.",
                answers,
            )
