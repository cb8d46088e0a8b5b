"""Noticing that a model is being tested on cases or patients that it was trained on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fewlabel.core.hashing import as_numbers, digest
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import value_digests
from fewlabel.methods.part import Part
from fewlabel.readers.columns.subjects import group_key
from fewlabel.readers.new_cases import Cases

MOST_ALIKE = (
    0.02  # of the training cases. If more equal another, as among a few yes/no columns, equality shows nothing.
)
SHORT_NUMBER = r"\d{1,4}"  # an id that any other cohort may use too


@dataclass(frozen=True)
class Overlap:
    """Masks over new cases. A case is in the first that applies."""

    same_values: np.ndarray  # as a labelled training case
    same_group: np.ndarray
    same_id: np.ndarray
    unlabelled: np.ndarray  # it trained the model, but with no label

    @property
    def seen(self) -> np.ndarray:
        return self.same_values | self.same_group | self.same_id


class SeenCases(Part):
    """Digests of the training cases' values, ids and groups. None of these is kept as text."""

    def fit(self, dataset: Dataset, labelled: np.ndarray, used_pool: bool) -> Self:
        values = value_digests(dataset.examples)
        self.values_tell_ = bool(pd.Series(values).duplicated().mean() <= MOST_ALIKE)
        self.values_, self.ids_ = values[labelled], _of_texts(dataset.ids[labelled])
        self.groups_ = _of_texts((dataset.ids if dataset.groups is None else dataset.groups)[labelled])
        self.has_groups_ = dataset.reading.group is not None
        self.pool_values_ = values[~labelled] if used_pool else values[:0]
        return self

    def overlap(self, cases: Cases) -> Overlap:
        values, ids = value_digests(cases.examples), _of_texts(cases.ids)
        same_id = np.isin(ids, self.ids_) & cases.has_own_ids
        same_values = (
            np.isin(values, self.values_) if self.values_tell_ else np.isin(values ^ ids, self.values_ ^ self.ids_)
        )
        same_group = np.zeros(len(ids), dtype=bool)
        if cases.groups is not None:
            same_group = np.isin(_of_texts(cases.groups), self.groups_) & (
                self.has_groups_ | _are_telling(cases.groups)
            )
            same_group |= np.isin(cases.groups, cases.groups[same_values])
        same_group &= ~same_values
        same_id &= _are_telling(cases.ids) & ~same_values & ~same_group
        unlabelled = np.isin(values, self.pool_values_) & self.values_tell_ & ~(same_values | same_group | same_id)
        return Overlap(same_values, same_group, same_id, unlabelled)


def _are_telling(ids: np.ndarray) -> np.ndarray:
    return ~pd.Series(ids, dtype=str).str.fullmatch(SHORT_NUMBER).to_numpy(dtype=bool)


def _of_texts(texts: np.ndarray) -> np.ndarray:
    return as_numbers(digest(group_key(text)) for text in map(str, texts))
