"""The labels, groups and sites of bags that come from outside their own data: from tables, or as values in Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.wording import some
from fewlabel.data.picks import Sheet
from fewlabel.data.schema import Schema
from fewlabel.readers.bags.found_bags import FoundBags
from fewlabel.readers.bags.slide_table import match_tables
from fewlabel.readers.columns import roles
from fewlabel.readers.columns.sites import site_names
from fewlabel.readers.options import Options
from fewlabel.readers.per_case import aligned, with_values
from fewlabel.readers.tables.raw import RawTable, cell_text
from fewlabel.readers.tables.sources import TableSource

SETTINGS = {"label": "labels", "group": "group", "site": "site", "id": "id"}  # by role


@dataclass(frozen=True)
class Matches:
    labels: list[str] | None
    groups: list[str] | None
    sites: list[str] | None
    notes: list[str]
    reading: Schema = field(default_factory=Schema)
    clinical: RawTable | None = None
    sheet: Sheet | None = None

    def onto(self, found: FoundBags) -> FoundBags:
        return replace(
            found,
            labels=self.labels or found.labels,
            sites=self.sites or found.sites,
            sheet=self.sheet if self.labels else found.sheet,
            notes=found.notes + self.notes,
            reading=found.reading.with_label_table(self.reading),
        )


@dataclass(frozen=True)
class GivenLabels:
    tables: list[TableSource]  # of labels, and perhaps of slides
    values: dict[str, Any]  # by role, a dict or Series from the bags' ids
    options: Options

    @property
    def has_labels(self) -> bool:
        return bool(self.tables) or "label" in self.values

    def match(self, ids: Sequence[str]) -> Matches:
        raw = RawTable("the bags", pd.DataFrame(index=pd.Index(ids)))
        values = {role: _by_id(one, SETTINGS[role], ids) for role, one in self.values.items()}
        named = with_values(raw, self.options, values)
        labels = roles.read_labels(raw, str(named.label), named) if "label" in values else None
        groups = list(raw.text(str(named.group))) if "group" in values else None
        sites = list(site_names(raw.text(str(named.site)), named.missing)) if "site" in values else None
        if not self.tables:
            return Matches(labels, groups, sites, raw.notes)
        options = replace(self.options, group="none") if "group" in self.options.per_case() else self.options
        options = replace(options, site=None) if "site" in self.options.per_case() else options
        matched, notes = match_tables(self.tables, ids, options)
        groups, sites = groups or matched.groups, sites or matched.sites
        return Matches(matched.labels, groups, sites, notes, matched.reading, matched.clinical, matched.sheet)

    def for_arrays(self, keys: pd.Index | None, ids: Sequence[str], are_named: bool) -> "GivenLabels":
        """Return the values by id. They follow the arrays' `keys`, or their order, or the ids that they were given."""
        values = {}
        for role, one in self.values.items():
            has_names = isinstance(one, Mapping) or (isinstance(one, pd.Series) and one.index.dtype.kind not in "iu")
            by_given_id = keys is None and are_named and has_names
            values[role] = one if by_given_id else aligned(one, SETTINGS[role], len(ids), keys).set_axis(list(ids))
        return replace(self, values=values)


def _by_id(values: Any, setting: str, ids: Sequence[str]) -> pd.Series:
    if not isinstance(values, Mapping | pd.Series):
        raise InputError(f"These bags have ids and no order. Give dataset.{setting} as a dict from their ids.")
    by_id = pd.Series(values).rename(index=cell_text)
    if setting == "labels" and len(lost := by_id.dropna().index.difference(ids)):
        raise InputError(f"dataset.labels has labels for {some(lost, 3)}, and the bags' ids are {some(ids, 3)}.")
    return aligned(by_id, setting, len(ids), pd.Index(ids))
