"""What is said about bags apart from their own data: from tables, or as values in Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.core.wording import some
from fewlabel.readers.bags.id_matching import id_keys, resolve
from fewlabel.readers.bags.label_table import Matched
from fewlabel.readers.bags.slide_table import match_tables
from fewlabel.readers.case_table import CaseTable
from fewlabel.readers.labels import (
    read_labels,
)
from fewlabel.readers.options import Options
from fewlabel.readers.per_case import aligned, by_name, is_keyed_by_name, setting_of, with_values
from fewlabel.readers.tables.raw import cell_text
from fewlabel.readers.tables.sources import TableSource


@dataclass(frozen=True)
class GivenLabels:
    """The labels, groups, sites and times that the user gave for whole bags."""

    tables: list[TableSource]  # of labels, and perhaps of slides
    values: dict[str, Any]  # by role, a dict or Series from the bags' ids
    options: Options

    @property
    def has_labels(self) -> bool:
        """Whether labels were given at all. If not, the bags' own file may hold them."""
        return bool(self.tables) or "label" in self.values

    def match(self, ids: Sequence[str], noun: str = "bags") -> Matched:
        """Return what was given for the bags with these ids, in their order. Messages call them `noun`."""
        table = CaseTable.of_names(ids, noun)
        values = {role: _by_id(one, setting_of(role), ids) for role, one in self.values.items()}
        named = with_values(table.raw, self.options, values)
        if self.tables:
            matched = match_tables(self.tables, ids, by_name(self.options), noun)
            return replace(matched, table=table.with_columns_of(matched.table))
        if "label" not in values:
            return Matched([], table)
        labels = read_labels(table.raw, str(named.label), named)
        return Matched(labels, replace(table, listed=np.array(labels) != ""))

    def for_arrays(self, keys: pd.Index | None, ids: Sequence[str], are_named: bool) -> "GivenLabels":
        """Return the values by id. They follow the arrays' `keys`, or their order, or the ids that they were given."""
        values = {}
        for role, one in self.values.items():
            by_given_id = keys is None and are_named and is_keyed_by_name(one)
            values[role] = one if by_given_id else aligned(one, setting_of(role), len(ids), keys).set_axis(list(ids))
        return replace(self, values=values)


def _by_id(values: Any, setting: str, ids: Sequence[str]) -> pd.Series:
    if not isinstance(values, Mapping | pd.Series):
        raise InputError(
            "These bags have ids and no order. Give ", Setting(f"dataset.{setting}"), " as a dict from their ids."
        )
    by_id = pd.Series(values).rename(index=cell_text)
    if not by_id.index.isin(ids).all():  # as in a table, a file may be named without its ending
        named = dict(zip(id_keys(ids), ids, strict=True))
        by_id.index = [named.get(key, own) for key, own in zip(resolve(by_id.index, ids), by_id.index, strict=True)]
    if setting == "labels" and len(lost := by_id.dropna().index.difference(ids)):
        raise InputError(Setting("dataset.labels"), f" has labels for {some(lost, 3)}, and the ids are {some(ids, 3)}.")
    return aligned(by_id, setting, len(ids), pd.Index(ids))
