"""Noticing that a model is being tested on cases or patients that it was trained on."""

from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from fewlabel.core.hashing import as_numbers, digest
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags, Examples
from fewlabel.data.identity import Digests, Values, View, digests_of, match, positions_of
from fewlabel.data.near_copies import near_pairs, picture_hashes
from fewlabel.parts.base import Part
from fewlabel.readers.columns.subjects import group_key
from fewlabel.readers.new_cases import Cases

SHORT_NUMBER = 9999  # any other cohort may use such ids too


@dataclass(frozen=True)
class Overlap:
    """How new cases are known to a model, as masks. A case is marked only in the first that applies."""

    same_values: np.ndarray  # as a labelled training case
    same_group: np.ndarray
    same_id: np.ndarray
    unlabelled: np.ndarray  # it trained the model, but with no label
    alike: np.ndarray  # it equals a labelled training case, as different cases may in so coarse a table

    @property
    def seen(self) -> np.ndarray:
        """Marks the cases that must not score the model, since it saw their label or their subject's."""
        return self.same_values | self.same_group | self.same_id


class SeenCases(Part):
    """Digests of the training cases' values, ids and groups. None of these is kept as it is."""

    n_cases_ = 0  # labelled or not. Version 1 does not say.

    def fit(self, dataset: Dataset, labelled: np.ndarray, used_pool: bool) -> Self:
        """Keep digests of the `labelled` cases, and of the others too if the method `used_pool`."""
        values = dataset.values
        pool = np.flatnonzero(~labelled & used_pool)
        self.digests_ = [_as_fields(one) for one in digests_of(values, np.flatnonzero(labelled))]
        self.pool_digests_ = [_as_fields(one) for one in islice(digests_of(values, pool), 1)]  # they are only counted
        self.means_ = values.take(labelled).means()
        self.ids_ = _text_digests(dataset.ids[labelled])
        self.groups_ = self.ids_ if dataset.subjects is None else _text_digests(dataset.subjects[labelled])
        self.has_groups_ = dataset.reading.group is not None
        self.n_cases_ = len(labelled)
        if isinstance(images := dataset.examples, Bags) and images.are_whole_images:
            self.pictures_ = picture_hashes(images.take(np.flatnonzero(labelled)))
        return self

    def overlap(self, cases: Cases) -> Overlap:
        """Find the new cases that the model was trained on, by their values, subjects or ids."""
        ids = _text_digests(cases.ids)
        by_values = self._by_values if hasattr(self, "digests_") else self._as_version_1
        same_values, unlabelled, alike = by_values(cases.examples, ids)
        if hasattr(self, "pictures_") and isinstance(cases.examples, Bags):
            same_values[near_pairs(picture_hashes(cases.examples), self.pictures_)[0]] = True
        most_counted = max(SHORT_NUMBER, self.n_cases_)
        same_group = np.zeros(len(ids), dtype=bool)
        if cases.groups is not None:
            are_distinctive = self.has_groups_ | _are_distinctive(cases.groups, most_counted)
            same_group = np.isin(_text_digests(cases.groups), self.groups_) & are_distinctive
            same_group |= pd.Index(cases.groups).isin(cases.groups[same_values])
        same_id = np.isin(ids, self.ids_) & cases.has_own_ids & _are_distinctive(cases.ids, most_counted)
        same_group &= ~same_values
        same_id &= ~same_values & ~same_group
        is_new = ~(same_values | same_group | same_id)
        return Overlap(same_values, same_group, same_id, unlabelled & is_new, alike & is_new)

    def _by_values(self, examples: Examples, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Mark the labelled training cases, the unlabelled ones, and those that equal a labelled one."""
        values = Values.of(examples)
        are_same_table = len(ids) <= len(self.ids_) and values.have_means(self.means_)
        labelled = match(values, map(_from_fields, self.digests_), positions_of(ids, self.ids_), are_same_table)
        pool = match(values, map(_from_fields, self.pool_digests_), np.full(len(ids), -1))
        return labelled.found, pool.found, labelled.views == 0

    def _as_version_1(self, examples: Examples, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Do the same for a part of version 1. It kept one digest of each case, so it cannot find a rounded copy."""
        stored, values = vars(self), _version_1_digests(examples)
        are_equal = np.isin(values, stored["values_"])
        same = are_equal if stored["values_tell_"] else np.isin(values ^ ids, stored["values_"] ^ self.ids_)
        return same, np.isin(values, stored["pool_values_"]) & stored["values_tell_"], are_equal


def _as_fields(digests: Digests) -> dict[str, Any]:
    return digests._asdict() | {"view": digests.view._asdict()}


def _from_fields(fields: dict[str, Any]) -> Digests:
    return Digests(**fields)._replace(view=View(**fields["view"]))


def _are_distinctive(ids: np.ndarray, most_counted: int) -> np.ndarray:
    """Mark the ids that are not just small numbers, such as any cohort might count its cases by."""
    return np.array([not (text.isdecimal() and int(text[:18]) <= most_counted) for text in map(str, ids)], dtype=bool)


def _text_digests(texts: np.ndarray) -> np.ndarray:
    return as_numbers(digest(group_key(text)) for text in map(str, texts))


def _version_1_digests(examples: Examples) -> np.ndarray:
    if isinstance(examples, Bags):
        flat = (bag.reshape(len(bag), -1) for bag in examples)
        return as_numbers(digest(bag.min(axis=0), bag.max(axis=0), np.sort(bag.sum(axis=1))) for bag in flat)
    frame = examples.frame
    with np.errstate(over="ignore"):
        numbers = np.nan_to_num(frame.select_dtypes("number").to_numpy().astype(np.float32), nan=np.inf) + np.float32(0)
    texts = frame.select_dtypes(exclude="number").to_numpy(dtype=object, na_value="").tolist()
    return as_numbers(digest(*row) for row in zip(numbers, texts, strict=True))
